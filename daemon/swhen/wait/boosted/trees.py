"""Growing the trees. Only training imports this, and with it XGBoost.

The first few trees see only whether and when a job fits. They take all the credit that this
deserves, so it carries over to a kind of jam that the history has never had.
"""

from typing import Any

import numpy as np
import xgboost

from swhen.wait.boosted.hazards import trials_of
from swhen.wait.boosted.inputs import INPUTS, inputs_of
from swhen.wait.samples import Samples

_MAX_SAMPLES = 25_000
_BINS = 32
_COMMON = {"objective": "binary:logistic", "base_score": 0.5, "max_bin": _BINS, "nthread": 1}

_FIT_INPUTS = (
    "limits_fit/horizon",
    "guesses_fit/horizon",
    "scarce_fits",
    "lacks_processors",
    "horizon",
)
_FIT_TREES = 8
_FIT = {
    "learning_rate": 0.6,
    "max_depth": 3,
    "colsample_bytree": (len(_FIT_INPUTS) + 0.5) / len(INPUTS),
}

_OTHER_TREES = 150
_OTHER = {
    "learning_rate": 0.1,
    "max_depth": 8,
    "colsample_bytree": 1,
    "colsample_bynode": 0.25,
    "subsample": 0.6,
}
_TRIALS_PER_LAMBDA = 1500


def grow_trees(samples: Samples) -> bytes:
    """A model of each trial's log odds, in XGBoost's JSON."""
    trials = trials_of(samples, _MAX_SAMPLES)
    matrix = xgboost.QuantileDMatrix(
        inputs_of(samples.features, trials.row, trials.interval),
        trials.started,
        weight=trials.weight / np.mean(trials.weight),
        max_bin=_BINS,
        nthread=1,
    )
    matrix.set_info(feature_weights=np.isin(INPUTS, _FIT_INPUTS))
    booster = xgboost.train(_COMMON | _FIT, matrix, _FIT_TREES)
    matrix.set_info(feature_weights=np.ones(len(INPUTS)))
    parameters = _COMMON | _OTHER | _restraint(len(trials.row))
    booster = xgboost.train(parameters, matrix, _OTHER_TREES, xgb_model=booster)
    return bytes(booster.save_raw("json"))


def _restraint(trials: int) -> dict[str, Any]:
    """What suits a long history would let a short one teach nothing."""
    strength = 5 + trials / _TRIALS_PER_LAMBDA
    return {"reg_lambda": strength, "min_child_weight": strength / 8}
