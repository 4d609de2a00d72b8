"""AlwaysGrow and ParEfficiency, from the MPI malleability study. It does not say how far to resize:
ours grow as far as the idle nodes allow, and shrink no further than the waiting job needs.
"""

import math

from swhen.jobs.resizing import Action
from swhen.resize.candidate import Candidate, count_nodes
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import PartitionLoad, ResizeDecision


def always_grow(job: Candidate, partition: PartitionLoad, _: ResizeSettings) -> ResizeDecision:
    if larger := job.larger(partition.idle, math.inf):
        return ResizeDecision(
            Action.EXPAND, larger[-1], f"{count_nodes(partition.idle)} stood idle"
        )
    return job.stay("no larger size that it may take fits the idle nodes")


def par_efficiency(
    job: Candidate, partition: PartitionLoad, settings: ResizeSettings
) -> ResizeDecision:
    efficiency, idle = job.point.efficiency, partition.idle
    said = f"efficiency {efficiency:.0%}"
    if room := _job_to_help(job, partition, settings):
        other, size = room
        if efficiency < settings.shrink_below:
            reason = f"{said} is under {settings.shrink_below:.0%}, and job {other} can then start"
            return ResizeDecision(Action.SHRINK, size, reason, other)
        return job.stay(f"job {other} waits, but {said} is not under {settings.shrink_below:.0%}")
    if not (larger := job.larger(idle, settings.max_cost)):
        return job.stay("no larger size that it may take fits the idle nodes")
    if fits := next((other for other in partition.waiting if other.nodes <= idle), None):
        return job.stay(f"job {fits.job_id} could use the idle nodes")
    if efficiency <= settings.grow_above:
        return job.stay(f"{said} is not over {settings.grow_above:.0%}")
    reason = f"{said} is over {settings.grow_above:.0%}, and {count_nodes(idle)} stood idle"
    return ResizeDecision(Action.EXPAND, larger[-1], reason)


def _job_to_help(
    job: Candidate, partition: PartitionLoad, settings: ResizeSettings
) -> tuple[int, int] | None:
    """The first waiting job that a shrink would let start, and the largest size that does so."""
    smaller = job.smaller(settings.max_cost)
    for other in partition.waiting:
        if (lacks := other.nodes - partition.idle) > 0:
            for size in smaller:
                if job.point.nodes - size >= lacks:
                    return other.job_id, size
    return None
