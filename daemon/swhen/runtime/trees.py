"""Fitting trees with XGBoost, within what the fixed-point engine holds."""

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

CORE_TREES = RECENT_TREES = FixedForest.MAX_TREES // 2

_TWINS_PENDING = NAMES.index("same_request.pending")
_MOST_JOBS = 40_000
_MOST_RECENT_JOBS = 15_000
_LARGEST_MULTIPLE = 1000
"""Keeps every leaf far inside Q16.16, whatever a job with a tiny reference went on to do."""

_SHAPE: dict[str, Any] = {
    "tree_method": "hist",
    "grow_policy": "lossguide",
    "max_leaves": FixedForest.MAX_NODES // 2,
    "max_depth": 8,
    "max_bin": 64,
    "colsample_bynode": 0.4,
    "nthread": 1,
}
_CORE = {"objective": "reg:absoluteerror", "eta": 0.08, "min_child_weight": 40}
_RECENT = _CORE | {"eta": 0.02, "min_child_weight": 150, "base_score": 0}
_BOUND = {
    "objective": "reg:quantileerror",
    "quantile_alpha": 1 - RISK,
    "eta": 0.1,
    "min_child_weight": 100,
}


def fit_core(samples: RunTimeSamples, partitions: tuple[str, ...], trees: int = CORE_TREES) -> str:
    """Trees whose sum is the median run time as a multiple of the reference."""
    samples = samples.thinned(_MOST_JOBS)
    return _fit(_CORE, trees, samples, partitions, multiples(samples), weights(samples))


def fit_recent(core: str, samples: RunTimeSamples, partitions: tuple[str, ...]) -> str:
    """Trees for what the core gets wrong. They always start from the core alone."""
    samples = samples.thinned(_MOST_RECENT_JOBS)
    residuals = multiples(samples) - sums(forest_of(core), partitions, samples)
    return _fit(_RECENT, RECENT_TREES, samples, partitions, residuals, weights(samples))


def fit_bound(samples: RunTimeSamples, partitions: tuple[str, ...]) -> str:
    """Trees whose sum is a high quantile of the time needed, in doublings of the reference."""
    samples = samples.thinned(_MOST_JOBS)
    return _fit(_BOUND, CORE_TREES, samples, partitions, needs(samples), None)


def multiples(samples: RunTimeSamples) -> Floats:
    """What the trees learn: each run time over its reference."""
    return np.minimum(samples.run_time / samples.reference, _LARGEST_MULTIPLE)


def weights(samples: RunTimeSamples) -> Floats:
    """Long jobs count for more, and the jobs of a burst, which all tell one story, for less.

    Weighing by the reference itself would minimise the error in seconds on these very jobs, but a
    few long ones would then decide everything, and later jobs would be served worse.
    """
    alike = 2 ** (samples.features[:, _TWINS_PENDING] / STEPS_PER_DOUBLING)
    raw: Floats = samples.reference**0.7 / np.sqrt(alike)
    return raw / float(raw.mean())


def _fit(
    parameters: dict[str, Any],
    trees: int,
    samples: RunTimeSamples,
    partitions: tuple[str, ...],
    labels: Floats,
    weight: Floats | None,
) -> str:
    rows = with_partition(samples.features, samples.partition, partitions)
    matrix = xgboost.QuantileDMatrix(
        rows, labels, weight=weight, max_bin=_SHAPE["max_bin"], nthread=1
    )
    return xgboost.train(_SHAPE | parameters, matrix, trees).save_raw("json").decode()
