"""The forecast that takes no skill: the share of all earlier jobs that started in time."""

from collections.abc import Sequence

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job
from swhen.wait.samples import Floats, Samples


def predict_base_rate(jobs: Sequence[Job], first: int) -> Floats:
    """Curves for `jobs[first:]`. An earlier job counts once the whole horizon has passed for it."""
    samples = Samples.of(jobs, np.empty((len(jobs), 0)))
    asked = np.array([job.queued_at or job.submit for job in jobs[first:]])
    curves = np.zeros((len(asked), len(HORIZONS)))
    for column, horizon in enumerate(HORIZONS):
        counts, in_time = samples.outcomes(horizon)
        settled = np.sort(samples.queued[counts] + horizon).searchsorted(asked, "right")
        started = np.sort(samples.queued[counts & in_time] + horizon).searchsorted(asked, "right")
        curves[:, column] = started / settled.clip(1)
    return np.maximum.accumulate(curves, axis=1)
