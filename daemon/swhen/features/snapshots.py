"""Replaying a history to get the features that each of its jobs met."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from swhen.features.state import QueueState
from swhen.history.snapshot_table import Snapshot
from swhen.jobs.events import Change, Event, timeline
from swhen.jobs.job import Job
from swhen.jobs.site import Reservation

Announcements = Sequence[tuple[int, Reservation]]
"""Reservations, each with the time that it was first seen, in that order."""


def rebuild_snapshots(state: QueueState, jobs: Sequence[Job]) -> NDArray[np.float64]:
    """A row of features for each job, as it joined the queue; or at submission, if it never did."""
    rows = np.empty((len(jobs), len(state.names)))
    for position, _, features in revisit(state, jobs, dict.fromkeys(range(len(jobs)), ())):
        rows[position] = features
    return rows


def revisit(
    state: QueueState,
    jobs: Sequence[Job],
    ages: Mapping[int, Sequence[int]],
    announcements: Announcements = (),
) -> Iterator[tuple[int, int, list[float]]]:
    """The position, age and features of each job in `ages`, in order of time: as it joins the
    queue, and again at each of its ages at which it is still there."""
    moments: list[tuple[int, int, int]] = []
    unannounced = deque(announcements)

    def announce(now: int) -> None:
        while unannounced and unannounced[0][0] <= now:
            standing = (each for each in state.site.reservations if each.end > now)
            state.describe(replace(state.site, reservations=(*standing, unannounced.popleft()[1])))

    for event in timeline(jobs, with_companions=True):
        while moments and moments[0][0] <= event.time:
            now, position, age = heapq.heappop(moments)
            if entry := state.pending.get(jobs[position].key):
                announce(now)
                yield position, age, state.features_of(entry, now)
        if event.change <= Change.QUEUED and event.position in ages:
            announce(event.time)
            yield event.position, 0, state.features(event.job.request, event.time)
            for age in ages[event.position]:
                heapq.heappush(moments, (event.time + age, event.position, age))
        state.apply(event)


def add_companions(state: QueueState, running: Iterable[Job]) -> None:
    """To a state that has been advanced by submissions alone."""
    for job in running:
        state.apply(Event(job.start or job.submit, Change.STARTED, 0, job))


def overlay_snapshots(
    rows: NDArray[np.float64], names: Sequence[str], jobs: Sequence[Job], seen: Iterable[Snapshot]
) -> set[int]:
    """Put what the daemon saw in place of what was rebuilt. Returns the rows that it had seen.

    `jobs` holds the job of each row. Of several rows for one job, the first is meant.
    """
    positions = {jobs[position].key: position for position in reversed(range(len(jobs)))}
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
