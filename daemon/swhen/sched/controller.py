"""The scheduler model one pass at a time, for a replay, in which jobs arrive and priorities drift.

The passes are those of a roll-out. The caller keeps the clock, orders the queue and says when tasks
end, so the controller knows no more of run times than slurmctld does.
"""

from typing import NamedTuple

import numpy as np

from swhen.sched import _model
from swhen.sched.engine import Ints, Tables
from swhen.sched.problem import Run


class Started(NamedTuple):
    entry: int
    task: int
    start: int
    grace: int
    parts: Ints
    """A row for each of its nodes: the node's number, and the amounts that it has there."""


class Pass(NamedTuple):
    started: list[Started]
    running: int
    """How many tasks now run. If that is fewer than the caller expects, some were preempted."""
    wake: int
    """After backfill, when time alone may next let a job start."""


class Controller:
    def __init__(self, tables: Tables) -> None:
        """The tables have every job that will ever be queued, no runs and no dependencies.

        They are not copied, so a change to a job's `most_plans` holds from the next pass on.
        """
        if len(tables.runs) or len(tables.dependencies):
            raise ValueError("a controller must begin with no runs and no dependencies")
        self._entries, self._width = range(len(tables.entries)), tables.parts.shape[1]
        self._tasks = range(tables.jobs[-1, 1] if len(tables.jobs) else 0)
        self._native = _model.open_controller(tables)

    def schedule(self, now: int, queue: Ints, backfills: bool) -> Pass:
        """A main pass over these entries. If backfill follows, it goes through the whole queue."""
        started, running, wake = _model.schedule(self._native, now, queue[:, None], backfills)
        return Pass(self._unpacked(*started), running, wake)

    def end(self, task: int) -> None:
        _model.end_task(self._native, self._tasks[task])

    def has_room(self, now: int, entry: int) -> bool:
        """Whether it could start at once if no other job were pending."""
        return _model.has_room(self._native, now, self._entries[entry])

    def running(self) -> list[Started]:
        return self._unpacked(*_model.running(self._native))

    def _unpacked(self, runs: bytes, parts: bytes) -> list[Started]:
        if not runs:
            return []
        rows = np.frombuffer(runs, np.int64).reshape(-1, len(Run._fields)).tolist()
        held = np.frombuffer(parts, np.int64).reshape(-1, self._width)
        offset = Run(*rows[0]).first_part
        return [
            Started(entry, task, start, grace, held[first - offset : end - offset])
            for entry, task, start, _, grace, first, end in rows
        ]
