"""Replaying a history to get the features that each of its jobs met."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from swhen.cluster.state import QueueState
from swhen.history.snapshot_table import Snapshot
from swhen.jobs.events import Change, timeline
from swhen.jobs.job import Job


def rebuild_snapshots(state: QueueState, jobs: Sequence[Job]) -> NDArray[np.float64]:
    """A row of features for each job, as it joined the queue; or at submission, if it never did."""
    rows = np.empty((len(jobs), len(state.names)))
    for event in timeline(jobs):
        if event.change <= Change.QUEUED:
            rows[event.position] = state.features(event.job.request, event.time)
        state.apply(event)
    return rows


def overlay_snapshots(
    rows: NDArray[np.float64], names: Sequence[str], jobs: Sequence[Job], seen: Iterable[Snapshot]
) -> set[int]:
    """Put what the daemon saw in place of what was rebuilt. Returns the rows that it had seen."""
    positions = {job.key: position for position, job in enumerate(jobs)}
    columns: dict[tuple[str, ...], tuple[list[int], list[int]]] = {}
    replaced = set()
    for snapshot in seen:
        position = positions.get(snapshot.key)
        if position is None or jobs[position].queued_at != snapshot.taken:
            continue
        if snapshot.names not in columns:
            shared = [name for name in names if name in snapshot.names]
            ours, theirs = map(names.index, shared), map(snapshot.names.index, shared)
            columns[snapshot.names] = list(ours), list(theirs)
        target, source = columns[snapshot.names]
        rows[position, target] = np.take(snapshot.values, source)
        replaced.add(position)
    return replaced


def advance(state: QueueState, jobs: Iterable[Job], until: int) -> None:
    """Bring `state` to the moment `until`, when that second's submissions have just been made."""
    for event in timeline(jobs):
        if (event.time, event.change) > (until, Change.QUEUED):
            break
        state.apply(event)
