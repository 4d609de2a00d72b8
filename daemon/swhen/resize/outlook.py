"""What the scheduler model expects of the waiting jobs, if one malleable job changes its size."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from swhen.sched.engine import Ints, Tables, Timeline, roll_out
from swhen.sched.problem import NEVER, Entry, Run, Settings

_MOST_PASSES = Settings._fields.index("most_passes")
_NOT_BEFORE = Entry._fields.index("not_before")


class Need(NamedTuple):
    """When a waiting job first starts on a node."""

    host: str
    time: float = math.inf
    job_id: int | None = None
    """None if none does before the model stops, which is then the time."""


class QueueOutlook(NamedTuple):
    """Times are seconds from the moment that the tables describe."""

    tables: Tables
    run_times: Ints
    """Predicted, of each task; for one that runs, what is left."""
    job_ids: Ints
    """Of each row of the table of jobs."""
    rows: Mapping[str, int]
    """Each node's row, by its name."""
    own_runs: Sequence[int]
    """The rows of the malleable job and its companions in the table of runs."""
    rolled_out: Timeline | None = None
    """A roll-out that stands in for a new one, where that would take too long."""

    def starting(self, released: Sequence[str]) -> list[int]:
        """The jobs that the scheduler would start at once, in order, if the malleable job gave back
        these nodes."""
        runs: Any = Run(*self.tables.runs.T)
        settings, parts = self.tables.settings.copy(), self.tables.parts.copy()
        settings[0, _MOST_PASSES] = 1
        is_own, is_released = np.zeros(len(runs.task), bool), np.zeros(len(self.tables.nodes), bool)
        is_own[list(self.own_runs)] = is_released[self._rows(released)] = True
        parts[is_own[_run_of_each_part(runs)] & is_released[parts[:, 0]], 1:] = 0
        future = roll_out(self.tables._replace(settings=settings, parts=parts), self.run_times, 0)
        started = future.runs.entry[future.running :]
        return list(dict.fromkeys(self.ids_of(started).tolist()))

    def future(self, time_left: float) -> "Future":
        """If the malleable job keeps its size, and ends after so long."""
        if self.rolled_out:
            return Future(self, self.rolled_out)
        run_times = self.run_times.copy()
        own_tasks = self.tables.runs[list(self.own_runs), Run._fields.index("task")]
        run_times[own_tasks] = math.ceil(min(max(1, time_left), 2**40))
        return Future(self, roll_out(self.tables, run_times, 0))

    def without(self, hosts: Collection[str], job_ids: Collection[int]) -> Self:
        """With these nodes closed, and these jobs out of the queue."""
        masks, entries = self.tables.masks.copy(), self.tables.entries.copy()
        masks[:, self._rows(hosts)] = 0
        entries[np.isin(self.job_ids[entries[:, 0]], list(job_ids)), _NOT_BEFORE] = NEVER
        return self._replace(tables=self.tables._replace(masks=masks, entries=entries))

    def _rows(self, hosts: Collection[str]) -> list[int]:
        return [self.rows[host] for host in hosts if host in self.rows]

    def ids_of(self, entries: Ints) -> Ints:
        ids: Ints = self.job_ids[self.tables.entries[entries, 0]]
        return ids


class Future:
    """What one roll-out says of the waiting jobs."""

    def __init__(self, outlook: QueueOutlook, timeline: Timeline) -> None:
        self._outlook, self._timeline = outlook, timeline
        self._horizon = timeline.horizon if timeline.horizon < NEVER else math.inf

    def start_of(self, job_id: int) -> float:
        """For one that has not started when the model stops, that time."""
        runs, first = self._timeline.runs, self._timeline.running
        starts = runs.start[first:][self._outlook.ids_of(runs.entry[first:]) == job_id]
        return float(starts[0]) if len(starts) else self._horizon

    def needs(self, hosts: Sequence[str]) -> list[Need]:
        runs = self._timeline.runs
        run = _run_of_each_part(runs)
        is_new = run >= self._timeline.running
        nodes, firsts = np.unique(self._timeline.tables.parts[is_new, 0], return_index=True)
        run = run[is_new][firsts]
        columns = nodes, runs.start[run], self._outlook.ids_of(runs.entry[run])
        found = {node: need for node, *need in np.column_stack(columns).tolist()}
        rows = self._outlook.rows
        return [Need(host, *found.get(rows[host], [self._horizon])) for host in hosts]


def _run_of_each_part(runs: Any) -> Ints:
    return np.repeat(np.arange(len(runs.task)), runs.end_part - runs.first_part)
