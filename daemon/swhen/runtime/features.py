"""A request as the trees see it: a reference time, and integers that qualify it.

The trees predict a multiple of the reference. Durations are given relative to it, so what is learnt
from one user's ten-minute jobs carries over to another's ten-hour jobs.
"""

from functools import lru_cache
from typing import NamedTuple

from swhen.jobs.job import Request
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.runtime.group import DURATIONS, HISTORY_SPAN, Group, Summary
from swhen.runtime.log_scale import level
from swhen.runtime.pool import PERCENTILES, pools
from swhen.runtime.user_history import GROUPS, UserHistory, program_of

_OF_REQUEST = (
    *("reference", "limit", "limit_to_reference", "cpus", "gpus", "memory_per_cpu"),
    *("hour", "weekday"),
)
_OF_ENDED = (*DURATIONS, "runs", "median_percent_of_limit", "failures", "since_ended")
_OF_OPEN = ("running", "first_elapsed", "mean_elapsed", "pending", "since_queued")
_OF_LONG_RECORD = ("earlier_runs", "mean_percent_of_limit", "percent_full", "percent_brief")
_WITH_LONG_RECORD = [GROUPS.index(group) for group in ("user", "same_limit", "same_request")]

UNPOOLED_NAMES = (
    *_OF_REQUEST,
    *(f"{group}.{name}" for group in GROUPS for name in _OF_ENDED + _OF_OPEN),
)
"""All that the models of earlier releases read. Their reference is the nearest mean."""
NAMES = (
    *UNPOOLED_NAMES,
    *(f"{pool}.p{percentile}" for pool in ("ended", "started") for percentile in PERCENTILES),
    *("nearest_mean", "limit_roundness"),
    *(f"{GROUPS[at]}.{name}" for at in _WITH_LONG_RECORD for name in _OF_LONG_RECORD),
)
"""The model adds the partition's index as the last feature."""

UNKNOWN = -(2**15)
"""Below every value, since the fixed-point trees have no notion of a missing one."""

_NO_RUNS = [UNKNOWN] * len(_OF_ENDED)
_SHARE_OF_MEDIAN = 0.7
"""Of the reference. The nearest mean has the rest."""
_ROUND_LIMITS = (5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR)


class FeatureRow(NamedTuple):
    features: list[int]
    reference: int
    last_two: int | None
    """What the last-two rule says; None for a user with no recent run."""


def read(
    history: UserHistory, request: Request, now: int, pooled: bool = True
) -> FeatureRow | None:
    """NAMES, or else UNPOOLED_NAMES. None with no limit, for a user with no recent run."""
    groups = history.groups_of(request)
    summaries = [group.summary(now) for group in groups]
    limit, cpus, megabytes = request.time_limit, request.cpus, request.memory_mb
    reference = mean = _nearest_mean(request, groups[-1], summaries, now)
    if not mean:
        return None
    if pooled:
        last_ended = tuple([each.attempts if each else () for each in summaries])
        median, levels = pools(last_ended, tuple([each.latest(now) for each in groups]), limit, now)
        reference = max(1, round(mean + _SHARE_OF_MEDIAN * (median - mean)))
    base = level(reference)
    features = [
        base,
        level(limit) if limit else UNKNOWN,
        level(limit) - base if limit else UNKNOWN,
        level(cpus) if cpus else UNKNOWN,
        level(request.gpus or 0),
        level(megabytes // cpus) if megabytes and cpus else UNKNOWN,
        now // HOUR % 24,
        now // DAY % 7,
    ]
    for group, summary in zip(groups, summaries, strict=True):
        features += _of_ended(summary, base, now) if summary else _NO_RUNS
        features += _of_open(group, base, now)
    if pooled:
        features += [each - base for each in levels]
        features.append(level(mean) - base)
        features.append(_roundness(limit))
        for at in _WITH_LONG_RECORD:
            features += summary.use_of_limits if (summary := summaries[at]) else (0, 0, 0, 0)
    return FeatureRow(features, reference, _last_two(summaries[0], limit))


def _nearest_mean(request: Request, twins: Group, summaries: list[Summary | None], now: int) -> int:
    """The mean run of the most alike jobs, drawn towards the limit where they are few; or 0."""
    user, same_limit, same_program, same_request = summaries
    named = same_program if any(program_of(request.name, request.work_dir)) else None
    if not (nearest := same_request or named or same_limit or user):
        return request.time_limit or 0
    _, _, mean_elapsed = twins.running(now)
    usual = max(1, nearest.mean, mean_elapsed)
    if not (limit := request.time_limit):
        return usual
    evidence = same_request.runs if same_request else 0
    return min(limit, round(usual * pow(limit / usual, 1 / (2 + evidence))))


@lru_cache(maxsize=1024)
def _roundness(limit: int | None) -> int:
    """A round limit is a guess or a default, and an odd one was worked out."""
    return sum(limit % unit == 0 for unit in _ROUND_LIMITS) if limit else UNKNOWN


def _last_two(user: Summary | None, limit: int | None) -> int | None:
    if user is None:
        return None
    return min(user.mean_of_last_two, limit or user.mean_of_last_two)


def _of_ended(summary: Summary, base: int, now: int) -> list[int]:
    runs, _, _, levels, percent_of_limit, failures, last_end, _, _ = summary
    relative = [each - base for each in levels]
    return [*relative, runs, percent_of_limit, failures, level(now - last_end)]


def _of_open(group: Group, base: int, now: int) -> tuple[int, ...]:
    quiet = min(HISTORY_SPAN, now - group.last_queued)
    running, first_elapsed, mean_elapsed = group.running(now)
    if not running:
        return 0, UNKNOWN, UNKNOWN, level(group.pending), level(quiet)
    elapsed = level(first_elapsed) - base, level(mean_elapsed) - base
    return level(running), *elapsed, level(group.pending), level(quiet)
