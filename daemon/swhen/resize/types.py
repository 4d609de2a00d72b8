"""What a policy is shown, and what it answers. Sizes are whole nodes, and times are seconds."""

from collections.abc import Sequence
from typing import NamedTuple

from swhen.jobs.resizing import Action, SyncPoint


class PendingJob(NamedTuple):
    """A pending job that lacks nothing but nodes."""

    job_id: int
    nodes: int
    """The fewest that it can start on."""
    limit: float
    run_time: float
    """Predicted."""


class RunningJob(NamedTuple):
    job_id: int
    nodes: int
    limit_left: float
    run_time_left: float
    """Predicted."""


class PartitionLoad(NamedTuple):
    """The nodes that a malleable job may use, and the jobs that compete for them."""

    as_of: float
    """When Slurm was asked."""
    idle: int
    waiting: Sequence[PendingJob] = ()
    """Highest priority first."""
    running: Sequence[RunningJob] = ()
    """The malleable job itself may be among them."""


class SizeLimits(NamedTuple):
    """What Slurm and the site allow one job."""

    min_nodes: int
    max_nodes: int
    limit_left: float
    """Until its time limit; infinite if it has none."""
    can_grow: bool = True

    def sizes(self, point: SyncPoint) -> list[int]:
        """Those that both these terms and the job allow, smallest first."""
        least = max(self.min_nodes, point.min_nodes or 1)
        most = min(self.max_nodes, point.max_nodes or self.max_nodes)
        if not self.can_grow:
            most = min(most, point.nodes)
        return [n for n in sorted(set(point.sizes)) or range(most + 1) if least <= n <= most]


class ResizeDecision(NamedTuple):
    action: Action
    nodes: int
    """The size to have afterwards."""
    reason: str
    makes_room_for: int | None = None
    """On a shrink, the waiting job to raise."""
    quiet_seconds: float = 0.0
    """On a stay, how long the answer cannot change."""
