"""What EASY backfill would do with a partition's free nodes, in a resize policy's types."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from swhen.resize.types import PendingJob, RunningJob
from swhen.sched.pending_queue import QueueEntry
from swhen.sched.pool import Pool

_DEPTH = 100
"""How far down the queue to look."""


class BackfillResult(NamedTuple):
    starting: list[PendingJob]
    blocked: PendingJob | None
    """The first job that does not fit."""
    unused: int


def backfill(
    free: int, waiting: Sequence[PendingJob], running: Sequence[RunningJob]
) -> BackfillResult:
    """By limits and not by predictions, as Slurm goes."""
    waiting, ends = waiting[:_DEPTH], [(job.limit_left, job.nodes) for job in running]
    pool = _pool(free, ends, widest=max((job.nodes for job in waiting), default=0))
    for place, job in enumerate(waiting):
        pool.waiting.add(QueueEntry((0, 0), place, job.nodes, job.limit))
    starting = [waiting[place] for place in pool.start_jobs(0)]
    blocked = next((waiting[entry.job] for entry in pool.waiting.firsts), None)
    return BackfillResult(starting, blocked, free - sum(job.nodes for job in starting))


def earliest(nodes: int, free: int, ends: Sequence[tuple[float, int]]) -> tuple[float, int]:
    """In how long so many nodes are free, and how many more there are then."""
    pool = _pool(free, ends, widest=nodes)
    when, spare = pool.earliest(nodes)
    return when, spare - pool.packing.borrow_bits


def _pool(free: int, ends: Sequence[tuple[float, int]], widest: int) -> Pool:
    """Nodes that the widest job needs, and that no job is known to hold, never come free."""
    known = free + sum(nodes for _, nodes in ends)
    pool = Pool({"nodes": max(known, widest)})
    for number, (end, nodes) in enumerate([*ends, (math.inf, max(0, widest - known))]):
        pool.hold(~number, nodes, end)
    return pool
