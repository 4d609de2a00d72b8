"""Options of sbatch that contradict one another, for which Slurm refuses a job."""

from collections.abc import Iterator
from itertools import pairwise

from swhen.jobs.counts import PICKS_FROM_NODELIST, Counts, counts_of, hosts_in, named_counts
from swhen.jobs.demand import gpus_in
from swhen.jobs.submission import Submission


def conflict(asked: Submission, version: tuple[int, ...]) -> str:
    """A sentence on the first; empty if there is none."""
    return next(_conflicts(asked, version), "")


def _conflicts(asked: Submission, version: tuple[int, ...]) -> Iterator[str]:
    counts = counts_of(asked, version)
    listed = hosts_in(asked.nodelist)
    if version < PICKS_FROM_NODELIST and asked.max_nodes and len(listed) > asked.max_nodes:
        yield f"--nodelist names {len(listed):,} nodes, more than the job asks for"
    if both := listed & hosts_in(asked.exclude):
        yield f"node {min(both)} is in both --nodelist and --exclude"
    most_tasks = (counts.max_nodes or 0) * (counts.tasks_per_node or 0)
    if most_tasks and (counts.tasks or 0) > most_tasks:
        yield f"--nodes and --ntasks-per-node allow {most_tasks:,} tasks, not {counts.tasks:,}"
    yield from _gpu_conflicts(asked, counts, version)


def _gpu_conflicts(asked: Submission, counts: Counts, version: tuple[int, ...]) -> Iterator[str]:
    levels = {
        "--gpus": asked.gpus,
        "--gpus-per-node": asked.gpus_per_node,
        "--gpus-per-socket": asked.gpus_per_socket,
        "--gpus-per-task": asked.gpus_per_task,
    }
    given = [(option, count) for option, count in levels.items() if count]
    for (wider, many), (narrower, few) in pairwise(given):
        if many % few:
            yield f"{wider} must be a multiple of {narrower}, and {many:,} is not one of {few:,}"
    has_gpus = given or asked.tasks_per_gpu or gpus_in(named_counts(asked.gres))
    if asked.memory_per_gpu_mb and not has_gpus:
        yield "--mem-per-gpu needs GPUs, and the job asks for none"
    if asked.cpus_per_gpu and not has_gpus and version >= (23, 2):
        yield "--cpus-per-gpu needs GPUs, and the job asks for none"
    implied = (asked.cpus_per_gpu or 0) * (asked.gpus_per_task or 0)
    if asked.cpus_per_gpu and asked.cpus_per_task not in (None, implied):
        yield "--cpus-per-gpu and --cpus-per-task cannot be given together"
    if asked.gpus_per_socket and not asked.sockets_per_node:
        yield "--gpus-per-socket needs --sockets-per-node"
    sized = counts_of(asked._replace(gpus=None, gpus_per_task=None, tasks_per_gpu=None), version)
    fewest = sized.nodes if asked.nodes or asked.nodelist else 1
    if asked.gpus and asked.gpus_per_node:
        if not (fewest or 1) <= (counts.nodes or 1) <= (sized.max_nodes or 2**32):
            yield f"--gpus and --gpus-per-node make {counts.nodes:,} nodes, unlike --nodes"
    elif asked.gpus and asked.gpus < (fewest or 1):
        yield f"--gpus must give each of {fewest:,} nodes a GPU, and is only {asked.gpus:,}"
    if asked.tasks_per_gpu and (
        asked.tasks_per_node or asked.gpus_per_task or asked.gpus_per_socket
    ):
        yield "--ntasks-per-gpu rules out --ntasks-per-node, --gpus-per-task and --gpus-per-socket"
    if asked.tasks_per_gpu and not given:
        if not (sized.tasks or (asked.nodes and asked.nodes == asked.max_nodes)):
            yield "--ntasks-per-gpu needs --ntasks or a count of GPUs"
        elif (sized.tasks or 0) % asked.tasks_per_gpu:
            yield "--ntasks must be a multiple of --ntasks-per-gpu"
    if each := asked.gpus_per_task:
        is_fixed = asked.nodes and asked.nodes == asked.max_nodes and not asked.cpus_per_task
        tasks = sized.tasks or (asked.nodes if is_fixed else None)
        if not (tasks or asked.gpus):
            yield "--gpus-per-task needs --ntasks or --gpus"
        elif tasks and (asked.tasks or asked.nodes) and asked.gpus and asked.gpus != tasks * each:
            yield f"--gpus-per-task makes {tasks * each:,} GPUs, and --gpus is {asked.gpus:,}"
        on_a_node = (asked.tasks_per_node or 0) * each
        if on_a_node and asked.gpus_per_node not in (None, on_a_node):
            yield f"--gpus-per-task makes {on_a_node:,} GPUs on a node, not {asked.gpus_per_node:,}"
