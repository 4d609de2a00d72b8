"""Choosing a site's tick. Ours: at BoostedSOSA's 15 minutes, most jobs would take one tick."""

import math
from collections import Counter

from swhen.dispatch.engine import MAX_TIME

FIRST_TICK = 1.0

_BITS = MAX_TIME.bit_length()
_REVIEW_EVERY = 250
_KEPT_AT_REVIEW = 0.95
_WORTH_CHANGING = 0.02
"""A new tick must spare this share of jobs from clamping, since a change rebuilds the schedules."""


class TickTuner:
    """Keeps the tick at the power of two that clamps the fewest recent processing times."""

    def __init__(self) -> None:
        self._exponent = round(math.log2(FIRST_TICK))
        self._jobs = 0
        self._by_exponent: dict[int, float] = {}
        self._lately: Counter[int] = Counter()

    @property
    def tick(self) -> float:
        return math.ldexp(1, self._exponent)

    def observe(self, seconds: float) -> None:
        """Take note of one job's processing time."""
        self._lately[math.floor(math.log2(seconds))] += 1
        self._jobs += 1
        if self._jobs % _REVIEW_EVERY == 0:
            self._review()

    def _review(self) -> None:
        seen = self._by_exponent = {
            exponent: _KEPT_AT_REVIEW * self._by_exponent.get(exponent, 0) + self._lately[exponent]
            for exponent in self._by_exponent.keys() | self._lately.keys()
        }
        self._lately.clear()
        best = max(range(min(seen) - 1, max(seen)), key=self._unclamped)
        gain = self._unclamped(best) - self._unclamped(self._exponent)
        if gain > _WORTH_CHANGING * sum(seen.values()):
            self._exponent = best

    def _unclamped(self, exponent: int) -> float:
        """The jobs that would take more than one tick, and no more than fit."""
        return sum(self._by_exponent.get(exponent + bit, 0) for bit in range(1, _BITS))
