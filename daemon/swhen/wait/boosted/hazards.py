"""A wait as a series of trials: in each interval between horizons, a job still waiting may start.

The odds of that are the interval's hazard. A curve made of hazards cannot fall, and a job teaches
each interval as soon as that one has passed, however long the rest of its wait turns out.
"""

from typing import NamedTuple

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.wait.samples import Floats, Indexes, Mask, Samples
from swhen.wait.sampling import draw, recency

_ENDS = np.array(HORIZONS)
_BEGINNINGS = np.array([0, *HORIZONS[:-1]])


class Trials(NamedTuple):
    row: Indexes
    """In the samples."""
    interval: Indexes
    started: Mask
    weight: Floats


def trials_of(samples: Samples, about: int, since: float = -np.inf) -> Trials:
    """The trials that ended after `since`, of as many samples as have `about` that many.

    A trial counts only once its whole interval has passed, even if the job has started: otherwise
    the latest would count only when they succeed. A job that leaves the queue is censored.
    """
    rows = np.flatnonzero(np.minimum(samples.start, samples.abandoned) > since - HORIZONS[-1])
    seen, start, abandoned = (
        times[rows, None] for times in (samples.seen, samples.start, samples.abandoned)
    )
    ends = seen + _ENDS
    counts = (since < ends) & (ends <= np.minimum(abandoned, samples.now))
    counts &= start >= seen + _BEGINNINGS

    tried = counts.sum(axis=1)
    weight = samples.weight[rows] * recency(samples.now - samples.seen[rows]) * (tried > 0)
    each = np.average(tried, weights=weight) if weight.any() else 1
    drawn, weight = draw(weight, samples.lot[rows], round(about / each))
    which, interval = counts[drawn].nonzero()
    started = (start < ends)[drawn[which], interval]
    return Trials(rows[drawn[which]], interval, started, weight[which])


def curves_of(log_odds: Floats) -> Floats:
    """From the log odds of each interval's hazard to the odds of starting by its end."""
    odds = -np.expm1(-np.logaddexp(0, log_odds).cumsum(axis=-1))
    curves: Floats = np.maximum.accumulate(odds, axis=-1)  # expm1 need not round monotonically.
    return curves
