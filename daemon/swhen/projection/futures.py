"""The roll-outs of one poll: every task's start and end in each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swhen.projection.overflow import Overflow
from swhen.projection.queue_model import QueueModel
from swhen.runtime.draws import RunTimeDraws, draw_remaining, uniform
from swhen.sched.engine import Tables, Timeline, roll_out
from swhen.sched.problem import CPU, NEVER, JobRow, Run

Floats = NDArray[np.float64]
_TURNAROUND = 2.0
"""From a job's end to the next job's start on its nodes, Slurm takes up to about so long."""
_MOST_PROBED, _FEWEST_PROBED, _EVENTS_PROBED = 12, 3, 30_000


class Futures:
    """`starts` and `ends` have a row for each roll-out and a column for each task.

    Times are from the poll, and infinite for what never happens.
    """

    def __init__(self, model: QueueModel, draws: RunTimeDraws) -> None:
        tables, count = Tables.of(model.problem), model.roll_outs
        settings, running = model.problem.settings, len(model.holdings)
        run_times = _run_times(model, tables, draws)
        self.tables, self.median_run_times = tables, np.sort(run_times, axis=0)[count // 2].copy()
        self.starts = np.full(run_times.shape, np.inf)
        self.timelines: list[Timeline] = []
        """The first few, which new jobs are fitted into."""
        backlog, events = np.full(count, np.inf), 0
        for row, times in enumerate(run_times):
            timeline = roll_out(tables, times, phase=row * 7919 % settings.interval)
            runs = timeline.runs
            self.starts[row, runs.task] = runs.start + runs.grace
            times[runs.task] = runs.end - runs.start - runs.grace
            if timeline.horizon < NEVER:
                backlog[row] = timeline.horizon + _work_left(timeline)
            if row < _FEWEST_PROBED or (row < _MOST_PROBED and events < _EVENTS_PROBED):
                self.timelines.append(timeline)
                events += len(timeline.events[2])
        self.overflow = None
        if np.isfinite(backlog).any():
            self.overflow = Overflow(model, tables, self.starts, run_times.astype(float), backlog)
        alone = tables.runs.copy()
        alone[:, Run._fields.index("end")] = np.quantile(run_times[:, :running], 0.5, axis=0)
        self.without_queue = Timeline(tables._replace(runs=alone), running)
        """With only the running jobs, each to its median end."""
        self.ends = self.starts + run_times
        self.idle = Timeline(tables._replace(runs=tables.runs[:0]), running=0)
        """With no job in it, only reservations and outages."""
        self.floors = _floors(model, self.idle, running)
        """When each group would start if every job ended at once: no start can be earlier."""


def _run_times(model: QueueModel, tables: Tables, draws: RunTimeDraws) -> NDArray[np.int64]:
    if not model.groups:
        return np.zeros((model.roll_outs, 0), np.int64)
    jobs: Any = JobRow(*tables.jobs.T)
    firsts = [group[0] for group in model.groups]
    ids = np.array([job.key.base_id for job in firsts])
    elapsed = np.array([model.moment - (job.start or model.moment) for job in firsts]).clip(0)
    limits = np.array([job.request.time_limit or 0 for job in firsts])
    rows = np.repeat(np.arange(len(firsts)), jobs.end_task - jobs.first_task)
    indexes = (
        np.array([job.array_task or 0 for job in firsts])[rows]
        + np.arange(len(rows))
        - jobs.first_task[rows]
    )
    lots, delays = (uniform(ids[rows] * 200_003 + 2 * indexes + n, model.roll_outs) for n in (0, 1))
    candidates = draws.candidates([job.request for job in firsts], ids)
    left = draw_remaining(candidates, rows, elapsed, limits, lots)
    left[np.array([job.is_completing for job in firsts])[rows]] = 0
    times = (left + _TURNAROUND * delays).round().clip(1, 2**40)
    running = {each.job.job_id: task for task, each in enumerate(model.holdings)}
    for number, job in enumerate(firsts):
        if job.companion_of in running and not job.is_completing:
            times[jobs.first_task[number]] = times[running[job.companion_of]]
    return np.ascontiguousarray(times.T, np.int64)


def _work_left(timeline: Timeline) -> float:
    """How long the whole cluster would take over what still runs at the horizon."""
    runs, tables = timeline.runs, timeline.tables
    held = np.concatenate([[0], tables.parts[:, 1 + CPU].cumsum()])
    cpus = held[runs.end_part] - held[runs.first_part]
    return float(
        (runs.end - timeline.horizon).clip(0) @ cpus.astype(float) / tables.nodes[:, 2 + CPU].sum()
    )


def _floors(model: QueueModel, idle: Timeline, running: int) -> Floats:
    problem = model.problem
    floors = np.full(len(problem.jobs), np.inf)
    floors[:running] = 0
    opens: dict[Any, float] = {}
    for place in model.places:
        time: float = place.not_before
        if model.closures:
            probe = model.probe(place, 0)._replace(charges=(), not_after=NEVER)
            time = (
                opens[probe] if probe in opens else opens.setdefault(probe, idle.earliest(probe)[0])
            )
        floors[place.group] = min(floors[place.group], time)
    floors[floors >= NEVER] = 0
    for number, job in enumerate(problem.jobs):
        if waited_for := problem.dependencies[job.first_dependency : job.end_dependency]:
            met = (floors[on.job] + on.delay * (on.job >= running) for on in waited_for)
            floors[number] = max(floors[number], (min if job.needs_any else max)(met))
    return floors
