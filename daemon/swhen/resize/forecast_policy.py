"""Our own policy: borrow the nodes that no waiting job needs yet, and give them back in time.

Beyond that, the job gives up nodes where a waiting job's wait outweighs its own loss.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache

from swhen.jobs.resizing import Action
from swhen.jobs.wording import span
from swhen.resize.candidate import NO_ROOM, Candidate, count_nodes
from swhen.resize.outlook import Need, QueueOutlook
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import PartitionLoad, ResizeDecision


def forecast(job: Candidate, partition: PartitionLoad, settings: ResizeSettings) -> ResizeDecision:
    most = _most_nodes(job, partition, settings)
    smaller = job.smaller(settings.max_cost)
    if smaller and partition.waiting and partition.outlook:
        shrinks = _Shrinks(job, smaller, partition, partition.outlook, settings)
        if found := shrinks.for_a_lender() or shrinks.for_the_first() or shrinks.for_later_jobs():
            return found
    if job.point.nodes > most and (fitting := [size for size in smaller if size <= most]):
        return ResizeDecision(Action.SHRINK, fitting[0], _overdue(partition))
    return _borrow(job, partition, settings, most)


def _most_nodes(job: Candidate, partition: PartitionLoad, settings: ResizeSettings) -> float:
    """Slurm plans the first job for when the jobs in its way reach their limits, and backfills
    until then. A malleable job's limit is far off, so it must not stay in the way for ever."""
    if not partition.waiting:
        return math.inf
    first = partition.waiting[0]
    size = max((n for n in job.limits.sizes(job.point) if n <= first.spare), default=None)
    is_overdue = size and first.waited >= settings.wait_ratio * job.time_left(size)
    return first.spare if is_overdue else math.inf


def _overdue(partition: PartitionLoad) -> str:
    first = partition.waiting[0]
    return f"job {first.job_id} has waited {span(first.waited)}, and cannot start beside more nodes"


class _Shrinks:
    """The reasons to shrink, each tried in the scheduler model."""

    def __init__(
        self,
        job: Candidate,
        smaller: list[int],
        partition: PartitionLoad,
        outlook: QueueOutlook,
        settings: ResizeSettings,
    ) -> None:
        self._job, self._smaller, self._settings = job, smaller, settings
        self._nodes = job.point.nodes
        self._waiting = {each.job_id: each for each in partition.waiting}
        self._starting: Callable[[int], list[int]] = cache(
            lambda size: outlook.starting(partition.held[size:])
        )
        self._future = cache(lambda: outlook.future(job.time_left(job.point.nodes)))

    def for_a_lender(self) -> ResizeDecision | None:
        """A job that the model showed to need borrowed nodes gets them once it can start there."""
        for other, least in self._job.profile.loans.items():
            size = self._size_for([other], [size for size in self._smaller if size >= least])
            if size and self._outweighs(self._future().start_of(other), self._resizing(size)):
                reason = f"job {other} now needs the nodes that it borrowed"
                return ResizeDecision(Action.SHRINK, size, reason, other)
        return None

    def for_the_first(self) -> ResizeDecision | None:
        """Unless other jobs still wait then, the nodes will be free again when that one ends."""
        blocked = [other for other in self._waiting if other not in self._starting(self._nodes)]
        if not blocked or not (size := self._size_for(blocked[:1], self._smaller)):
            return None
        is_for_good = not set(self._starting(size)).issuperset(blocked)
        loss = self._loss(size) if is_for_good else self._resizing(size)
        if not self._outweighs(self._future().start_of(blocked[0]), loss):
            return None
        reason = f"job {blocked[0]} is first in the queue, and can then start"
        return ResizeDecision(Action.SHRINK, size, reason, blocked[0])

    def for_later_jobs(self) -> ResizeDecision | None:
        """Those that Slurm would backfill may have the nodes that the job uses badly."""
        job, enough = self._job, self._settings.shrink_below
        sizes = [self._nodes, *self._smaller]
        kept = next((size for size in sizes if job.efficiency(size) >= enough), sizes[-1])
        helped = self._helped(kept)
        size = helped and self._size_for(helped, [n for n in self._smaller if n >= kept])
        waited = sum(self._waiting[other].waited for other in helped)
        if not size or not self._outweighs(waited, self._loss(size)):
            return None
        who = f"job {helped[0]}" + (f" and {len(helped) - 1} more" if helped[1:] else "")
        said = f"efficiency {job.point.efficiency:.0%} is under {enough:.0%}"
        return ResizeDecision(Action.SHRINK, size, f"{said}, and {who} can then start", helped[0])

    def _helped(self, size: int) -> list[int]:
        anyway = self._starting(self._nodes)
        return [n for n in self._starting(size) if n in self._waiting and n not in anyway]

    def _size_for(self, others: Sequence[int], sizes: list[int]) -> int | None:
        """The largest at which they all start, if they do not as it is."""

        def do_start(size: int) -> bool:
            return set(self._helped(size)).issuperset(others)

        if not sizes or not do_start(sizes[-1]):
            return None
        return sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=do_start)]

    def _resizing(self, size: int) -> float:
        cost = self._job.profile.cost
        return cost(self._nodes, size) + cost(size, self._nodes)

    def _loss(self, size: int) -> float:
        """If it never gets the nodes back. A job that has no end in sight cannot be late."""
        job, nodes = self._job, self._nodes
        if job.time_left(nodes) == math.inf:
            return self._resizing(size)
        return job.time_left(size) - job.time_left(nodes) + job.profile.cost(size, nodes)

    def _outweighs(self, wait: float, loss: float) -> bool:
        return wait >= self._settings.wait_ratio * loss


