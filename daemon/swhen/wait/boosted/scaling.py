"""Platt's scaling of the trees' log odds, updated as outcomes arrive."""

from typing import NamedTuple

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.wait.boosted.hazards import Trials
from swhen.wait.samples import Floats, Indexes

_INTERVALS = np.arange(len(HORIZONS))
_KNOTS = (0, 1, 5, 9, 14)
_TENTS = np.column_stack([np.interp(_INTERVALS, _KNOTS, peak) for peak in np.eye(len(_KNOTS))])
"""The intervals' offsets lie on straight lines between those at the knots."""

_INERTIA = 10_000
"""The scaling so far counts for as much as this many trials."""
_TYPICAL_MARGINS = np.linspace(-3, 3, 7)


class Scaling(NamedTuple):
    slope: float = 1.0
    offsets: tuple[float, ...] = (0.0,) * len(HORIZONS)

    def apply(self, margins: Floats, intervals: Indexes = _INTERVALS) -> Floats:
        scaled: Floats = self.slope * margins + np.array(self.offsets)[intervals]
        return scaled

    def tempered(self) -> "Scaling":
        """What other trees may start from. A larger correction was for these trees' own faults."""
        offsets = np.clip(self.offsets, -0.5, 0.5)
        return Scaling(min(max(self.slope, 0.85), 1.15), tuple(offsets.tolist()))

    def updated(self, margins: Floats, trials: Trials) -> "Scaling":
        """The best fit to new trials, and to made-up ones that bear this scaling out exactly."""
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

        grid = np.tile(_TYPICAL_MARGINS, len(_INTERVALS))
        intervals = np.repeat(_INTERVALS, len(_TYPICAL_MARGINS))
        odds = 1 / (1 + np.exp(-self.apply(grid, intervals)))
        inputs = np.column_stack(
            [np.r_[margins, grid, grid], _TENTS[np.r_[trials.interval, intervals, intervals]]]
        )
        started = np.r_[trials.started, np.repeat([True, False], len(grid))]
        weights = np.r_[trials.weight, np.r_[odds, 1 - odds] * _INERTIA / len(grid)]
        regression = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky")
        with threadpool_limits(1):
            slope, *at_knots = regression.fit(inputs, started, weights).coef_[0]
        return Scaling(float(slope), tuple((_TENTS @ at_knots).tolist()))
