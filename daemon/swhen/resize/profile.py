"""What is known of one job: its pace at each size, what its resizes cost, and what it owes."""

from dataclasses import dataclass, field

from swhen.jobs.resizing import SyncPoint

_LEAST_EFFICIENCY = 0.01


@dataclass
class Profile:
    nodes: int = 0
    """Its size when last heard from, or 0."""
    paces: dict[int, float] = field(default_factory=dict)
    """Seconds for an iteration, by size."""
    efficiencies: dict[int, float] = field(default_factory=dict)
    costs: dict[tuple[int, int], float] = field(default_factory=dict)
    """Seconds for the latest resize from one size to another."""
    loans: dict[int, int] = field(default_factory=dict)
    """By the waiting job that will need nodes back, the size to return to."""

    def observe(self, point: SyncPoint) -> None:
        self.nodes = point.nodes
        if point.iterations and point.seconds > 0:
            self.paces[point.nodes] = point.seconds / point.iterations
            self.efficiencies[point.nodes] = max(point.efficiency, _LEAST_EFFICIENCY)

    def resized(self, nodes: int, seconds: float) -> None:
        if self.nodes not in (0, nodes):
            self.costs[self.nodes, nodes] = seconds
        self.nodes = nodes

    def pace(self, nodes: int) -> float:
        """Measured, or else by Amdahl's law from the nearest size that was."""
        near = min(self.paces, key=lambda size: (max(size / nodes, nodes / size), size))
        if near == nodes:
            return self.paces[near]
        serial = min(1, (1 / self.efficiencies[near] - 1) / max(1, near - 1))
        return self.paces[near] * (serial + (1 - serial) / nodes) / (serial + (1 - serial) / near)

    def cost(self, before: int, after: int) -> float:
        """Measured, or else the mean of the resizes that were."""
        if (before, after) in self.costs:
            return self.costs[before, after]
        return sum(self.costs.values()) / max(1, len(self.costs))
