"""Longer tails for the curves of slow jobs, by as much as keeps their 90% bound true.

A job that stays in the queue lives through changes that the trees could not see coming, and those
move all of its hazards together. So its hazards share one unknown factor, which has mean 1 and a
gamma distribution. The variance is `spread` times the job's odds of being slow.
"""

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import MINUTE
from swhen.wait.bounds import waits_at
from swhen.wait.samples import Floats, Samples

FIRST_SPREAD = 0.2
_SLOW_AT = HORIZONS.index(64 * MINUTE)
_CERTAINTY = 0.9
_STEP, _FEW_JOBS = 0.2, 10
"""How far the spread moves for each unit of error in the bound; half as far with so few jobs."""


def lengthened(curves: Floats, spread: float) -> Floats:
    if not spread:
        return curves
    variance = np.maximum(spread * _odds_of_slow(curves), 1e-9)[:, None]
    with np.errstate(divide="ignore"):
        hazard_so_far = -np.log1p(-curves)
    odds = -np.expm1(-np.log1p(variance * hazard_so_far) / variance)
    rising: Floats = np.maximum.accumulate(odds, axis=-1)
    return rising


def next_spread(spread: float, curves: Floats, samples: Samples, since: float) -> float:
    """Wider if too many of the bounds that fell due after `since` were missed, else narrower.

    A bound counts only once it is due, even if its job has started: a miss is never known sooner.
    """
    due = samples.seen + waits_at(_CERTAINTY, curves, beyond=np.inf)
    counts = (since < due) & (due <= np.minimum(samples.abandoned, samples.now)) & (due < np.inf)
    weight = samples.weight * _odds_of_slow(curves) * counts
    excess = (samples.start >= due) - (1 - _CERTAINTY)
    return float(np.clip(spread + _STEP * (weight @ excess) / (weight.sum() + _FEW_JOBS), 0, 1))


def _odds_of_slow(curves: Floats) -> Floats:
    return 1 - curves[:, _SLOW_AT]
