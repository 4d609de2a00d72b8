"""A queue of jobs that take whole nodes, as a resize policy is shown it."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from swhen.resize.outlook import QueueOutlook
from swhen.resize.types import PartitionLoad, PendingJob
from swhen.sched.engine import Ints, Tables
from swhen.sched.problem import (
    ALLOWED,
    NEVER,
    Entry,
    JobRow,
    NodeRow,
    PreemptionRule,
    Problem,
    Run,
    Settings,
    Shape,
)

_DEPTH = 100
"""How far down the queue the model looks."""
_EASY = Settings(
    queued=0,
    queue_depth=_DEPTH,
    interval=1,
    backfill_depth=_DEPTH,
    most_plans=1,
    window=2**40,
    resolution=1,
    epoch=0,
    coarseness=0,
    longest_step=0,
    most_passes=4 * _DEPTH,
    most_starts=_DEPTH,
)
"""Nodes are kept for the first job that does not fit, and for no other."""


class WholeNodeJob(NamedTuple):
    """Of one that runs, the times are what is left."""

    job_id: int
    nodes: int
    limit: float
    run_time: float
    """Predicted."""
    waited: float = 0


class WholeNodes:
    """Equal nodes, so only their number matters: the running jobs are put on the first ones."""

    def __init__(self, count: int) -> None:
        self._names = tuple(f"n{row + 1}" for row in range(count))
        self._rows = {name: row for row, name in enumerate(self._names)}
        shapes = [
            Shape(n, n, n, n, 1, 1, 0, 1, 0, 0, 1, 0, 0, (1, 0), (1, 0), (0, 0))
            for n in range(count + 1)
        ]
        nodes, mask = [NodeRow(1, 1, (1, 0))] * count, bytes([ALLOWED] * count)
        rules = [[PreemptionRule(NEVER, 0)]]
        tables = Tables.of(
            Problem(_EASY, nodes, [mask], shapes, [], [], [], [], rules, [], [], [], [])
        )
        self._tables = tables._replace(parts=np.array([(row, 1, 0) for row in range(count)]))

    def load(
        self,
        now: float,
        job: WholeNodeJob,
        others: Sequence[WholeNodeJob],
        waiting: Sequence[WholeNodeJob],
        with_outlook: bool = True,
    ) -> PartitionLoad:
        """For the malleable `job`, beside the `others` that run."""
        busy, count = job.nodes + sum(other.nodes for other in others), len(self._names)
        return PartitionLoad(
            now,
            self._names[busy:],
            [
                PendingJob(each.job_id, each.nodes, each.waited, count - each.nodes)
                for each in waiting
            ],
            self._names[: job.nodes],
            self._outlook([job, *others], waiting[:_DEPTH]) if waiting and with_outlook else None,
        )

    def _outlook(
        self, running: Sequence[WholeNodeJob], waiting: Sequence[WholeNodeJob]
    ) -> QueueOutlook:
        jobs = [*waiting, *running]
        rows, queued = np.arange(len(jobs)), len(waiting)
        ids, nodes, *times, _ = np.array(jobs).T
        limits, run_times = np.ceil(np.clip(times, 1, 2**39)).astype(np.int64)
        ends = np.array([0, *accumulate(job.nodes for job in running)])
        shapes = np.minimum(nodes, len(self._names))
        tables = self._tables._replace(
            settings=np.array([_EASY._replace(queued=queued)]),
            jobs=_table(JobRow, rows, rows + 1, 0, 0, 0, 1),
            entries=_table(Entry, rows, 0, shapes, 0, limits, limits, 0, NEVER, 0, 0, 1, 0, 0, 0),
            runs=_table(Run, rows[queued:], rows[queued:], 0, 0, 0, ends[:-1], ends[1:]),
            parts=self._tables.parts[: ends[-1]],
        )
        return QueueOutlook(tables, run_times, ids.astype(np.int64), self._rows, [0])


def _table(row: Callable[..., Sequence[Any]], *columns: Any) -> Ints:
    table = np.empty((len(columns[0]), len(columns)), np.int64)
    for at, column in enumerate(row(*columns)):
        table[:, at] = column
    return table
