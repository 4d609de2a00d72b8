"""Noticing that the workload has changed abruptly.

Recent trees go on correcting for a workload that has gone until it leaves their window.
BoostedSOSA calls this inertia, and names it as the weakness of ADD.
"""

import numpy as np

from swhen.runtime.estimates import from_multiples, from_trees, mean_error, sums
from swhen.runtime.model import RunTimeModel, forest_of
from swhen.runtime.samples import RunTimeSamples

_FEWEST_JOBS = 100
_FEWEST_USERS = 5
_BIAS = 1.5
_HARM = 1.25


def has_shifted(model: RunTimeModel, unseen: RunTimeSamples) -> bool:
    """Whether most users' jobs run far longer or shorter than said, or the recent trees do harm."""
    if len(unseen) < _FEWEST_JOBS:
        return False
    predicted = from_trees(model, unseen)
    core = sums(forest_of(model.core.trees), model.partitions, unseen)
    if mean_error(predicted, unseen) > _HARM * mean_error(from_multiples(core, unseen), unseen):
        return True

    # Each user has one vote, so that a single large array is not taken for a new workload.
    _, whose, jobs = np.unique(unseen.user, return_inverse=True, return_counts=True)
    ratios = unseen.run_time / predicted
    shares = (
        np.average(far, weights=1 / jobs[whose]) for far in (ratios > _BIAS, ratios < 1 / _BIAS)
    )
    return len(jobs) >= _FEWEST_USERS and bool(max(shares) > 0.5)
