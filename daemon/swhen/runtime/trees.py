"""Fitting trees with XGBoost, within what the fixed-point engine holds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xgboost

from swhen.forest import FixedForest
from swhen.runtime.bound import RISK, needs
from swhen.runtime.estimates import sums
from swhen.runtime.features import NAMES
from swhen.runtime.log_scale import STEPS_PER_DOUBLING
from swhen.runtime.model import forest_of, with_partition
from swhen.runtime.samples import Floats, RunTimeSamples

CORE_TREES = FixedForest.MAX_TREES // 2
RECENT_TREES = 16
"""More of them cost time every day, and the features already follow each user's latest runs."""
_BOUND_TREES = 40

_Loss = Callable[[Floats, xgboost.DMatrix], tuple[Floats, Floats]]
_TWINS_PENDING = NAMES.index("same_request.pending")
_MOST_JOBS = 40_000
_MOST_RECENT_JOBS = 8000
_ROWS_FOR_BINS = 1500
_LARGEST_MULTIPLE = 1000
"""Keeps every leaf far inside Q16.16, whatever a job with a tiny reference went on to do."""

_SHAPE: dict[str, Any] = {
    "tree_method": "hist",
    "grow_policy": "lossguide",
    "max_leaves": FixedForest.MAX_NODES // 2,
    "max_depth": 8,
    "max_bin": 64,
    "colsample_bynode": 0.2,
    "nthread": 1,
}
_CORE = {"eta": 0.2, "min_child_weight": 500, "lambda": 2000, "base_score": 1}
_RECENT = _CORE | {"eta": 0.1, "base_score": 0}
_SMOOTHING = 0.05
"""Errors below this multiple of the reference count as squares, which makes the loss smooth."""
_BOUND = {
    "objective": "reg:quantileerror",
    "quantile_alpha": 1 - RISK,
    "eta": 0.15,
    "min_child_weight": 100,
}


def fit_core(samples: RunTimeSamples, partitions: tuple[str, ...], trees: int = CORE_TREES) -> str:
    """Trees whose sum is the median run time as a multiple of the reference."""
    samples, weight = _weightiest(samples, _MOST_JOBS)
    matrix = _matrix(samples, partitions, multiples(samples))
    return _fit(_CORE, trees, matrix, _absolute_error(samples, weight, 0))


def fit_recent(core: str, samples: RunTimeSamples, partitions: tuple[str, ...]) -> str:
    """Trees for what the core gets wrong. They always start from the core alone."""
    samples, weight = _weightiest(samples, _MOST_RECENT_JOBS)
    matrix = _matrix(samples, partitions, multiples(samples))
    loss = _absolute_error(samples, weight, sums(forest_of(core), partitions, samples))
    return _fit(_RECENT, RECENT_TREES, matrix, loss)


def fit_bound(samples: RunTimeSamples, partitions: tuple[str, ...]) -> str:
    """Trees whose sum is a high quantile of the time needed, in doublings of the reference."""
    samples = samples.thinned(_MOST_JOBS)
    return _fit(_BOUND, _BOUND_TREES, _matrix(samples, partitions, needs(samples)), None)


def multiples(samples: RunTimeSamples) -> Floats:
    """What the trees learn: each run time over its reference."""
    return np.minimum(samples.run_time / samples.reference, _LARGEST_MULTIPLE)


def weights(samples: RunTimeSamples) -> Floats:
    """Long jobs count for more, and the jobs of a burst, which all tell one story, for less.

    Weighing by the reference itself would minimise the error in seconds on these very jobs, but a
    few long ones would then decide everything, and later jobs would be served worse.
    """
    alike = 2 ** (samples.features[:, _TWINS_PENDING] / STEPS_PER_DOUBLING)
    raw: Floats = np.sqrt(samples.reference / alike)
    return raw / float(raw.mean())


def _weightiest(samples: RunTimeSamples, most: int) -> tuple[RunTimeSamples, Floats]:
    """At most so many jobs, each taken with odds by its weight, and weights that make up for it."""
    weight = weights(samples)
    if len(samples) <= most:
        return samples, weight
    odds = weight
    for _ in range(6):
        odds = np.minimum(1, odds * most / odds.sum())
    taken = np.diff(odds.cumsum().astype(int), prepend=0) > 0
    weight = (weight / odds)[taken]
    return samples[taken], weight / weight.mean()


def _absolute_error(samples: RunTimeSamples, weight: Floats, margin: Floats | float) -> _Loss:
    """Its gradient and curvature, for trees that add to `margin`.

    The error is that of the answer as served, cut at the limit. So a job that runs into its limit
    does not draw the sum back from above it.
    """
    limit = samples.limit / samples.reference
    truth = np.minimum(multiples(samples), limit)

    def loss(predicted: Floats, _: xgboost.DMatrix) -> tuple[Floats, Floats]:
        error = (margin + predicted).clip(0, limit) - truth
        curvature = weight / np.sqrt(error**2 + _SMOOTHING**2)
        return error * curvature, curvature

    return loss


def _matrix(
    samples: RunTimeSamples, partitions: tuple[str, ...], labels: Floats
) -> xgboost.DMatrix:
    """Finding the bins costs more than the recent trees do, so a few rows decide them."""
    rows = with_partition(samples.features, samples.partition, partitions).astype(np.float32)
    _, of_each_partition = np.unique(rows[:, -1], return_index=True)
    few = np.vstack([rows[:: 1 + len(rows) // _ROWS_FOR_BINS], rows[of_each_partition]])
    matrix = partial(xgboost.QuantileDMatrix, max_bin=_SHAPE["max_bin"], nthread=1)
    return matrix(rows, labels, ref=matrix(few))


def _fit(
    parameters: dict[str, Any], trees: int, matrix: xgboost.DMatrix, loss: _Loss | None
) -> str:
    return xgboost.train(_SHAPE | parameters, matrix, trees, obj=loss).save_raw("json").decode()
