"""What the run-time model would have said about each job of a log."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from swhen.jobs.job import Job
from swhen.runtime import estimates
from swhen.runtime.retraining import retrain
from swhen.runtime.samples import Floats, RunTimeSamples


class RunTimePredictions(NamedTuple):
    """Predicted run times and their bounds. NaN where there was no model, or nothing to go on."""

    medians: Floats
    upper_bounds: Floats


def predict_run_times(
    jobs: Sequence[Job], first: int, retrain_every: int, progress: Callable[[int], object]
) -> RunTimePredictions:
    """For `jobs[first:]`, as if the daemon had been started at the first one's submission."""
    samples = RunTimeSamples.of(jobs)
    ended = samples.by_end()
    began = jobs[first].submit
    asked = np.array([job.queued_at or job.submit for job in jobs[first:]])
    period = (asked - began) // retrain_every
    medians, upper_bounds = np.full((2, len(asked)), np.nan)
    model = None
    for number in np.unique(period):
        model = retrain(model, ended.ended(before=began + number * retrain_every)).model
        rows = np.flatnonzero(period == number)
        if model:
            due = samples[first + rows]
            medians[rows] = estimates.medians(model, due)
            upper_bounds[rows] = estimates.upper_bounds(model, due)
        progress(len(rows))
    return RunTimePredictions(medians, upper_bounds)
