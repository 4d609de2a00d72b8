"""Turn a base score, which XGBoost stores on the scale of the labels, into a margin."""

import numpy as np

_LOGIT = {"binary:logistic", "reg:logistic"}
_LOG = {"count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox"}
_IDENTITY = {
    "binary:hinge",
    "binary:logitraw",
    "rank:map",
    "rank:ndcg",
    "rank:pairwise",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:quantileerror",
    "reg:squarederror",
    "reg:squaredlogerror",
}


def base_margin(objective: str, base_score: float) -> np.float32:
    """Apply the objective's link function, in float32 as XGBoost does."""
    score = np.float32(base_score)
    if objective in _LOGIT:
        margin = -np.log(1 / score - 1)
    elif objective in _LOG:
        margin = np.log(score)
    elif objective in _IDENTITY:
        margin = score
    else:
        raise ValueError(f"objective must be one with a known link function, not {objective}")
    if not np.isfinite(margin):
        raise ValueError(f"base score must be in the range of {objective}, not {base_score}")
    return np.float32(margin)
