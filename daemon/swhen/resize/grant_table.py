"""The table of grants, which keeps decisions for different jobs from counting on the same nodes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from swhen.jobs.resizing import Action, ResizeOutcome, SyncPoint
from swhen.resize.candidate import Candidate
from swhen.resize.decide import decide
from swhen.resize.profile import Profile
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import PartitionLoad, ResizeDecision, SizeLimits


class Grant(NamedTuple):
    job_id: int
    before: int
    decision: ResizeDecision
    expires: float
    hosts: Sequence[str]
    """The idle nodes that it counts on: to grow onto, or for the job that it makes room for."""


class GrantTable:
    """The resizes that are granted and not over, on the partitions' clock. Not thread-safe."""

    def __init__(self, settings: ResizeSettings) -> None:
        self.settings = settings
        self._profiles: defaultdict[int, Profile] = defaultdict(Profile)
        self._open: dict[int, Grant] = {}
        self._closed: list[tuple[float, Grant]] = []
        """A count from before one of these closed may still show its nodes as idle."""

    def check(
        self, point: SyncPoint, limits: SizeLimits, partition: PartitionLoad, now: float
    ) -> ResizeDecision:
        """Anything but a stay opens a grant, which replaces any that the job left open."""
        job, partition = self.pose(point, limits, partition, now)
        decision = decide(job, partition, self.settings)
        self.open(job, partition, decision, now)
        return decision

    def pose(
        self, point: SyncPoint, limits: SizeLimits, partition: PartitionLoad, now: float
    ) -> tuple[Candidate, PartitionLoad]:
        """The first step of `check`: what to decide on. No other grant may open until `open`."""
        self._close(point.job_id, now)
        profile = self._profiles[point.job_id]
        profile.observe(point)
        if profile.loans:
            waiting = {other.job_id for other in partition.waiting}
            profile.loans = {n: size for n, size in profile.loans.items() if n in waiting}
        return Candidate(point, limits, profile), self._unclaimed(partition)

    def open(
        self, job: Candidate, partition: PartitionLoad, decision: ResizeDecision, now: float
    ) -> Grant | None:
        if decision.action is Action.STAY:
            return None
        job_id, nodes, profile = job.point.job_id, job.point.nodes, self._profiles[job.point.job_id]
        for other in decision.owed_to:
            profile.loans.setdefault(other, job.size_to_return_to() or nodes)
        helped = (w.nodes for w in partition.waiting if w.job_id == decision.makes_room_for)
        hosts = decision.hosts or partition.idle[: max(0, decision.nodes - nodes + next(helped, 0))]
        expires = now + self.settings.grant_seconds + profile.cost(nodes, decision.nodes)
        self._open[job_id] = Grant(job_id, nodes, decision, expires, hosts)
        return self._open[job_id]

    def grant(self, job_id: int, now: float) -> Grant | None:
        """The job's open grant, unless its time is up."""
        grant = self._open.get(job_id)
        return grant if grant and now <= grant.expires else None

    def settle(self, outcome: ResizeOutcome, now: float) -> Grant | None:
        """Close the job's grant, used or not, and learn what the resize cost, even if late."""
        self._profiles[outcome.job_id].resized(outcome.nodes, outcome.seconds)
        return self._close(outcome.job_id, now)

    def expire(self, now: float) -> list[Grant]:
        """Close the grants whose time is up. Until this is called their nodes stay set aside."""
        late = [grant for grant in self._open.values() if now > grant.expires]
        for grant in late:
            self._close(grant.job_id, now)
        return late

    def forget(self, job_id: int, now: float) -> None:
        """The job has ended."""
        self._close(job_id, now)
        self._profiles.pop(job_id, None)

    def _close(self, job_id: int, now: float) -> Grant | None:
        if grant := self._open.pop(job_id, None):
            self._closed.append((now, grant))
        return grant

    def _unclaimed(self, partition: PartitionLoad) -> PartitionLoad:
        self._closed = [(when, grant) for when, grant in self._closed if when >= partition.as_of]
        if not (grants := [*self._open.values(), *(grant for _, grant in self._closed)]):
            return partition
        helped = {n for grant in grants if (n := grant.decision.makes_room_for) is not None}
        taken = {host for grant in grants for host in grant.hosts}
        return partition._replace(
            idle=[host for host in partition.idle if host not in taken],
            outlook=partition.outlook and partition.outlook.without(taken, helped),
            waiting=[other for other in partition.waiting if other.job_id not in helped],
        )
