"""What could be changed in a submission, and the flags that would change it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from swhen.jobs.forecast import RunTime
from swhen.jobs.job import Request
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission, has_untold_constraints
from swhen.jobs.units import format_duration
from swhen.wait.forecaster import Forecaster


class Alternative(NamedTuple):
    fields: dict[str, Any]
    flags: tuple[str, ...] = ()


def alternatives(
    submission: Submission, request: Request, run_time: RunTime | None, forecaster: Forecaster
) -> list[list[Alternative]]:
    """For the limit, the GPU type, the partition and the size: no change, and each other choice."""
    limits, site = [], forecaster.site
    # With no model, the bound of a job with no limit is only a multiple of its user's last runs.
    is_a_guess = not (request.time_limit or forecaster.models.run_time)
    if run_time and not is_a_guess and run_time.upper_bound < (request.time_limit or math.inf):
        bound = run_time.upper_bound
        limits.append(Alternative({"time_limit": bound}, ("-t", format_duration(bound))))
    partitions = [
        Alternative({"partition": each.name}, ("-p", each.name))
        for each in site.partitions
        if each.name != (submission.partition or request.partition) and not each.is_restricted
        if request.gpus or not _is_for_gpus(site, each.name)
    ]
    gpu_types = list(_gpu_types(submission, site))
    if submission.unmodelled or has_untold_constraints(submission):
        partitions = gpu_types = []  # Which other nodes would do is not known.
    if submission.components:
        return [[Alternative({})]]  # A flag would change only the first of them.
    others = [limits, gpu_types, partitions, list(_sizes(submission))]
    return [[Alternative({}), *changes] for changes in others]


def _is_for_gpus(site: Site, partition: str) -> bool:
    """Where every node has GPUs, a job without any would strand them."""
    groups = site.nodes_of(partition)
    return bool(groups) and all(group.gpus for group in groups)


def _gpu_types(submission: Submission, site: Site) -> Iterator[Alternative]:
    counts = {
        "--gres=gpu:": submission.gpus_per_node,
        "--gpus=": submission.gpus,
        "--gpus-per-task=": submission.gpus_per_task,
    }
    kinds = sorted({kind for group in site.nodes for kind in group.gpus} - {""})
    for kind in kinds if submission.gpu_type else ():
        flags = tuple(f"{flag}{kind}:{count}" for flag, count in counts.items() if count)
        if kind != submission.gpu_type:
            yield Alternative({"gpu_type": kind}, flags)


def _sizes(submission: Submission) -> Iterator[Alternative]:
    """Doublings within a range of nodes. With a fixed number of tasks more nodes gain nothing."""
    nodes, most = submission.nodes or 1, submission.max_nodes or 1
    while nodes < most and not submission.tasks:
        nodes = min(2 * nodes, most)
        yield Alternative({"nodes": nodes, "max_nodes": nodes}, ("-N", str(nodes)))
