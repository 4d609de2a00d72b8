"""The ranges within which a job's run time and its finish are likely to lie."""

import math
from dataclasses import replace

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.jobs.forecast import Forecast, Range
from swhen.runtime.distribution import run_time_at
from swhen.runtime.draws import RunTimeDraws

_ENDS = (0.1, 0.9)
_LEVELS = (np.arange(20) + 0.5) / 20


def with_ranges(forecast: Forecast, draws: RunTimeDraws) -> Forecast:
    """For a job that has not started. Its wait and its run time are taken to be independent."""
    request, curve = forecast.request, forecast.wait
    if request is None or forecast.run_time is None:
        return forecast
    median = forecast.run_time.median
    low, high, *runs = run_time_at([*_ENDS, *_LEVELS], draws, request, elapsed=0).tolist()
    forecast = replace(forecast, run_time_range=_around(median, low, high))
    if curve is None or (likely := curve.wait_at(0.5)) is None:
        return forecast
    found = (curve.wait_at(level) for level in _LEVELS.tolist())
    waits = np.array([math.inf if wait is None else wait for wait in found])
    # A curve of horizons alone cannot tell a start at once from one within the first minute.
    soonest = waits if curve.quantiles else np.where(waits < HORIZONS[0], 0, waits)
    low, high = (
        forecast.as_of + np.sort(np.add.outer(each, runs), axis=None)[int(odds * len(runs) ** 2)]
        for each, odds in zip((soonest, waits), _ENDS, strict=True)
    )
    return replace(forecast, finish_range=_around(forecast.as_of + likely + median, low, high))


def _around(likely: float, low: float, high: float) -> Range:
    """The likely value comes from the trees, and must not lie outside."""
    high = max(high, likely)
    return Range(math.floor(min(low, likely)), math.ceil(high) if high < math.inf else None)
