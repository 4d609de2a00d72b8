"""A job that asks to be resized, and the sizes that no policy may give it."""

import math
from typing import NamedTuple

from swhen.jobs.resizing import Action, SyncPoint
from swhen.resize.outlook import Need
from swhen.resize.profile import Profile
from swhen.resize.types import PartitionLoad, ResizeDecision, SizeLimits

NO_ROOM = "no larger size that it may take fits the idle nodes"
_SAFETY = 1.1
"""A shrunk job must end within its limit even if it is so much slower than expected."""


class Candidate(NamedTuple):
    point: SyncPoint
    limits: SizeLimits
    profile: Profile
    """It has observed the point."""

    def larger(self, idle: int, max_cost: float) -> list[int]:
        """The sizes that it may grow to, nearest first."""
        nodes = self.point.nodes
        return [size for size in self._affordable(max_cost) if nodes < size <= nodes + idle]

    def smaller(self, max_cost: float) -> list[int]:
        """The sizes that it may shrink to and still end within its limit, nearest first.

        If it does not say how much work it has left, its limit is taken to allow its least size:
        Slurm might have started it on that.
        """
        sizes = [size for size in reversed(self._affordable(max_cost)) if size < self.point.nodes]
        return list(filter(self._ends_in_time, sizes))

    def size_to_return_to(self) -> int | None:
        """After a loan: its present size, or else the next below that it may take."""
        sizes = (size for size in self.limits.sizes(self.point) if size <= self.point.nodes)
        size = max(sizes, default=None)
        return size if size and self.limits.can_shrink and self._ends_in_time(size) else None

    def time_to_return(self, size: int, max_cost: float) -> float:
        """The soonest that it could give back the nodes that it would grow by."""
        profile, back = self.profile, self.size_to_return_to()
        if back is None or profile.costs.get((size, back), 0) > max_cost:
            return math.inf
        resizing = profile.cost(self.point.nodes, size) + profile.cost(size, back)
        return resizing + size * profile.pace(size)

    def needs(self, partition: PartitionLoad) -> list[Need]:
        """Of the idle nodes, with those that stay free longest first."""
        if partition.outlook is None:
            return list(map(Need, partition.idle))
        future = partition.outlook.future(self.time_left(self.point.nodes))
        return sorted(future.needs(partition.idle), key=lambda need: -need.time)

    def time_left(self, size: int) -> float:
        """If it took this size now and kept it. Unless it says otherwise, it needs its limit."""
        point, pace = self.point, self.profile.pace
        left = point.iterations_left
        iterations = self.limits.limit_left / pace(point.nodes) if left is None else left
        cost = 0 if size == point.nodes else self.profile.cost(point.nodes, size)
        return cost + iterations * pace(size)

    def efficiency(self, size: int) -> float:
        """Expected."""
        point, pace = self.point, self.profile.pace
        return point.efficiency * (point.nodes * pace(point.nodes) / (size * pace(size)))

    def stay(self, reason: str, quiet_seconds: float = 0.0) -> ResizeDecision:
        return ResizeDecision(Action.STAY, self.point.nodes, reason, quiet_seconds=quiet_seconds)

    def _ends_in_time(self, size: int) -> bool:
        is_unknown = self.point.iterations_left is None
        return is_unknown or _SAFETY * self.time_left(size) <= self.limits.limit_left

    def _affordable(self, max_cost: float) -> list[int]:
        nodes, costs = self.point.nodes, self.profile.costs
        sizes = self.limits.sizes(self.point)
        return [size for size in sizes if costs.get((nodes, size), 0) <= max_cost]


def count_nodes(count: int) -> str:
    return "1 node" if count == 1 else f"{count} nodes"
