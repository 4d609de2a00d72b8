"""The forecast that takes no skill: the share of all earlier jobs that started in time."""

from collections.abc import Sequence

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job
from swhen.wait.samples import Floats


def predict_base_rate(jobs: Sequence[Job], first: int) -> Floats:
    """Curves for `jobs[first:]`. An earlier job counts once the whole horizon has passed for it."""
    queued, start, end = np.array([(job.queued_at, job.start, job.end) for job in jobs], float).T
    asked = np.array([job.queued_at or job.submit for job in jobs[first:]])
    curves = np.zeros((len(asked), len(HORIZONS)))
    for column, horizon in enumerate(HORIZONS):
        deadline = queued + horizon
        in_time = start < deadline
        cancelled = ~in_time & (end < deadline)  # It might have started in time, or not.
        settled = np.sort(deadline[~cancelled]).searchsorted(asked, "right")
        started = np.sort(deadline[in_time]).searchsorted(asked, "right")
        curves[:, column] = started / settled.clip(1)
    return np.maximum.accumulate(curves, axis=1)
