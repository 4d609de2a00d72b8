"""Growing trees for each trial's log odds, as XGBoost's JSON. Only training imports this."""

import numpy as np
import xgboost
from numpy.typing import NDArray

from swhen.wait.boosted.hazards import Trials
from swhen.wait.boosted.inputs import INPUTS, inputs_of
from swhen.wait.samples import Floats, Mask

_BINS = 32
_COMMON = {"objective": "binary:logistic", "base_score": 0.5, "max_bin": _BINS, "nthread": 1}

_FIT_INPUTS = (
    *("limits_fit/horizon", "guesses_fit/horizon"),
    *("scarce_fits", "lacks_processors", "horizon"),
)
_FIT_TREES = 8
_FIT = {
    "learning_rate": 0.6,
    "max_depth": 3,
    "colsample_bytree": (len(_FIT_INPUTS) + 0.5) / len(INPUTS),
}

_DETAIL_TREES = 150
_DETAIL = {
    "learning_rate": 0.1,
    "max_depth": 8,
    "colsample_bytree": 1,
    "colsample_bynode": 0.25,
    "subsample": 0.6,
}

_PRIOR_TREES = 200
_PRIOR = _DETAIL | {"subsample": 0.5, "reg_lambda": 500, "min_child_weight": 60, "max_bin": 64}

_RECENT_TREES = 10
_RECENT = {
    "learning_rate": 0.1,
    "max_depth": 5,
    "colsample_bynode": 0.25,
    "reg_lambda": 100,
    "min_child_weight": 3,
}
_CORRECTION_TREES = 60
_CORRECTION = _RECENT | {"max_depth": 4, "reg_lambda": 20, "min_child_weight": 1}
"""A tree's leaf is at most about its errors over `reg_lambda`, so few jobs move the odds little."""


def grow_core(features: Floats, trials: Trials) -> bytes:
    """The first few trees see only whether and when a job fits. They take all the credit that
    this deserves, so it carries over to a kind of jam that the history has never had."""
    matrix = _matrix(features, trials._replace(weight=trials.weight / trials.weight.mean()))
    matrix.set_info(feature_weights=np.isin(INPUTS, _FIT_INPUTS))
    booster = xgboost.train(_COMMON | _FIT, matrix, _FIT_TREES)

    matrix.set_info(feature_weights=np.ones(len(INPUTS)))
    # The restraint that suits a long history would let a short one teach nothing.
    restraint = 5 + len(trials.row) / 1500
    parameters = _COMMON | _DETAIL | {"reg_lambda": restraint, "min_child_weight": restraint / 8}
    booster = xgboost.train(parameters, matrix, _DETAIL_TREES, xgb_model=booster)
    return bytes(booster.save_raw("json"))


def grow_prior(inputs: NDArray[np.float32], started: Mask, weight: Floats) -> bytes:
    matrix = xgboost.QuantileDMatrix(inputs, started, weight=weight, max_bin=64, nthread=1)
    return bytes(xgboost.train(_COMMON | _PRIOR, matrix, _PRIOR_TREES).save_raw("json"))


def grow_recent(features: Floats, trials: Trials, core_margins: Floats) -> bytes:
    """A cautious correction, to be added to the core's margins."""
    matrix = _matrix(features, trials)
    matrix.set_base_margin(core_margins)
    return bytes(xgboost.train(_COMMON | _RECENT, matrix, _RECENT_TREES).save_raw("json"))


def grow_correction(
    inputs: NDArray[np.float32], trials: Trials, margins: NDArray[np.float32]
) -> bytes:
    """To be added to the roll-outs' log odds, which are `margins`."""
    matrix = xgboost.QuantileDMatrix(
        inputs, trials.started, weight=trials.weight, max_bin=_BINS, nthread=1
    )
    matrix.set_base_margin(margins)
    return bytes(xgboost.train(_COMMON | _CORRECTION, matrix, _CORRECTION_TREES).save_raw("json"))


def _matrix(features: Floats, trials: Trials) -> xgboost.QuantileDMatrix:
    inputs = inputs_of(features, trials.row, trials.interval)
    return xgboost.QuantileDMatrix(
        inputs, trials.started, weight=trials.weight, max_bin=_BINS, nthread=1
    )
