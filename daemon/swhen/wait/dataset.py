"""From a history's jobs to the samples that a model learns from."""

from array import array
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from swhen.features.extractor import UNKNOWN
from swhen.features.snapshots import Announcements, overlay_snapshots, revisit
from swhen.features.state import QueueState
from swhen.history.snapshot_table import Snapshot
from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.wait.model import WaitModel
from swhen.wait.samples import Floats, Samples
from swhen.wait.sampling import burst_weight, draw, recency, stable_random

_SECOND_LOOK_WEIGHT = 0.5
_MAX_SNAPSHOTS = 40_000


def collect(
    kind: type[WaitModel],
    jobs: Sequence[Job],
    site: Site,
    *,
    keep_from: int | None = None,
    announcements: Announcements = (),
    snapshots: Iterable[Snapshot] = (),
) -> Samples:
    """Samples of every job from position `keep_from` on, and of `kind.max_jobs` before it.

    A model that learns from waiting jobs gets a second look at each, at a random age, if it is
    still waiting then. The daemon's `snapshots` take the place of the first looks that they cover.
    """
    weights = burst_weight(jobs)
    lots = np.fromiter((stable_random(job, "draw") for job in jobs), float, len(jobs))
    submits = np.array([job.submit for job in jobs[:keep_from]], float)
    past = len(submits)
    worth = weights[:past] * recency(submits.max(initial=0) - submits)
    chosen = [*draw(worth, lots[:past], kind.max_jobs)[0].tolist(), *range(past, len(jobs))]
    ages = {at: (_age_for(jobs[at]),) if kind.learns_from_waiting else () for at in chosen}

    state = QueueState(site, kind.extractors)
    positions, waits, values = array("q"), array("d"), array("d")
    for position, age, row in revisit(state, jobs, ages, announcements):
        positions.append(position)
        waits.append(age)
        values.fromlist(row)
    at, waited = np.array(positions, np.intp), np.array(waits)
    features = np.frombuffer(values).reshape(len(at), len(state.names))
    looked_at = [jobs[position] for position in positions]
    overlay_snapshots(features, state.names, looked_at, snapshots)

    queued, start, abandoned = _times(looked_at).T
    weight = weights[at] * np.where(waited > 0, _SECOND_LOOK_WEIGHT, 1)
    return Samples(features, at, waited, queued + waited, start, abandoned, weight, lots[at])


def samples_of(
    jobs: Sequence[Job], snapshots: Iterable[Snapshot], names: tuple[str, ...]
) -> Samples:
    """One for each of the daemon's latest snapshots. A value that one lacks is UNKNOWN."""
    positions = {job.key: position for position, job in enumerate(jobs)}
    seen: deque[tuple[int, int, Floats]] = deque(maxlen=_MAX_SNAPSHOTS)
    for key, taken, its_names, values in snapshots:
        if key in positions and jobs[positions[key]].queued_at == taken:
            known = dict(zip(its_names, values, strict=True))
            seen.append((taken, positions[key], np.array([known.get(n, UNKNOWN) for n in names])))
    rows = sorted(seen, key=lambda row: row[:2])
    at = np.array([row[1] for row in rows], np.intp)
    chosen = [jobs[position] for position in at]
    features = np.array([row[2] for row in rows]).reshape(len(rows), len(names))
    lots = np.array([stable_random(job, "draw") for job in chosen])
    queued, start, abandoned = _times(chosen).T
    return Samples(
        features, at, np.zeros(len(at)), queued, start, abandoned, burst_weight(chosen), lots
    )


def _age_for(job: Job) -> int:
    """Spread evenly over the horizons' logarithmic scale."""
    return round(HORIZONS[0] * 2 ** (stable_random(job, "age") * (len(HORIZONS) - 2)))


def _times(jobs: Sequence[Job]) -> Floats:
    """When each job queued, started and gave up. One that never queued gave up at submission."""
    times = np.full((len(jobs), 3), np.inf)
    for row, job in zip(times, jobs, strict=True):
        if (queued := job.queued_at) is None:
            row[0] = row[2] = job.submit
        elif job.start is not None:
            row[:2] = queued, job.start
        elif job.state.is_over:
            row[0], row[2] = queued, queued if job.end is None else job.end
        else:
            row[0] = queued
    return times