def _borrow(
    job: Candidate, partition: PartitionLoad, settings: ResizeSettings, most: float
) -> ResizeDecision:
    if not (larger := job.larger(len(partition.idle), settings.max_cost)):
        return job.stay(NO_ROOM)
    if not (larger := [size for size in larger if size <= most]):
        return job.stay(_overdue(partition))
    nodes, needs = job.point.nodes, job.needs(partition)
    loans = {size: needs[size - nodes - 1] for size in larger}
    gains = {size: _gain(job, size, loans[size], settings) for size in larger}
    size = max(larger, key=lambda n: (gains[n], -job.profile.pace(n)))
    if gains[size] <= 0:
        first = loans[larger[0]]
        if first.job_id is not None and first.time < job.time_left(larger[0]):
            return job.stay(f"job {first.job_id} needs the idle nodes too soon")
        return job.stay("a larger size would not repay the cost of resizing")
    taken = needs[: size - nodes]
    due = [need for need in taken if need.time < job.time_left(size)]
    owed_to = tuple(dict.fromkeys(need.job_id for need in due if need.job_id is not None))
    reason = f"no waiting job needs {count_nodes(size - nodes)}"
    if owed_to:
        reason += f" until job {taken[-1].job_id} does, in about {span(taken[-1].time)}"
    hosts = tuple(need.host for need in taken)
    return ResizeDecision(Action.EXPAND, size, reason, hosts=hosts, owed_to=owed_to)


def _gain(job: Candidate, size: int, loan: Need, settings: ResizeSettings) -> float:
    """The seconds saved by having this size until then, less those lost in getting there and back.

    Going back is always counted, since jobs may come that are not in the queue yet.
    """
    nodes, profile = job.point.nodes, job.profile
    if (speed_up := profile.pace(nodes) / profile.pace(size)) <= 1:
        return 0
    if loan.time < job.time_left(size) and loan.time < job.time_to_return(size, settings.max_cost):
        return 0
    resizing = profile.cost(nodes, size) + profile.cost(size, nodes)
    return min(loan.time, job.time_left(size)) * (speed_up - 1) - resizing * speed_up
