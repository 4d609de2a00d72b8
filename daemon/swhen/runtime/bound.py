"""Keeping the upper bound honest: the margin that would have made it hold on recent jobs."""

import numpy as np

from swhen.runtime.estimates import sums, upper_bounds_by_margin
from swhen.runtime.model import RunTimeModel
from swhen.runtime.samples import Floats, RunTimeSamples

RISK = 0.04
"""The share of jobs that may outrun their bound. Below the 5% promised, as tomorrow differs."""
_RISK_WHEN_SHORTENED = 0.03
_STEPS = np.linspace(0, 2, 17)
"""In doublings. Beyond them, what still outruns its bound is mostly what runs into its limit."""


def needs(samples: RunTimeSamples) -> Floats:
    """The time that each job needed, in doublings of its reference.

    One that timed out needed more than it had, by how much nobody knows. A high quantile asks only
    which side of it a job falls, so twice the run time stands for any longer need.
    """
    seconds = np.where(samples.timed_out, 2, 1) * samples.run_time.clip(1)
    doublings: Floats = np.log2(seconds / samples.reference)
    return doublings


def choose_margin(model: RunTimeModel, unseen: RunTimeSamples) -> float:
    """The fewest doublings, 0 or more, with which at most RISK of these jobs outrun the bound.

    An interrupted job counts if it had outrun the bound already, and otherwise says nothing.
    """
    longest = np.minimum(unseen.run_time.clip(1), unseen.limit)
    excess = np.log2(longest / unseen.reference) - sums(
        model.bound_forest, model.partitions, unseen
    )
    excess = excess[~unseen.interrupted | (excess > 0)]
    return max(0.0, float(np.quantile(excess, 1 - RISK, method="higher"))) if len(excess) else 0.0


def widen_margin(model: RunTimeModel, lately: RunTimeSamples) -> float:
    """The model's margin, or more, so that the very jobs whose limits it shortens are safe.

    The others cannot outrun their bounds, and so flatter a risk that is taken over all jobs.
    """
    lately, margins = lately.whole_runs(), (model.margin + _STEPS).tolist()
    for margin, bounds in zip(margins, upper_bounds_by_margin(model, lately, margins), strict=True):
        outrun = ((lately.run_time > bounds) | lately.timed_out)[bounds < lately.limit]
        if outrun.sum() <= _RISK_WHEN_SHORTENED * len(outrun):
            return float(margin)
    return float(margins[-1])
