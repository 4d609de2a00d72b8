"""From the trees' sums to times, for many jobs at once. The predictor does the same for one."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
_WORTH_IF_ONLY_ALIKE = 0.25
"""The same where only the program has run before, and not the very request."""
_ENOUGH_RUNS, _ABOVE_THE_LONGEST = 5, 1.2
_RUNS_AT, _LONGEST_AT = (
    np.array([NAMES.index(f"{group}.{name}") for group in ("same_request", "same_program")])
    for name in ("runs", "longest")
)
_FULL_AT = NAMES.index("same_limit.percent_full")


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
    return next(upper_bounds_by_margin(model, samples, [model.margin]))


def upper_bounds_by_margin(
    model: RunTimeModel, samples: RunTimeSamples, margins: Iterable[float]
) -> Iterator[Floats]:
    doublings = sums(model.bound_forest, model.partitions, samples)
    least = HEADROOM * medians(model, samples)
    for margin in margins:
        seconds = np.maximum(2 ** (doublings + margin) * samples.reference, least)
        yield safe_limits(seconds, samples.features, samples.reference, samples.limit)


def safe_limits(
    seconds: Floats | float, features: NDArray[Any], reference: Floats | int, limit: Floats | float
) -> Floats:
    """A limit is shortened only where enough like runs have all been shorter, and the user has not
    lately needed all of it. For one row of features or many; a limit is infinite for none."""
    is_repeated, is_alike = features.T[_RUNS_AT] >= _ENOUGH_RUNS
    longest = reference * 2 ** (
        np.where(is_repeated, *features.T[_LONGEST_AT]) / STEPS_PER_DOUBLING
    )
    bounds = np.ceil(np.maximum(seconds, _ABOVE_THE_LONGEST * longest) / MINUTE) * MINUTE
    worth = np.where(is_repeated, WORTH_SUGGESTING, _WORTH_IF_ONLY_ALIKE * is_alike)
    has_needed_all = features.T[_FULL_AT] > 0 if len(features.T) > _FULL_AT else False
    return np.where((bounds / limit > worth) | has_needed_all, limit, bounds)


def mean_error(predicted: Floats, samples: RunTimeSamples) -> float:
    return float(np.abs(predicted - samples.run_time).mean())
