"""A synthetic history: an invented workload, put through a simulated EASY scheduler."""

from collections import Counter
from dataclasses import replace
from random import Random

from swhen.evaluation.workload import Arrival, arrivals
from swhen.jobs.job import Job, State
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.units import DAY, HOUR
from swhen.sched.fifo import Task, schedule
from swhen.sched.resources import Resources

FIRST_JOB_ID = 10_000_001
"""Far from the ids that a new cluster gives out."""
_LOAD = 0.6

EXAMPLE_SITE = Site(
    name="synthetic",
    partitions=(
        Partition("main", is_default=True, default_time=HOUR, max_time=DAY, max_nodes=8),
        Partition("large", default_time=HOUR, max_time=2 * DAY),
        Partition("gpu", default_time=HOUR, max_time=DAY),
    ),
    nodes=(
        NodeGroup(28, ("main", "large"), cpus=32, memory_mb=128_000),
        NodeGroup(4, ("gpu",), cpus=32, memory_mb=256_000, gpus={"a100": 4}),
    ),
)


def synthesize(site: Site, days: int, seed: int, end: int, *, drain: bool = True) -> list[Job]:
    """About `days` of jobs, as accounting would show them at the time `end`.

    With `drain`, only the jobs that were over by then are kept, so that the cluster is left idle.
    """
    site = replace(site, partitions=tuple(p for p in site.partitions if site.nodes_of(p.name)))
    if not site.partitions:
        return []
    found = arrivals(site, end - days * DAY, days, _LOAD, Random(seed))
    tasks = [_task(arrival, site) for arrival in found]
    jobs = [
        _outcome(FIRST_JOB_ID + index, arrival, start, task.run_time).before(end)
        for index, (arrival, task, start) in enumerate(
            zip(found, tasks, schedule(tasks, _capacity(site)), strict=True)
        )
        if arrival.submit < end
    ]
    return [job for job in jobs if job.state.is_over or not drain]


def _outcome(job_id: int, arrival: Arrival, start: int, run_time: int) -> Job:
    submit, request, allocation, need = arrival
    state = State.TIMEOUT if need > run_time else State.COMPLETED
    return Job(job_id, submit, request, state, submit, start, start + run_time, allocation)


def _task(arrival: Arrival, site: Site) -> Task:
    request, cpus = arrival.request, arrival.allocation.cpus or 1
    demand = {f"cpus in {name}": cpus for name in _spanning(site, request.partition)}
    if request.gpus:
        demand[f"gpus of {request.gpu_type}"] = request.gpus
    limit = request.time_limit or arrival.need
    return Task(arrival.submit, limit, min(arrival.need, limit), demand)


def _spanning(site: Site, partition: str) -> set[str]:
    """The partitions that hold all of this one's nodes, so that its jobs use their CPUs too."""
    return set.intersection(*(set(group.partitions) for group in site.nodes_of(partition)))


def _capacity(site: Site) -> Resources:
    capacity: Counter[str] = Counter()
    for group in site.nodes:
        for partition in group.partitions:
            capacity[f"cpus in {partition}"] += group.count * group.cpus
        for kind, gpus in group.gpus.items():
            capacity[f"gpus of {kind}"] += group.count * gpus
    return capacity
