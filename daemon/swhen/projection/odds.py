"""From a job's starts in the roll-outs to a curve.

The roll-outs vary only run times. The curve allows also for the scheduler's own delay, for later
jobs that go first, and for choices in which the model and Slurm part ways.
"""

import math
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from swhen.jobs.curve import HORIZONS, LEVELS, WaitCurve
from swhen.projection.futures import Floats

_HORIZONS = np.array(HORIZONS, float)
_POINTS = 60


def _quantiles(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _shuffled(values: Floats, stride: int) -> Floats:
    return values[np.arange(_POINTS) * stride % _POINTS]


_ERRORS = np.exp(
    np.sort(
        [
            NormalDist(0, spread).inv_cdf(level)
            for count, spread in ((36, 0.04), (18, 0.35), (6, 1.2))
            for level in _quantiles(count)
        ]
    )
)
"""Factors on a wait. The model is mostly exact, and now and then far out."""
_MOST_SET_BACK, _TAIL = 0.4, 0.6
"""Where later jobs keep coming, this share of waits has a Pareto tail with this exponent. One of
them takes part of a node that the job needs, by priority or by backfill, and runs for a while."""
_BEYOND = 1 - _quantiles(_POINTS)
_BURSTS = _shuffled(-np.log1p(-_quantiles(_POINTS)), 23)
"""How much goes ahead of a job, as a multiple of what is usual."""
_DELAYS = _shuffled(0.5 + 3 * _quantiles(_POINTS), 37)
_ANY_WAIT = np.linspace(0.1, 1, len(HORIZONS))
"""The odds at each horizon, where there is no history to give them."""


class Odds(NamedTuple):
    """The odds of a start by each of many times, among which are the horizons."""

    times: Floats
    odds: Floats

    @classmethod
    def of(cls, waits: Floats, floor: float, overtaking: float, arrivals: float = 0) -> Self:
        """A wait is infinite where the job never starts. None can be below `floor`. So many
        `arrivals` are expected meanwhile, which lengthen the tail and leave the median."""
        queued = (waits[waits < np.inf] - floor).clip(0)
        set_back = -_MOST_SET_BACK * math.expm1(-arrivals)
        errors = np.maximum(_ERRORS, (set_back / _BEYOND) ** _TAIL * (set_back > _BEYOND))
        factors = errors * (1 + _BURSTS * overtaking / (1 - overtaking))
        points = np.sort(floor + queued[:, None] * factors + _DELAYS, axis=None)
        some = points[len(queued) - 1 :: len(queued)]
        times = np.unique(np.concatenate([[floor], some, _HORIZONS, floor + _HORIZONS]))
        reached = np.arange(len(points) + 1) / (len(waits) * _POINTS)
        return cls(times, np.interp(times, np.concatenate([[floor], points]), reached))

    @property
    def at_horizons(self) -> Floats:
        return self.odds[self.times.searchsorted(_HORIZONS)]

    def doubted(self, history: Floats | None, share: float, floor: float) -> Self:
        """In this share of cases it must also wait as long as the history's odds say."""
        odds = _ANY_WAIT if history is None else history
        by_history = np.interp(self.times - floor, [0, *HORIZONS], [0, *odds])
        return self._replace(odds=self.odds * (1 - share + share * by_history))

    def corrected(self, at_horizons: Floats) -> Self:
        """With these odds at the horizons. Between them it keeps its shape, where it has one."""
        ends, old, new = (
            np.concatenate([[0], each]) for each in (_HORIZONS, self.at_horizons, at_horizons)
        )
        after = ends.searchsorted(self.times).clip(1, len(HORIZONS))
        by_time = (self.times - ends[after - 1]) / np.diff(ends)[after - 1]
        rise = np.diff(old)[after - 1]
        progress = np.where(rise > 0.01, (self.odds - old[after - 1]) / rise.clip(0.01), by_time)
        odds = new[after - 1] + progress.clip(0, 1) * np.diff(new)[after - 1]
        return self._replace(
            odds=np.where(self.times > ends[-1], np.maximum(odds, self.odds), odds)
        )

    def curve(self) -> WaitCurve:
        odds = np.maximum.accumulate(self.odds.clip(0, 1))
        levels = [level for level in LEVELS if level < odds[-1]]
        quantiles = np.interp(levels, odds, self.times)
        at_horizons = odds[self.times.searchsorted(_HORIZONS)]
        return WaitCurve(tuple(at_horizons.tolist()), tuple(quantiles.tolist()))
