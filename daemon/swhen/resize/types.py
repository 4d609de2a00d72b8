"""What a policy is shown, and what it answers. Sizes are whole nodes, and times are seconds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from swhen.jobs.resizing import Action, SyncPoint
from swhen.resize.outlook import QueueOutlook


class PendingJob(NamedTuple):
    """A pending job that lacks nothing but nodes."""

    job_id: int
    nodes: int
    """The fewest that it can start on."""
    waited: float = 0
    spare: float = math.inf
    """How many nodes the malleable job can have, with this one running beside it."""
    has_constraints: bool = False
    """Whether some nodes of the partition would not serve it."""


class PartitionLoad(NamedTuple):
    """The nodes that one malleable job has or could have, and the jobs that compete for them."""

    as_of: float
    """When Slurm was asked."""
    idle: Sequence[str]
    """Those that it could grow onto."""
    waiting: Sequence[PendingJob] = ()
    """Highest priority first."""
    held: Sequence[str] = ()
    """Its own nodes. It gives back the last ones first."""
    outlook: QueueOutlook | None = None
    """Without one, no job is taken to need the idle nodes."""


class SizeLimits(NamedTuple):
    """What Slurm and the site allow one job."""

    min_nodes: int
    max_nodes: int
    limit_left: float
    """Until its time limit; infinite if it has none."""
    can_grow: bool = True
    can_shrink: bool = True
    why_no_more: str = ""
    """Names the limit, if one keeps `max_nodes` below the job's range."""

    def sizes(self, point: SyncPoint) -> list[int]:
        """Those that both these terms and the job allow, smallest first."""
        least = max(self.min_nodes, point.min_nodes or 1)
        most = min(self.max_nodes, point.max_nodes or self.max_nodes)
        if not self.can_grow:
            most = min(most, point.nodes)
        if not self.can_shrink:
            least = max(least, point.nodes)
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
    hosts: tuple[str, ...] = ()
    """On an expansion, the nodes to take."""
    owed_to: tuple[int, ...] = ()
    """The waiting jobs that will need those back."""
    goes_first: bool = True
    """Whether it may take them ahead of the queue, since that sets no waiting job back."""
