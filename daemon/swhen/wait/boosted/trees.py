"""Growing the trees. Only training imports this, and with it XGBoost."""

import numpy as np
import xgboost

from swhen.wait.boosted.hazards import trials_of
from swhen.wait.boosted.inputs import inputs_of
from swhen.wait.samples import Samples

TREES = 150
_MAX_SAMPLES = 25_000
_BINS = 32
_PARAMETERS = {
    "objective": "binary:logistic",
    "base_score": 0.3,
    "learning_rate": 0.1,
    "max_depth": 8,
    "max_bin": _BINS,
    "min_child_weight": 10,
    "reg_lambda": 100,
    "colsample_bynode": 0.25,
    "subsample": 0.6,
    "nthread": 1,
}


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
    return bytes(xgboost.train(_PARAMETERS, matrix, TREES).save_raw("json"))
