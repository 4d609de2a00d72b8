"""What each of the generative user's jobs runs, in the testbed's time."""

from typing import NamedTuple

from swhen.jobs.resizing import SyncPoint


class Program(NamedTuple):
    iterations: int
    sizes: tuple[int, ...]
    paces: list[float]
    """Seconds for an iteration, by size less the least: Slurm may start it on any in the range."""
    efficiencies: list[float]
    resize: tuple[float, float, float]

    def pace(self, nodes: int) -> float:
        return self.paces[nodes - self.sizes[0]]

    def resize_cost(self, before: int, after: int) -> float:
        fixed, send, receive = self.resize
        return fixed + send / before + receive / after

    def point(self, job_id: int, nodes: int, since_resize: int, done: int) -> SyncPoint:
        seconds, left = since_resize * self.pace(nodes), self.iterations - done
        efficiency = self.efficiencies[nodes - self.sizes[0]]
        return SyncPoint(job_id, nodes, efficiency, since_resize, seconds, left, sizes=self.sizes)
