"""The odds of starting, as a function of the time waited."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

HORIZONS: tuple[int, ...] = tuple(60 * 2**doubling for doubling in range(15))
"""The waits at which models give odds, in seconds: one minute to about eleven days."""
LEVELS: tuple[float, ...] = (0, 0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99)
"""The odds at which a finer curve gives the wait."""


@dataclass(frozen=True)
class WaitCurve:
    """P(wait < h) at each horizon h, joined by straight lines on a logarithmic time axis.

    Before the first horizon the line runs from zero on a plain axis. After the last one nothing
    more is known, so the curve stays level.
    """

    probabilities: tuple[float, ...]
    quantiles: tuple[float, ...] = ()
    """The wait at each of LEVELS that the curve reaches, where it is known that finely. The curve
    then runs through these points too, in straight lines on a plain axis."""

    def __post_init__(self) -> None:
        points = self.probabilities
        if len(points) != len(HORIZONS):
            raise ValueError(f"a curve must have {len(HORIZONS)} points, not {len(points)}")
        if not all(earlier <= later for earlier, later in pairwise((0, *points, 1))):
            raise ValueError(f"a curve must rise from 0 towards 1, not run {points}")

    def probability_within(self, seconds: float) -> float:
        """The odds of waiting less than `seconds`."""
        if self.quantiles:
            waits, odds = self._knots
            return _between(seconds, waits, odds) if seconds <= waits[-1] else odds[-1]
        after = bisect_left(HORIZONS, seconds)
        if after == 0:  # Dividing first, lest rounding carry the result past the first point.
            return self.probabilities[0] * (max(seconds, 0) / HORIZONS[0])
        if after == len(HORIZONS):
            return self.probabilities[-1]
        low, high = self.probabilities[after - 1 : after + 1]
        return min(high, low + (high - low) * math.log2(seconds / HORIZONS[after - 1]))

    def wait_at(self, certainty: float) -> float | None:
        """The shortest wait with odds of `certainty`, or None if it is past the last horizon."""
        if not 0 < certainty <= 1:
            raise ValueError(f"a certainty must be above 0 and at most 1, not {certainty}")
        if self.quantiles:
            waits, odds = self._knots
            return _between(certainty, odds, waits) if certainty <= odds[-1] else None
        after = bisect_left(self.probabilities, certainty)
        if after == 0:
            return HORIZONS[0] * certainty / self.probabilities[0]
        if after == len(HORIZONS):
            return None
        low, high = self.probabilities[after - 1 : after + 1]
        return HORIZONS[after - 1] * math.pow(2, (certainty - low) / (high - low))

    def points(self, within: Iterable[float], certainties: Iterable[float]) -> dict[str, object]:
        """The odds at these waits and the waits at these odds, as JSON and gRPC give them."""
        return {
            "within": [{"seconds": s, "probability": self.probability_within(s)} for s in within],
            "bounds": [{"certainty": c, "seconds": self.wait_at(c)} for c in certainties],
        }

    @cached_property
    def _knots(self) -> tuple[list[float], list[float]]:
        waits, odds = (*HORIZONS, *self.quantiles), (*self.probabilities, *LEVELS)
        knots = sorted(zip(waits, odds, strict=False))
        return [0, *(wait for wait, _ in knots)], [0, *accumulate((p for _, p in knots), max)]


def _between(x: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    if (after := bisect_left(xs, x)) == 0:
        return ys[0]
    share = (x - xs[after - 1]) / (xs[after] - xs[after - 1])
    return min(ys[after], ys[after - 1] + share * (ys[after] - ys[after - 1]))
