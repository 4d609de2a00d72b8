"""A pending job's turn: who is ahead of it and why, and whose nodes it will get."""

from collections.abc import Iterator
from itertools import compress, takewhile

import numpy as np

from swhen.jobs.forecast import Status
from swhen.jobs.job import Job
from swhen.jobs.wording import job_list
from swhen.projection.causes import Cause, MaySee, visible_ids
from swhen.projection.projection import Projection, Prospect
from swhen.projection.queue_model import Place, QueueModel
from swhen.projection.queue_order import EXPEDITED, is_ahead_only_by_preempting

_FACTORS = {
    "age": "their longer wait",
    "association": "their association",
    "fair_share": "fair share",
    "job_size": "their size",
    "partition": "their partition",
    "qos": "their QOS",
    "tres": "the resources that they ask for",
    "site": "the site factor",
    "nice": "this job's --nice",
}
_MOST_COMPARED = 100


def turn_of(projection: Projection, prospect: Prospect, may_see: MaySee) -> Cause:
    """Of hidden jobs it tells only that some go first, as Slurm's reason `Priority` does."""
    model, own = projection.model, prospect.place
    predecessors = list(_predecessors(projection, projection.task_of(prospect.job)[1]))
    ids, ahead = visible_ids(predecessors, may_see), list(_ahead_of(model, own))
    is_hidden = not all(may_see(each.resolved.demand.user) for each in ahead)
    rank = None if is_hidden else 1 + sum(len(model.groups[each.group]) for each in ahead)
    waits = f"waits for {job_list(ids)} to end" if ids else "waits for other jobs to end"
    if not predecessors and np.median(prospect.starts) <= model.problem.settings.interval:
        why = "Slurm should start it at its next pass"
    elif not ahead and (rival := _ahead_from_elsewhere(model, own)):
        where = "another partition"
        if may_see(rival.resolved.demand.user):
            where = f"partition {rival.resolved.partition}"
        why = f"it is first in its partition, but jobs in {where} go first on the same nodes"
        why += f"; it {waits}" if ids else ""
    elif not ahead:
        why = f"it is next in line, and {waits}"
    elif is_hidden:
        why = f"other jobs go first, and it {waits}" if ids else "other jobs go first"
    else:
        why = f"it is number {rank:,} in partition {own.resolved.partition}"
        why += f", behind {_those_ahead(own, ahead)}" + (f"; it {waits}" if ids else "")
    return Cause(Status.OK, why, jobs=ids, rank=rank)


def _ahead_of(model: QueueModel, own: Place) -> Iterator[Place]:
    """The jobs before it that compete for its partition now, each once."""
    seen = {own.group}
    for place in model.competing(own.resolved.partition):
        if place.order >= own.order:
            return
        if place.group not in seen:
            seen.add(place.group)
            yield place


def _ahead_from_elsewhere(model: QueueModel, own: Place) -> Place | None:
    """A job that comes before it in another partition, and may take its nodes."""
    nodes = compress(model.table.nodes, own.mask)
    for name in sorted({name for node in nodes for name in node.partitions}):
        for place in takewhile(lambda each: each.order < own.order, model.competing(name)):
            if place.group != own.group and place.shares_nodes_with(own):
                return place
    return None


def _those_ahead(own: Place, ahead: list[Place]) -> str:
    """By what most of them owe their place to."""
    kinds = [_kind_of(each, own) for each in ahead[:: 1 + len(ahead) // _MOST_COMPARED]]
    return max(dict.fromkeys(kinds), key=kinds.count)


def _kind_of(other: Place, own: Place) -> str:
    if other.order[0] == EXPEDITED != own.order[0]:
        return "jobs whose requeue is expedited"
    if is_ahead_only_by_preempting(other.order, own.order):
        return "jobs of a QOS that preempts"
    if other.resolved.demand.layout.reservation and not own.resolved.demand.layout.reservation:
        return "jobs with a reservation"
    if other.priority.total == own.priority.total:
        return "jobs that were submitted earlier"
    leads = {name: getattr(other.priority, name) - getattr(own.priority, name) for name in _FACTORS}
    best = max(leads, key=leads.__getitem__)
    owing_to = f", owing to {_FACTORS[best]}" if leads[best] > 0 else ""
    return f"jobs with a higher priority{owing_to}"


def _predecessors(projection: Projection, task: int) -> Iterator[Job]:
    """The last job to leave each of its nodes before it starts, in the median roll-out.

    A job that is likely to start after it, or that backfill fits in before it, is passed over.
    """
    timelines = projection.futures.timelines
    starts = projection.futures.starts[: len(timelines), task]
    timeline = timelines[starts.argsort()[len(starts) // 2]]
    runs, nodes = timeline.runs, timeline.tables.parts[:, 0]
    if not len(found := np.flatnonzero(runs.task == task)):
        return
    own_nodes = nodes[runs.first_part[found[0]] : runs.end_part[found[0]]]
    shared = np.concatenate([[0], np.isin(nodes, own_nodes).cumsum()])
    is_on_them = shared[runs.end_part] > shared[runs.first_part]
    earlier = np.flatnonzero(is_on_them & (runs.end <= runs.start[found[0]]))
    likely = np.median(projection.futures.starts[:, [task, *runs.task[earlier]]], axis=0)
    is_running = runs.entry[earlier] >= projection.model.problem.settings.queued
    is_ahead = runs.entry[earlier] <= runs.entry[found[0]]
    earlier = earlier[is_running | (is_ahead & (likely[1:] <= likely[0]))]
    left = set(own_nodes.tolist())
    for run in earlier[np.argsort(-runs.end[earlier])]:
        if freed := left.intersection(nodes[runs.first_part[run] : runs.end_part[run]].tolist()):
            left -= freed
            yield projection.model.groups[timeline.tables.entries[runs.entry[run], 0]][0]
        if not left:
            return
