"""Growing trees for each trial's log odds, as XGBoost's JSON. Only training imports this."""

import numpy as np
import xgboost
from numpy.typing import NDArray

from swhen.wait.boosted.hazards import Trials
from swhen.wait.boosted.inputs import INPUTS, inputs_of
from swhen.wait.boosted.stored_trees import Trees
from swhen.wait.samples import Floats, Mask

_BINS, _ROWS_FOR_BINS = 32, 12_000
_COMMON = {"objective": "binary:logistic", "base_score": 0.5, "max_bin": _BINS, "nthread": 1}

_FIT_INPUTS = (
    *("limits_fit/horizon", "guesses_fit/horizon"),
    *("scarce_fits", "lacks_processors", "horizon"),
)
_FIT_TREES = 8
_FIT = {"learning_rate": 0.6, "max_depth": 3}

_DETAIL = {
    "learning_rate": 0.1,
    "max_depth": 8,
    "colsample_bytree": 1,
    "colsample_bynode": 0.25,
    "subsample": 0.8,
}

_ALONE, _ON_PRIOR = (150, 0.1, 5), (85, 0.08, 25)
"""How many such trees a core has, their learning rate, and their least `reg_lambda`."""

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


def grow_core(
    features: Floats, trials: Trials, prior_margins: NDArray[np.float32] | None = None
) -> Trees:
    """To be added to the prior's margins, if there are any.

    The first few trees see only whether and when a job fits. They take all the credit that this
    deserves, so it carries over to a kind of jam that the history has never had.
    """
    matrix, names = _matrix(features, trials._replace(weight=trials.weight / trials.weight.mean()))
    count, rate, least_restraint = _ALONE if prior_margins is None else _ON_PRIOR
    if prior_margins is not None:
        matrix.set_base_margin(prior_margins)
    tells_fit = np.isin(names, _FIT_INPUTS)
    matrix.set_info(feature_weights=tells_fit)
    only_those = {"colsample_bytree": min(1, (len(_FIT_INPUTS) + 0.5) / len(names))}
    booster = xgboost.train(_COMMON | _FIT | only_those, matrix, _FIT_TREES)

    matrix.set_info(feature_weights=np.ones(len(names)))
    # The restraint that suits a long history would let a short one teach nothing.
    restraint = least_restraint + len(trials.row) / 1500
    own = {"learning_rate": rate, "reg_lambda": restraint, "min_child_weight": restraint / 8}
    parameters = _COMMON | _DETAIL | own | _inputs_for_a_node(names)
    return _saved(xgboost.train(parameters, matrix, count, xgb_model=booster), names)


def grow_prior(inputs: NDArray[np.float32], started: Mask, weight: Floats) -> bytes:
    matrix = xgboost.QuantileDMatrix(inputs, started, weight=weight, max_bin=64, nthread=1)
    return bytes(xgboost.train(_COMMON | _PRIOR, matrix, _PRIOR_TREES).save_raw("json"))


def grow_recent(features: Floats, trials: Trials, core_margins: Floats) -> Trees:
    """A cautious correction, to be added to the core's margins."""
    matrix, names = _matrix(features, trials)
    matrix.set_base_margin(core_margins)
    parameters = _COMMON | _RECENT | _inputs_for_a_node(names)
    return _saved(xgboost.train(parameters, matrix, _RECENT_TREES), names)


def grow_correction(
    inputs: NDArray[np.float32], trials: Trials, margins: NDArray[np.float32]
) -> bytes:
    """To be added to the roll-outs' log odds, which are `margins`."""
    matrix = xgboost.QuantileDMatrix(
        inputs, trials.started, weight=trials.weight, max_bin=_BINS, nthread=1
    )
    matrix.set_base_margin(margins)
    return bytes(xgboost.train(_COMMON | _CORRECTION, matrix, _CORRECTION_TREES).save_raw("json"))


def _matrix(features: Floats, trials: Trials) -> tuple[xgboost.QuantileDMatrix, tuple[str, ...]]:
    """Training costs by the input, so those that never vary or that repeat another are left out:
    at a site with no GPUs or one partition, a quarter of them."""
    inputs = inputs_of(features, trials.row, trials.interval)
    varies = np.flatnonzero((inputs != inputs[0]).any(axis=0))
    checksums = np.einsum("i,ij->j", np.sqrt(np.arange(1, len(inputs) + 1)), inputs)
    distinct = varies[np.unique(checksums[varies], return_index=True)[1]]
    kept = np.union1d(distinct, [*map(INPUTS.index, _FIT_INPUTS)])
    inputs = inputs.take(kept, axis=1)
    some = inputs[:: 1 + len(inputs) // _ROWS_FOR_BINS]
    bins = xgboost.QuantileDMatrix(some, max_bin=_BINS, nthread=1)
    matrix = xgboost.QuantileDMatrix(
        inputs, trials.started, weight=trials.weight, max_bin=_BINS, nthread=1, ref=bins
    )
    return matrix, tuple(INPUTS[at] for at in kept)


def _inputs_for_a_node(names: tuple[str, ...]) -> dict[str, float]:
    """A random quarter of them, unless that would be very few."""
    return {"colsample_bynode": min(1, max(0.25, 16 / len(names)))}


def _saved(booster: xgboost.Booster, names: tuple[str, ...]) -> Trees:
    return Trees(bytes(booster.save_raw("json")), names)
