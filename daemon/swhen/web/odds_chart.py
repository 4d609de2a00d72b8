"""Laying out the odds of having started, against the wait on a logarithmic axis, in percentages."""

import math
from typing import NamedTuple

from swhen.jobs.curve import WaitCurve
from swhen.jobs.units import DAY, HOUR, MINUTE

_TICKS = MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY
_SHORTEST, _LONGEST = MINUTE / 2, 11 * DAY
_POINTS = 200


class OddsChart(NamedTuple):
    line: str
    """The points of an SVG polyline."""
    ticks: list[tuple[float, int, float]]
    """The place, wait and odds of each."""


def of(curve: WaitCurve) -> OddsChart:
    waits = (_SHORTEST * (_LONGEST / _SHORTEST) ** (n / _POINTS) for n in range(_POINTS + 1))
    points = (f"{_place(wait)},{100 - 100 * curve.probability_within(wait):.1f}" for wait in waits)
    ticks = [(_place(wait), wait, curve.probability_within(wait)) for wait in _TICKS]
    return OddsChart(" ".join(points), ticks)


def _place(wait: float) -> float:
    return round(100 * math.log(wait / _SHORTEST, _LONGEST / _SHORTEST), 2)
