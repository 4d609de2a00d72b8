"""A job that asks to be resized, and the sizes that no policy may give it."""

from typing import NamedTuple

from swhen.jobs.resizing import Action, SyncPoint
from swhen.resize.profile import Profile
from swhen.resize.types import ResizeDecision, SizeLimits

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
        if self.point.iterations_left is None:
            return sizes
        return [size for size in sizes if _SAFETY * self.time_left(size) <= self.limits.limit_left]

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

    def _affordable(self, max_cost: float) -> list[int]:
        nodes, costs = self.point.nodes, self.profile.costs
        sizes = self.limits.sizes(self.point)
        return [size for size in sizes if costs.get((nodes, size), 0) <= max_cost]


def count_nodes(count: int) -> str:
    return "1 node" if count == 1 else f"{count} nodes"
