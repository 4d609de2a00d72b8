"""The run times of a request's groups, pooled into one distribution.

Each run counts by how alike its group is and how recent it is, and is scaled from its own limit to
the request's.
"""

from functools import lru_cache
from math import inf

from swhen.runtime.group import RUNS_KEPT, Attempt
from swhen.runtime.log_scale import level

Groups = tuple[tuple[Attempt, ...], ...]
"""The attempts of each of GROUPS, the latest last."""

PERCENTILES = (10, 30, 50, 70, 90)

_WEIGHTS = [
    [of_group / (1 + rank) ** 0.25 for rank in range(RUNS_KEPT)] for of_group in (0.1, 0.3, 0.5, 1)
]
"""For each of GROUPS, from its latest run back."""
_PRIOR_SHARES, _PRIOR_WEIGHT = (0.1, 0.5, 1), 0.03
"""These shares of the limit decide while there are few runs."""
_SURVIVALS = [1 - percentile / 100 for percentile in PERCENTILES]


@lru_cache(maxsize=16)
def pools(ended: Groups, started: Groups, limit: int | None, now: int) -> tuple[int, list[int]]:
    """The median of the last jobs to end, in seconds; and the levels of their PERCENTILES, then of
    those of the last to start. Cached, since the tasks of an array all ask the same."""
    median, levels = _of_ended(ended, limit)
    return median, [*levels, *map(level, _percentiles(started, limit, now))]


@lru_cache(maxsize=64)
def _of_ended(groups: Groups, limit: int | None) -> tuple[int, list[int]]:
    seconds = _percentiles(groups, limit, now=0)
    return seconds[PERCENTILES.index(50)], list(map(level, seconds))


def _percentiles(groups: Groups, limit: int | None, now: int) -> list[int]:
    """Each of PERCENTILES, in seconds, by Kaplan and Meier's estimator; 0 with nothing to go on.

    A job that is still running, or was interrupted, hands its weight on to the longer runs.
    """
    weight_of: dict[Attempt, float] = {}
    for attempts, weights in zip(groups, _WEIGHTS, strict=True):
        for attempt, weight in zip(reversed(attempts), weights, strict=False):
            weight_of[attempt] = weight_of.get(attempt, 0) + weight
    runs = [(share * limit, False, _PRIOR_WEIGHT) for share in _PRIOR_SHARES] if limit else []
    for attempt, weight in weight_of.items():
        seconds: float = now - attempt.start if attempt.seconds is None else attempt.seconds
        if attempt.limit != limit and limit and attempt.limit:
            seconds *= limit / attempt.limit
        runs.append((seconds, not attempt.is_whole, weight))
    runs.sort()

    found: list[float] = []
    thresholds = iter(_SURVIVALS)
    threshold = next(thresholds)
    at_risk, survival, seconds = sum([run[2] for run in runs]) + 1e-9, 1.0, 0
    for seconds, goes_on, weight in runs:
        if not goes_on:
            survival -= survival * weight / at_risk
            while survival < threshold:
                found.append(seconds)
                threshold = next(thresholds, -inf)
        at_risk -= weight
    found += [seconds] * (len(PERCENTILES) - len(found))
    return [round(min(each, limit or inf)) for each in found]
