"""What a wait model would have said about each job of a log."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from joblib import Parallel, cpu_count, delayed  # type: ignore[import-untyped]

from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.jobs.units import DAY
from swhen.wait.dataset import collect
from swhen.wait.model import WaitModel
from swhen.wait.promotion import candidate, promote, recalibrated
from swhen.wait.samples import Floats, Indexes, Samples
from swhen.wait.training import end_of

FOLDS = 10
RECALIBRATION_PERIOD = DAY
"""The daemon's training, daily by default, recalibrates even when it keeps the old model."""
_MOST_THREADS = 16
"""Each takes a few hundred megabytes."""

Progress = Callable[[int], object]
"""Is told of each batch of jobs that has been predicted, by its size."""


def default_retrain_period(kind: type[WaitModel]) -> int:
    """In seconds. It is sparser than the daemon's, so that a backtest takes minutes."""
    return 7 * DAY


def predict_forward(
    kind: type[WaitModel],
    jobs: Sequence[Job],
    site: Site,
    first: int,
    retrain_every: int,
    progress: Progress,
) -> Floats:
    """Curves for `jobs[first:]`, each from a model that knew only what came before the job."""
    samples = collect(kind, jobs, site, keep_from=first)
    asked = np.flatnonzero((samples.job >= first) & (samples.waited == 0))
    curves = np.empty((len(asked), len(HORIZONS)))
    for model, rows in models_in_turn(kind, samples, asked, jobs[first].submit, retrain_every):
        curves[samples.job[rows] - first] = model.predict(samples.features[rows])
        progress(len(rows))
    return curves


def models_in_turn(
    kind: type[WaitModel], samples: Samples, asked: Indexes, began: int, retrain_every: int
) -> Iterator[tuple[WaitModel, Indexes]]:
    """Each model that would have served from `began` on, with the rows of `asked` that it got."""
    elapsed = samples.seen[asked] - began
    trained = elapsed - elapsed % retrain_every
    updated = elapsed - (elapsed - trained) % RECALIBRATION_PERIOD
    model, trainings = None, np.unique(trained)
    candidates = _on_all_cores(
        delayed(lambda time: candidate(kind, samples.as_of(time)))(began + training)
        for training in trainings
    )
    for training, new in zip(trainings, candidates, strict=True):
        model = promote(new, model, samples.as_of(began + training)).model
        for update in np.unique(updated[trained == training]):
            if update > training:
                model = recalibrated(model, samples.as_of(began + update))
            yield model, asked[updated == update]


def predict_shuffled(
    kind: type[WaitModel], jobs: Sequence[Job], site: Site, progress: Progress
) -> Floats:
    """Curves for all jobs as in Jancauskas et al.: each random tenth from a model of the rest.

    This flatters, since a model has seen the jobs just before and after the one it is asked about.
    """
    samples = collect(kind, jobs, site, keep_from=0)
    fold = (np.random.default_rng(0).permutation(len(jobs)) % FOLDS)[samples.job]
    curves = np.empty((len(jobs), len(HORIZONS)))
    models = _on_all_cores(
        delayed(lambda rows: kind.fit(samples.select(rows).as_of(end_of(jobs))))(fold != number)
        for number in range(FOLDS)
    )
    for number, model in enumerate(models):
        held_out = samples.select((fold == number) & (samples.waited == 0))
        curves[held_out.job] = model.predict(held_out.features)
        progress(len(held_out))
    return curves


def _on_all_cores(fits: Iterable[object]) -> Iterator[WaitModel]:
    """In order. Each fit has one thread, so no model depends on how many cores there are."""
    threads = Parallel(min(cpu_count(), _MOST_THREADS), "threading", return_as="generator")
    models: Iterator[WaitModel] = threads(fits)
    return models
