"""AlwaysGrow and ParEfficiency, from the MPI malleability study. It does not say how far to resize:
ours grow as far as the idle nodes allow, and shrink no further than the waiting job needs.
"""

import math

from swhen.jobs.resizing import Action
from swhen.resize.candidate import NO_ROOM, Candidate, count_nodes
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import PartitionLoad, PendingJob, ResizeDecision


def always_grow(job: Candidate, partition: PartitionLoad, _: ResizeSettings) -> ResizeDecision:
    if larger := job.larger(idle := len(partition.idle), math.inf):
        return _expand(job, partition, larger[-1], f"{count_nodes(idle)} stood idle")
    return job.stay(NO_ROOM)


def par_efficiency(
    job: Candidate, partition: PartitionLoad, settings: ResizeSettings
) -> ResizeDecision:
    efficiency, idle = job.point.efficiency, len(partition.idle)
    waiting = [other for other in partition.waiting if not other.has_constraints]
    said = f"efficiency {efficiency:.0%}"
    if room := _job_to_help(job, waiting, idle, settings):
        other, size = room
        if efficiency < settings.shrink_below:
            reason = f"{said} is under {settings.shrink_below:.0%}, and job {other} can then start"
            return ResizeDecision(Action.SHRINK, size, reason, other)
        return job.stay(f"job {other} waits, but {said} is not under {settings.shrink_below:.0%}")
    if not (larger := job.larger(idle, settings.max_cost)):
        return job.stay(NO_ROOM)
    if fits := next((other for other in waiting if other.nodes <= idle), None):
        return job.stay(f"job {fits.job_id} could use the idle nodes")
    if efficiency <= settings.grow_above:
        return job.stay(f"{said} is not over {settings.grow_above:.0%}")
    reason = f"{said} is over {settings.grow_above:.0%}, and {count_nodes(idle)} stood idle"
    return _expand(job, partition, larger[-1], reason)


def _expand(job: Candidate, partition: PartitionLoad, size: int, reason: str) -> ResizeDecision:
    """These policies promise no node back, so they go first only where none will be needed."""
    taken = job.needs(partition)[: size - job.point.nodes]
    hosts, goes_first = tuple(need.host for need in taken), taken[-1].time >= job.time_left(size)
    return ResizeDecision(Action.EXPAND, size, reason, hosts=hosts, goes_first=goes_first)


def _job_to_help(
    job: Candidate, waiting: list[PendingJob], idle: int, settings: ResizeSettings
) -> tuple[int, int] | None:
    """The first waiting job that a shrink would let start, and the largest size that does so."""
    smaller = job.smaller(settings.max_cost)
    for other in waiting:
        if (lacks := other.nodes - idle) > 0:
            for size in smaller:
                if job.point.nodes - size >= lacks:
                    return other.job_id, size
    return None
