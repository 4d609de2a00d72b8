"""The scheduler model in C, over arrays. `reference/` says what it computes."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swhen.sched import _model
from swhen.sched.problem import (
    NEVER,
    Charge,
    Dependency,
    Entry,
    Hold,
    JobRow,
    Part,
    Probe,
    Problem,
    Run,
    Settings,
    Shape,
)

Ints = NDArray[np.int64]
_RUN_STARTS, _RUN_ENDS, _RESERVATION_BEGINS, _RESERVATION_ENDS, _PLAN_BEGINS, _PLAN_ENDS = range(6)


class Tables(NamedTuple):
    """A `Problem`, with an array for each of its tables."""

    settings: Ints
    nodes: Ints
    masks: NDArray[np.uint8]
    shapes: Ints
    charges: Ints
    dependencies: Ints
    jobs: Ints
    entries: Ints
    preemption: Ints
    runs: Ints
    parts: Ints
    holds: Ints
    held_nodes: Ints

    @classmethod
    def of(cls, problem: Problem) -> Self:
        resources, masks = len(problem.nodes[0].capacity), b"".join(problem.masks)
        return cls(
            _table([problem.settings], len(Settings._fields)),
            _table(((*row[:2], *row.capacity) for row in problem.nodes), 2 + resources),
            np.frombuffer(masks, np.uint8).reshape(-1, len(problem.nodes)),
            _table(map(_flat, problem.shapes), len(Shape._fields) - 3 + 3 * resources),
            _table(problem.charges, len(Charge._fields)),
            _table(problem.dependencies, len(Dependency._fields)),
            _table(problem.jobs, len(JobRow._fields)),
            _table(problem.entries, len(Entry._fields)),
            _table(map(chain.from_iterable, problem.preemption), 2 * len(problem.preemption)),
            _table(problem.runs, len(Run._fields)),
            _table(((node, *amounts) for node, amounts in problem.parts), 1 + resources),
            _table(problem.holds, len(Hold._fields)),
            _table([problem.held_nodes], 1),
        )


class Timeline:
    """What runs where and when in one future, and what is kept for whom."""

    def __init__(self, tables: Tables, running: int, horizon: int = NEVER) -> None:
        """The first so many runs are of running jobs. No job is started from `horizon` on."""
        self.tables, self.running, self.horizon = tables, running, horizon

    @cached_property
    def runs(self) -> Any:
        """A `Run` with a column in place of each field."""
        return Run(*self.tables.runs.T)

    def earliest(self, probe: Probe) -> tuple[int, Ints]:
        """When one more job could start, and the rows of its parts; or NEVER and none."""
        job = _arrays_of(probe.shape, tuple(probe.charges))
        time, parts = _model.earliest(self.tables, self.events, job, probe.mask, probe[2:8])
        return time, _rows(parts, self.tables.parts)

    def with_job(self, probe: Probe, start: int, end: int, parts: Ints) -> "Timeline":
        """With one more job, to which every later one yields."""
        tables = self.tables
        entry, first_charge, first_node = map(
            len, (tables.entries, tables.charges, tables.held_nodes)
        )
        last_charge = first_charge + len(probe.charges)
        added: dict[str, Any] = {
            "entries": [Entry(*(0,) * 11, first_charge, last_charge, last_charge)],
            "charges": _arrays_of(probe.shape, tuple(probe.charges))[1],
            "runs": [
                Run(entry, 0, start, end, 0, len(tables.parts), len(tables.parts) + len(parts))
            ],
            "parts": parts,
            "holds": [Hold(-NEVER, 0, start, start, first_node, first_node + len(parts))],
            "held_nodes": parts[:, :1],
        }
        grown: Any = {
            name: np.vstack([getattr(tables, name), rows]) for name, rows in added.items()
        }
        return Timeline(tables._replace(**grown), self.running, self.horizon)

    @cached_property
    def events(self) -> tuple[Ints, ...]:
        """What is free at first, which runs are on, the changes, and reservations' beginnings."""
        runs, parts = self.runs, self.tables.parts
        holds: Any = Hold(*self.tables.holds.T)
        free = self.tables.nodes[:, 2:].copy()
        held = parts[: runs.end_part[self.running - 1] if self.running else 0]
        np.subtract.at(free, held[:, 0], held[:, 1:])
        every_run = np.arange(len(self.tables.runs))
        reserved, planned = np.flatnonzero(holds.owner < 0), np.flatnonzero(holds.owner >= 0)
        changes = _events(
            (runs.start, _RUN_STARTS, every_run[self.running :]),
            (runs.end, _RUN_ENDS, every_run),
            (holds.until, _RESERVATION_ENDS, reserved),
            (holds.since, _PLAN_BEGINS, planned),
            (holds.until, _PLAN_ENDS, planned),
        )
        beginnings = _events((holds.begins, _RESERVATION_BEGINS, reserved))
        return free, every_run[: self.running, None], changes, beginnings


def roll_out(tables: Tables, run_times: Ints, phase: int) -> Timeline:
    horizon, *outputs = _model.roll_out(tables, np.ascontiguousarray(run_times)[:, None], phase)
    runs, parts, holds, held_nodes = map(_rows, outputs, tables[-4:])
    future = tables._replace(runs=runs, parts=parts, holds=holds, held_nodes=held_nodes)
    return Timeline(future, len(tables.runs), horizon)


def parts_of(rows: Ints) -> list[Part]:
    return [Part(node, tuple(amounts)) for node, *amounts in rows.tolist()]


def _events(*groups: tuple[Ints, int, Ints]) -> Ints:
    """From a column of times, a kind of event, and the rows that have one."""
    events = np.vstack(
        [
            np.column_stack([times[rows], np.full(len(rows), kind), rows])
            for times, kind, rows in groups
        ]
    )
    return events[events[:, 0].argsort(kind="stable")]


@lru_cache(4096)
def _arrays_of(shape: Shape, charges: tuple[Charge, ...]) -> tuple[Ints, Ints]:
    return np.array([_flat(shape)], np.int64), _table(charges, len(Charge._fields))


def _flat(shape: Shape) -> Sequence[int]:
    return *shape[:-3], *shape.per_node, *shape.per_task, *shape.per_gpu


def _table(rows: Iterable[Iterable[int]], width: int) -> Ints:
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, width)


def _rows(cells: bytes, like: NDArray[Any]) -> Ints:
    return np.frombuffer(cells, np.int64).reshape(-1, like.shape[1])
