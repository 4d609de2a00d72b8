"""What a backfilling scheduler would do with some free nodes."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from swhen.resize.types import PendingJob, RunningJob

_DEPTH = 100
"""How far down the queue to look."""


class BackfillResult(NamedTuple):
    starting: list[PendingJob]
    blocked: PendingJob | None
    """The first job that does not fit."""
    unused: int


def backfill(
    free: int, waiting: Sequence[PendingJob], running: Iterable[RunningJob]
) -> BackfillResult:
    """By limits and not by predictions, as Slurm goes. Only the first blocked job is protected."""
    ends = [(job.limit_left, job.nodes) for job in running]
    starting, blocked, window, spare = [], None, math.inf, 0
    for job in waiting[:_DEPTH]:
        if job.nodes > free:
            if blocked is None:
                blocked, (window, spare) = job, earliest(job.nodes, free, ends)
        elif job.limit <= window or job.nodes <= spare:
            spare -= job.nodes if job.limit > window else 0
            free -= job.nodes
            starting.append(job)
            ends.append((job.limit, job.nodes))
    return BackfillResult(starting, blocked, free)


def earliest(nodes: int, free: int, ends: Iterable[tuple[float, int]]) -> tuple[float, int]:
    """In how long so many nodes are free, and how many more there are then."""
    when = 0.0
    for end, freed in sorted(ends):
        if free >= nodes and end > when:
            break
        when, free = end, free + freed
    return (when, free - nodes) if free >= nodes else (math.inf, 0)
