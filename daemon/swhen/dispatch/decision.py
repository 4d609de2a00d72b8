"""What the dispatcher decided for one job: where it goes, how it ranks, and why."""

import math
from enum import Enum, auto
from typing import NamedTuple

from swhen.jobs.wording import span

SHORTEST_RUN = 10
"""Slowdown counts a shorter run as this many seconds."""

_LOWEST, _HIGHEST = -40, 24
"""Site factors tell apart the priorities between these powers of two."""


class PlacementRule(Enum):
    ONLY = auto()
    CHEAPEST = auto()
    IDLE = auto()
    BUSY = auto()
    FULL = auto()
    SOONER = auto()
    NO_BETTER = auto()


_REASONS = {
    PlacementRule.ONLY: "it can run only in {partitions}",
    PlacementRule.CHEAPEST: "of {allowed}, {partitions} adds the least weighted delay",
    PlacementRule.IDLE: (
        "of {allowed}, {partitions} adds the least weighted delay among those with room"
    ),
    PlacementRule.BUSY: "none of {allowed} has room, so it takes the first that can start it",
    PlacementRule.FULL: (
        "the schedules of {allowed} are full, so it takes the first that can start it"
    ),
    PlacementRule.SOONER: "of {allowed}, it should finish clearly sooner in {partitions}",
    PlacementRule.NO_BETTER: (
        "none of {allowed} is clearly better, so it takes the first that can start it"
    ),
}


class Decision(NamedTuple):
    partitions: tuple[str, ...]
    """Where it may start: the one chosen, or else all of `allowed`."""
    allowed: tuple[str, ...]
    rule: PlacementRule
    weight: int
    processing_time: float
    """Its run time times its share of the partition, in seconds, as the engine rounded it."""
    shortest_run: float | None
    """How briefly it may run, if short jobs are favoured."""
    priority: float
    """T as weight per second, which outlasts a change of tick, over any `shortest_run`."""
    overdue_at: int
    """When the starvation limit takes it to the front. Only then does its rank change."""
    confined_until: int = 0
    """If it is still pending then, it was sent wrongly, and is to have all of `allowed` back."""

    def rank(self, now: int) -> tuple[float, int]:
        """Pending jobs start in rising order of this: the overdue by age, then by priority."""
        return -math.inf if now >= self.overdue_at else -self.priority, self.overdue_at

    def site_factor(self, now: int, cap: int) -> int:
        """The rank as Slurm can take it: `cap` if overdue, and else less, rising with priority."""
        if now >= self.overdue_at:
            return cap
        height = (math.log2(self.priority) - _LOWEST) / (_HIGHEST - _LOWEST)
        return max(0, min(int(height * cap), cap - 1))

    def reason(self, now: int) -> str:
        where = _REASONS[self.rule].format(
            partitions=",".join(self.partitions), allowed=",".join(self.allowed)
        )
        if now >= self.overdue_at:
            return f"{where}; it is past the starvation limit, so it goes ahead of younger jobs"
        work = describe_work(self.processing_time)
        rank = f"it ranks by weight {self.weight} over {work} of the whole partition"
        if self.shortest_run is None:
            return f"{where}; {rank}"
        return f"{where}; {rank}, and by a run as short as {span(self.shortest_run)}"


def describe_work(seconds: float) -> str:
    """A small job's share of a large partition can come to far less than a second."""
    return span(seconds) if seconds >= 1 else f"{seconds:.2g} s"
