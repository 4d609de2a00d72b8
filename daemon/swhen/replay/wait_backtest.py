"""What a wait model would have said about each job of a log."""

from collections.abc import Callable, Sequence

import numpy as np

from swhen.cluster.snapshots import rebuild_snapshots
from swhen.cluster.state import QueueState
from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.wait.model import WaitModel
from swhen.wait.samples import Floats, Samples
from swhen.wait.training import end_of

FOLDS = 10

Progress = Callable[[int], object]
"""Is told of each batch of jobs that has been predicted, by its size."""


def predict_forward(
    kind: type[WaitModel],
    jobs: Sequence[Job],
    site: Site,
    first: int,
    retrain_every: int,
    progress: Progress,
) -> Floats:
    """Curves for `jobs[first:]`, each from a model that knew only what came before the job."""
    samples = _samples(kind, jobs, site)
    asked = np.array([job.queued_at or job.submit for job in jobs[first:]])
    began = jobs[first].submit
    period = (asked - began) // retrain_every
    curves = np.empty((len(asked), len(HORIZONS)))
    for number in np.unique(period):
        model = kind.fit(samples.as_of(began + number * retrain_every))
        rows = np.flatnonzero(period == number)
        curves[rows] = model.predict(samples.features[first + rows])
        progress(len(rows))
    return curves


def predict_shuffled(
    kind: type[WaitModel], jobs: Sequence[Job], site: Site, progress: Progress
) -> Floats:
    """Curves for all jobs by the paper's protocol: each random tenth from a model of the rest.

    This flatters, since a model has seen the jobs just before and after the one it is asked about.
    """
    samples = _samples(kind, jobs, site)
    fold = np.random.default_rng(0).permutation(len(jobs)) % FOLDS
    curves = np.empty((len(jobs), len(HORIZONS)))
    for number in range(FOLDS):
        held_out = fold == number
        model = kind.fit(samples.select(~held_out).as_of(end_of(jobs)))
        curves[held_out] = model.predict(samples.features[held_out])
        progress(int(held_out.sum()))
    return curves


def _samples(kind: type[WaitModel], jobs: Sequence[Job], site: Site) -> Samples:
    return Samples.of(jobs, rebuild_snapshots(QueueState(site, kind.gauges), jobs))
