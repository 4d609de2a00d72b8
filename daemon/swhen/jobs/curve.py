"""The odds of starting, as a function of the time waited."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

HORIZONS: tuple[int, ...] = tuple(60 * 2**doubling for doubling in range(15))
"""The waits at which models give odds, in seconds: one minute to about eleven days."""


@dataclass(frozen=True)
class WaitCurve:
    """P(wait < h) at each horizon h, joined by straight lines on a logarithmic time axis.

    Before the first horizon the line runs from zero on a plain axis. After the last one nothing
    more is known, so the curve stays level.
    """

    probabilities: tuple[float, ...]

    def __post_init__(self) -> None:
        points = self.probabilities
        if len(points) != len(HORIZONS):
            raise ValueError(f"a curve must have {len(HORIZONS)} points, not {len(points)}")
        if not all(earlier <= later for earlier, later in pairwise((0, *points, 1))):
            raise ValueError(f"a curve must rise from 0 towards 1, not run {points}")

    def probability_within(self, seconds: float) -> float:
        """The odds of waiting less than `seconds`."""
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
