"""Our own policy: borrow the nodes that no waiting job can use, and give them back in time.

The first job in the queue may have all that the malleable job can spare. Those behind it may have
the nodes that the malleable job uses badly.
"""

import math

from swhen.jobs.resizing import Action
from swhen.jobs.wording import span
from swhen.resize.backfill import BackfillResult, backfill, earliest
from swhen.resize.candidate import Candidate, count_nodes
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import PartitionLoad, ResizeDecision, RunningJob


def forecast(job: Candidate, partition: PartitionLoad, settings: ResizeSettings) -> ResizeDecision:
    others = [other for other in partition.running if other.job_id != job.point.job_id]
    partition = partition._replace(running=others)
    return _give_back(job, partition, settings) or _borrow(job, partition, settings)


def _give_back(
    job: Candidate, partition: PartitionLoad, settings: ResizeSettings
) -> ResizeDecision | None:
    if not partition.waiting or not (smaller := job.smaller(settings.max_cost)):
        return None
    nodes, first = job.point.nodes, partition.waiting[0]
    partition = _after(partition, job.profile.cost(nodes, smaller[0]))
    efficient = (n for n in [nodes, *smaller] if job.efficiency(n) >= settings.shrink_below)
    kept = next(efficient, smaller[-1])
    found = _pass(job, kept, partition)
    if found.blocked is first and (size := _at_most(nodes + partition.idle - first.nodes, smaller)):
        reason = f"job {first.job_id} is first in the queue, and can then start"
        return ResizeDecision(Action.SHRINK, size, reason, first.job_id)
    if kept + found.unused < nodes and (size := _at_most(kept + found.unused, smaller)):
        helped, *more = found.starting
        who = f"job {helped.job_id}" + (f" and {len(more)} more" if more else "")
        reason = (
            f"efficiency {job.point.efficiency:.0%} is under {settings.shrink_below:.0%}, "
            f"and {who} can then start"
        )
        return ResizeDecision(Action.SHRINK, size, reason, helped.job_id)
    return None


def _borrow(job: Candidate, partition: PartitionLoad, settings: ResizeSettings) -> ResizeDecision:
    if not job.larger(partition.idle, settings.max_cost):
        return job.stay("no larger size that it may take fits the idle nodes")
    nodes = job.point.nodes
    found = _pass(job, nodes, partition)
    if not (larger := job.larger(found.unused, settings.max_cost)):
        return job.stay(f"job {found.starting[0].job_id} can use the idle nodes")
    needed_in, spare = math.inf, 0
    if found.blocked:
        ends = [(other.run_time_left, other.nodes) for other in partition.running]
        ends += [(other.run_time, other.nodes) for other in found.starting]
        ends.append((job.time_left(nodes), nodes))
        needed_in, spare = earliest(found.blocked.nodes, found.unused, ends)
    loans = {size: needed_in if size - nodes > spare else math.inf for size in larger}
    size = max(larger, key=lambda n: (_gain(job, n, loans[n]), -job.profile.pace(n)))
    if _gain(job, size, loans[size]) <= 0:
        return job.stay("a larger size would not repay the cost of resizing")
    reason = f"no waiting job needs {count_nodes(size - nodes)}"
    if found.blocked and loans[size] < math.inf:
        reason += f" until job {found.blocked.job_id} does, in about {span(needed_in)}"
    return ResizeDecision(Action.EXPAND, size, reason)


def _gain(job: Candidate, size: int, loan: float) -> float:
    """The seconds saved by having this size for so long, less those lost in getting there and back.

    Going back is always counted, since jobs may come that are not in the queue yet.
    """
    nodes, profile = job.point.nodes, job.profile
    if (speed_up := profile.pace(nodes) / profile.pace(size)) <= 1:
        return 0
    resizing = profile.cost(nodes, size) + profile.cost(size, nodes)
    return min(loan, job.time_left(size)) * (speed_up - 1) - resizing * speed_up


def _pass(job: Candidate, size: int, partition: PartitionLoad) -> BackfillResult:
    """If the job had this size."""
    itself = RunningJob(job.point.job_id, size, job.limits.limit_left, job.limits.limit_left)
    free = partition.idle + job.point.nodes - size
    return backfill(free, partition.waiting, [*partition.running, itself])


def _after(partition: PartitionLoad, seconds: float) -> PartitionLoad:
    """Without the jobs that are predicted to end by then, so that a shrink begins early enough."""
    freed = sum(other.nodes for other in partition.running if other.run_time_left < seconds)
    running = [other for other in partition.running if other.run_time_left >= seconds]
    return partition._replace(idle=partition.idle + freed, running=running)


def _at_most(nodes: int, sizes: list[int]) -> int | None:
    return max((size for size in sizes if size <= nodes), default=None)
