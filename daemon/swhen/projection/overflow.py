"""A fluid estimate for the jobs that a roll-out did not reach: each waits for the work ahead."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swhen.projection.queue_model import QueueModel
from swhen.sched.engine import Tables
from swhen.sched.problem import CPU, Charge, Entry, JobRow, Part

_Floats = NDArray[np.float64]
_UTILISATION = 0.9


class Overflow:
    """`backlog` is when each roll-out would have worked off the jobs that it had started. It is
    infinite for one that ran to its end."""

    def __init__(
        self,
        model: QueueModel,
        tables: Tables,
        starts: _Floats,
        run_times: _Floats,
        backlog: _Floats,
    ) -> None:
        """Fills in `starts` for the tasks that have none."""
        jobs: Any = JobRow(*tables.jobs.T)
        entries: Any = Entry(*tables.entries[: len(model.places)].T)
        ranks = np.sort(np.unique(entries.job, return_index=True)[1])
        groups, is_open = entries.job[ranks], np.isinf(starts) & np.isfinite(backlog)[:, None]
        work = np.add.reduceat((run_times * is_open).mean(axis=0), jobs.first_task)
        on_nodes = _on_nodes(model, tables, work)
        turn, length = np.full(len(work), np.inf), np.zeros(len(work))
        np.minimum.at(turn, entries.job, on_nodes[0])
        np.maximum.at(length, entries.job, on_nodes[1] - on_nodes[0])
        before, after = np.maximum(
            np.array([turn, turn + length])[:, groups], _on_counters(tables, ranks, work[groups])
        )
        first, length, not_before = np.zeros((3, len(tables.jobs)))
        first[:] = np.inf
        first[groups], not_before[groups] = before, entries.not_before[ranks]
        length[groups] = np.where(np.isfinite(after), after, 0) - np.nan_to_num(before, posinf=0)
        group_of = np.repeat(np.arange(len(tables.jobs)), jobs.end_task - jobs.first_task)
        for row in np.flatnonzero(np.isfinite(backlog)):
            open_before = np.cumsum(is_open[row]) - is_open[row]
            place = open_before - open_before[jobs.first_task][group_of]
            count = np.add.reduceat(is_open[row], jobs.first_task, dtype=int).clip(1)
            fluid = (
                np.maximum(backlog[row] + first, not_before)[group_of]
                + (length / count)[group_of] * place
            )
            starts[row] = np.where(is_open[row], fluid, starts[row])
        _after_dependencies(model, starts, run_times, is_open)
        self._backlog = np.nan_to_num(backlog, posinf=0)
        names = np.array([place.resolved.partition for place in model.places])
        self._clocks = {
            str(name): (
                own := np.flatnonzero(names == name),
                np.maximum.accumulate(on_nodes[1, own]),
            )
            for name in np.unique(names)
        }

    def turn_of(self, partition: str, rank: int) -> _Floats:
        """When the partition has worked off the jobs before that rank, in each roll-out."""
        ranks, clocks = self._clocks.get(partition, (np.zeros(0), np.zeros(0)))
        ahead = ranks.searchsorted(rank)
        return self._backlog + (float(clocks[ahead - 1]) if ahead else 0)


def _on_nodes(model: QueueModel, tables: Tables, work: _Floats) -> _Floats:
    """When each place's partition has worked off the places ahead, and when that one too.

    A group with several partitions spreads its work over them, by the CPUs that it may use there.
    """
    entries: Any = Entry(*tables.entries[: len(model.places)].T)
    layouts = [place.resolved.demand.layout for place in model.places]
    totals = {
        layout: _total(fit.parts if (fit := model.table.fit(layout)) else [])
        for layout in set(layouts)
    }
    needs = np.array([totals[layout] for layout in layouts])
    masks, clocks = tables.masks > 0, np.zeros((2, len(layouts)))
    cpus = (masks @ tables.nodes[:, 2 + CPU]).clip(1)[entries.mask]
    work = work[entries.job] * cpus / np.bincount(entries.job, cpus)[entries.job]
    for partition in np.unique(entries.partition):
        capacity = tables.nodes[masks[partition], 2:].sum(axis=0).clip(1) * _UTILISATION
        overlap = (masks & masks[partition]).sum(axis=1) / masks.sum(axis=1).clip(1)
        load = needs * (work * overlap[entries.mask])[:, None] / capacity
        after, own = load.cumsum(axis=0) * (needs > 0), entries.partition == partition
        clocks[:, own] = (after - load).max(axis=1)[own], after.max(axis=1)[own]
    return clocks


def _total(parts: Sequence[Part]) -> list[int]:
    return [sum(column) for column in zip(*(part.amounts for part in parts), strict=True)]


def _on_counters(tables: Tables, ranks: NDArray[Any], work: _Floats) -> _Floats:
    """The same for each group, and the limits that it is under in its first place."""
    entries: Any = Entry(*tables.entries[ranks].T)
    counts = entries.end_charge - entries.first_charge
    owner = np.repeat(np.arange(len(ranks)), counts)
    rows = entries.first_charge[owner] + np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    order = tables.charges[rows, 0].argsort(kind="stable")
    charges: Any = Charge(*tables.charges[rows[order]].T)
    owner = owner[order]
    load = work[owner] * charges.amount
    total = load.cumsum()
    after = total - (total - load)[charges.counter.searchsorted(charges.counter)]
    clocks = np.zeros((2, len(ranks)))
    for clock, amount in zip(clocks, (after - load, after), strict=True):
        seconds = np.where(charges.amount > charges.cap, np.inf, amount / charges.cap.clip(1))
        np.maximum.at(clock, owner, seconds)
    return clocks


def _after_dependencies(
    model: QueueModel, starts: _Floats, run_times: _Floats, is_open: NDArray[np.bool_]
) -> None:
    """Groups are in order of their ids, so those that a job waits for have been settled."""
    problem, ends = model.problem, starts + run_times
    done = np.array(
        [
            np.maximum.reduceat(each, [j.first_task for j in problem.jobs], axis=1)
            for each in (ends, starts)
        ]
    )
    for number, job in enumerate(problem.jobs):
        if waited_for := problem.dependencies[job.first_dependency : job.end_dependency]:
            others, on_start, delay = np.array(waited_for).T
            met = done[on_start, :, others] + delay[:, None]
            ready = met.min(axis=0) if job.needs_any else met.max(axis=0)
            tasks = slice(job.first_task, job.end_task)
            first = np.where(is_open[:, tasks], starts[:, tasks], np.inf).min(axis=1)
            shift = (ready - np.minimum(first, 1e18)).clip(0)[:, None]
            starts[:, tasks] += np.where(is_open[:, tasks], shift, 0)
            done[0, :, number] = (starts[:, tasks] + run_times[:, tasks]).max(axis=1)
            done[1, :, number] = starts[:, tasks].max(axis=1)
