"""What Slurm and the site allow a malleable job."""

import math
from bisect import bisect_left

from swhen.jobs.permissions import refusal
from swhen.malleable.view import Terms
from swhen.service.plugin_wire import Call
from swhen.service.view import Scene
from swhen.slurm.resizing import Holding, Rules

HOW_TO_OPT_IN = (
    "it needs --comment=swhen:malleable and -N MIN-MAX, or --comment=swhen:malleable=MIN-MAX,"
    " and may be neither an array nor heterogeneous"
)


def why_it_cannot_grow(job: Holding, rules: Rules) -> str:
    return _obstacle(rules, job.has_gres, job.has_reservation, job.is_exclusive)


def _obstacle(
    rules: Rules | None, has_gres: bool, has_reservation: bool, is_exclusive: bool
) -> str:
    if has_gres:
        return "Slurm cannot grow a job that has GPUs or other generic resources"
    if has_reservation:
        return "a job in a reservation is not grown"
    if rules and not rules.permits_expansion:
        return "this site's Slurm does not permit jobs to grow"
    if rules and is_exclusive and not rules.grows_exclusive_jobs:
        return (
            "Slurm cannot grow an exclusive job where GresTypes is set:"
            " ask for all of a node's CPUs instead"
        )
    return ""


def terms_of(
    job: Holding, node_range: tuple[int, int], nodes_used: int, rules: Rules, scene: Scene
) -> Terms:
    """Slurm holds each expander to the limits on one job, but not their sum. So this does."""
    least, most = node_range
    site, policy = scene.forecaster.state.site, scene.forecaster.policy
    partition = site.partition(job.request.partition)
    most = min(most, (partition and partition.max_nodes) or most)

    def is_refused(nodes: int) -> bool:
        cpus = math.ceil((job.request.cpus or 0) * nodes / job.nodes)
        return bool(refusal(job.request._replace(nodes=nodes, cpus=cpus), site, policy))

    room = bisect_left(range(job.nodes + 1, most + 1), True, key=is_refused)
    limit = job.request.time_limit or math.inf
    return Terms(
        min_nodes=least if rules.permits_shrinking else max(least, nodes_used),
        max_nodes=min(most, nodes_used + room),
        limit_left=max(0, (job.start or scene.now) + limit - scene.now),
        can_grow=not why_it_cannot_grow(job, rules),
    )


def describe_terms(call: Call, rules: Rules | None) -> str:
    """For a job that opts in, before it is submitted."""
    if call.node_range is None:
        return f"the job would not be malleable: {HOW_TO_OPT_IN}"
    asked = call.submission
    has_gpus = bool(asked.gpus or asked.gpus_per_node or asked.gpus_per_task)
    obstacle = _obstacle(rules, has_gpus, bool(asked.reservation), asked.is_exclusive)
    said = "malleable between {} and {} nodes".format(*call.node_range)
    return f"{said}, but it can only shrink: {obstacle}" if obstacle else said
