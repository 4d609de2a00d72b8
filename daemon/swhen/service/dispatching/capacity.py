"""Where a job is sure to fit, and where it would fit right now."""

from collections import Counter
from collections.abc import Iterable
from copy import copy

from swhen.jobs.job import Job, Request
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.submission import Submission


def surely_fits(request: Request, shape: Submission, site: Site) -> bool:
    """Whether its tasks can be laid out on the partition's nodes that are in service.

    A forecast may doubt nothing until it is proved impossible. A job that is confined to a
    partition could be refused or stranded there, so this doubts everything that it cannot prove.
    """
    rules = site.partition(request.partition)
    if rules is None or rules.is_restricted or rules.has_other_limits:
        return False
    nodes = request.nodes or 1
    tasks = max(nodes, (request.cpus or 1) // (shape.cpus_per_task or 1))
    most_nodes = min(shape.max_nodes or tasks, rules.max_nodes or tasks, tasks)
    slots: list[tuple[int, int]] = []
    for group in site.nodes_of(rules.name):
        if held := _tasks_held(group, shape, rules):
            usable = min(group.count - group.unavailable, most_nodes)
            slots += [(held, group.gpus_of(request.gpu_type))] * usable
    best = sorted(slots, reverse=True)[:most_nodes]
    return (
        len(best) >= nodes
        and sum(held for held, _ in best) >= tasks
        and sum(gpus for _, gpus in best[:nodes]) >= (shape.gpus or 0)
    )


def _tasks_held(group: NodeGroup, shape: Submission, rules: Partition) -> int:
    cpus, gpus = shape.cpus_per_task or 1, group.gpus_of(shape.gpu_type)
    names_memory = (shape.memory_per_node_mb, shape.memory_per_cpu_mb) != (None, None)
    memory = shape if names_memory else rules
    if (memory.memory_per_node_mb or 0) > group.memory_mb or (shape.gpus_per_node or 0) > gpus:
        return 0
    if shape.gpus and not gpus:
        return 0
    held = group.cpus // cpus
    if memory.memory_per_cpu_mb:
        held = min(held, group.memory_mb // (memory.memory_per_cpu_mb * cpus))
    if shape.gpus_per_task:
        held = min(held, gpus // shape.gpus_per_task)
    if shape.tasks_per_node:
        return shape.tasks_per_node if held >= shape.tasks_per_node else 0
    return held


class FreeCapacity:
    """The CPUs and GPUs that no running or queued job has a claim on, by partition.

    Which nodes a job has is not known, so it counts against every partition that shares any.
    """

    def __init__(self, site: Site, jobs: Iterable[Job]) -> None:
        self._sharing = {
            each.name: {name for group in site.nodes_of(each.name) for name in group.partitions}
            for each in site.partitions
        }
        self._cpus: Counter[str] = Counter()
        self._gpus: Counter[str] = Counter()
        for group in site.nodes:
            for name in group.partitions:
                self._cpus[name] += (group.count - group.unavailable) * group.cpus
                self._gpus[name] += (group.count - group.unavailable) * group.gpus_of("")
        self._claim(
            job.request._replace(cpus=job.allocation.cpus or job.request.cpus)
            for job in jobs
            if not job.state.is_over and (job.start or job.queued_at)
        )

    def after(self, requests: Iterable[Request]) -> "FreeCapacity":
        """What is left when these have taken theirs too."""
        room = copy(self)
        room._cpus, room._gpus = self._cpus.copy(), self._gpus.copy()
        room._claim(requests)
        return room

    def holds(self, request: Request) -> bool:
        name = request.partition
        has_gpus = not request.gpus or request.gpus <= self._gpus[name]
        return has_gpus and (request.cpus or 1) <= self._cpus[name]

    def _claim(self, requests: Iterable[Request]) -> None:
        claims = Counter((each.partition, each.cpus or 1, each.gpus or 0) for each in requests)
        for (listed, cpus, gpus), count in claims.items():
            for name in set().union(*(self._sharing.get(each, ()) for each in listed.split(","))):
                self._cpus[name] -= cpus * count
                self._gpus[name] -= gpus * count
