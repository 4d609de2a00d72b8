"""Training a wait model on a store's history, and getting it back."""

from collections.abc import Iterable

from swhen.cluster.snapshots import overlay_snapshots, rebuild_snapshots
from swhen.cluster.state import QueueState
from swhen.history.store import Store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.units import DAY
from swhen.wait.catalogue import MODELS
from swhen.wait.model import WaitModel
from swhen.wait.samples import Samples

TRAINING_SPAN = 400 * DAY
"""Older jobs say little about today's queue. A bit over a year keeps every season in."""


def train(store: Store, name: str, now: int | None = None) -> str:
    """Fit and store a model, as of `now` or the history's end. Returns a sentence on the result."""
    kind = MODELS[name]
    jobs = store.jobs.read(active_since=(store.jobs.last_submission() or 0) - TRAINING_SPAN)
    now = end_of(jobs) if now is None else now
    state = QueueState(store.site(), kind.gauges)
    features = rebuild_snapshots(state, jobs)
    overlay_snapshots(features, state.names, jobs, store.snapshots.read())
    samples = Samples.of(jobs, features).as_of(now)
    del features, jobs
    store.models.save(name, now, kind.fit(samples).to_bytes())
    return f"trained the {name} wait model on {len(samples):,} jobs"


def load(store: Store, name: str) -> WaitModel | None:
    data = store.models.load(name)
    try:
        return None if data is None else MODELS[name].from_bytes(data)
    except ValueError as error:
        raise SwhenError(f"the {name} model needs training again: {error}") from error


def end_of(jobs: Iterable[Job]) -> int:
    """The first second that a history says nothing about."""
    return 1 + max((job.end or job.start or job.submit for job in jobs), default=0)
