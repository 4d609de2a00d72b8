"""From the trees' sums to times, for many jobs at once. The predictor does the same for one."""

from typing import TypeVar

import numpy as np

from swhen.forest import FixedForest
from swhen.jobs.units import MINUTE
from swhen.runtime.features import NAMES
from swhen.runtime.log_scale import STEPS_PER_DOUBLING
from swhen.runtime.model import RunTimeModel, UserLimit, with_partition
from swhen.runtime.samples import Floats, RunTimeSamples

HEADROOM = 1.1
"""An upper bound is at least this multiple of the median, unless the limit is lower."""
WORTH_SUGGESTING = 0.9
"""A bound above this share of the limit saves too little for its risk, and becomes the limit."""
ENOUGH_RUNS = 5
"""With fewer runs of the same request, nothing shows that a shorter limit is safe."""
RUNS_AT, LONGEST_AT = NAMES.index("same_request.runs"), NAMES.index("same_request.longest")
_ABOVE_THE_LONGEST = 1.2
_Seconds = TypeVar("_Seconds", float, Floats)


def least_bound(longest: _Seconds, reference: _Seconds) -> _Seconds:
    """From the feature that tells the longest of those runs."""
    least: _Seconds = _ABOVE_THE_LONGEST * reference * 2.0 ** (longest / STEPS_PER_DOUBLING)
    return least


def sums(forest: FixedForest, partitions: tuple[str, ...], samples: RunTimeSamples) -> Floats:
    rows = with_partition(samples.features, samples.partition, partitions)
    return forest.predict(rows) / FixedForest.ONE


def from_multiples(multiples: Floats, samples: RunTimeSamples) -> Floats:
    return np.rint(multiples * samples.reference).clip(1, samples.limit)


def from_trees(model: RunTimeModel, samples: RunTimeSamples) -> Floats:
    return from_multiples(sums(model.forest, model.partitions, samples), samples)


def user_limits(samples: RunTimeSamples) -> list[UserLimit]:
    limits = np.nan_to_num(samples.limit, posinf=0).astype(int).tolist()
    return list(zip(samples.user, limits, strict=True))


def medians(model: RunTimeModel, samples: RunTimeSamples) -> Floats:
    by_rule = np.array([key in model.last_two_habits for key in user_limits(samples)], bool)
    by_rule &= ~np.isnan(samples.last_two)
    return np.where(by_rule, samples.last_two.clip(1), from_trees(model, samples))


def upper_bounds(model: RunTimeModel, samples: RunTimeSamples) -> Floats:
    """In whole minutes, as Slurm takes limits, and never above the job's own limit."""
    doublings = sums(model.bound_forest, model.partitions, samples) + model.margin
    seconds = np.maximum(2**doublings * samples.reference, HEADROOM * medians(model, samples))
    least = least_bound(samples.features[:, LONGEST_AT].astype(float), samples.reference)
    bounds = np.ceil(np.maximum(seconds, least) / MINUTE) * MINUTE
    is_unsafe = (samples.features[:, RUNS_AT] < ENOUGH_RUNS) & (samples.limit < np.inf)
    return np.where(is_unsafe | (bounds > WORTH_SUGGESTING * samples.limit), samples.limit, bounds)


def mean_error(predicted: Floats, samples: RunTimeSamples) -> float:
    return float(np.abs(predicted - samples.run_time).mean())
