"""Training a wait model on a store's history, and getting it back."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from swhen.history.store import Store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.jobs.units import DAY
from swhen.wait import correction
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.correction import Correction
from swhen.wait.dataset import collect
from swhen.wait.model import WaitModel
from swhen.wait.promotion import retrain
from swhen.wait.registry import MODELS

TRAINING_SPAN = 400 * DAY
"""Older jobs say little about today's queue. A bit over a year keeps every season in."""
_MAX_JOBS = 1_000_000
"""Bounds the trainer's memory and time."""


def train(store: Store, name: str, now: int | None = None) -> str:
    """Fit a model as of `now` or the history's end, and store it unless the old one is better.

    Returns a sentence on the result.
    """
    kind = MODELS[name]
    jobs = store.jobs.recent(TRAINING_SPAN, _MAX_JOBS, now)
    now = end_of(jobs) if now is None else now
    jobs = [job for job in jobs if job.submit < now]
    samples = collect(
        kind,
        jobs,
        _timeless(store.site()),
        announcements=store.reservations.read(),
        snapshots=store.snapshots.read(jobs[0].submit) if jobs else (),
    ).as_of(now)
    verdicts = [_train_correction(store, jobs, now)] if jobs and kind is BoostedModel else []
    del jobs

    old = None
    with suppress(SwhenError):  # One that no longer loads is no rival.
        old = load(store, name)
    model, verdict = retrain(kind, old, samples)
    store.models.save(name, now, model.to_bytes())
    done = f"trained the {name} wait model on {np.count_nonzero(samples.waited == 0):,} jobs"
    return "; ".join(filter(None, [done, verdict, *verdicts]))


def load(store: Store, name: str) -> WaitModel | None:
    data = store.models.load(name)
    try:
        return None if data is None else MODELS[name].from_bytes(data)
    except ValueError as error:
        raise SwhenError(f"the {name} model needs training again: {error}") from error


def load_correction(store: Store, name: str) -> Correction | None:
    """It reads the boosted model's features, so it goes with no other."""
    data = store.models.load(correction.NAME) if name == BoostedModel.name else None
    try:
        return Correction.from_bytes(data) if data else None
    except ValueError as error:
        raise SwhenError(f"the {correction.NAME} needs training again: {error}") from error


def _train_correction(store: Store, jobs: Sequence[Job], now: int) -> str:
    trees, verdict = correction.learn(jobs, store.snapshots.read(jobs[0].submit), now)
    if trees or store.models.load(correction.NAME):
        store.models.save(correction.NAME, now, trees.to_bytes() if trees else b"")
    return verdict


def end_of(jobs: Iterable[Job]) -> int:
    """The first second that a history says nothing about."""
    return 1 + max((job.end or job.start or job.submit for job in jobs), default=0)


def _timeless(site: Site) -> Site:
    """Without today's outages and reservations, which the jobs of the past did not meet."""
    nodes = tuple(replace(group, unavailable=0) for group in site.nodes)
    return replace(site, nodes=nodes, reservations=())
