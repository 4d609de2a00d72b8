"""A request as the trees see it: a reference time, and integers that qualify it.

The trees predict a multiple of the reference. Durations are given relative to it, so what is learnt
from one user's ten-minute jobs carries over to another's ten-hour jobs.
"""

from math import log2
from typing import NamedTuple

from swhen.jobs.job import Request
from swhen.jobs.units import DAY, HOUR
from swhen.runtime.group import MEMORY, Group, Summary
from swhen.runtime.memory import GROUPS, Memory, program_of

_OF_REQUEST = (
    *("reference", "limit", "limit_to_reference", "cpus", "gpus", "memory_per_cpu"),
    *("hour", "weekday"),
)
_OF_ENDED = (
    *("last", "before_last", "lower_quartile", "median", "longest", "mean"),
    *("runs", "median_percent_of_limit", "failures", "since_ended"),
)
_OF_OPEN = ("running", "first_elapsed", "mean_elapsed", "pending", "since_queued")

NAMES = (*_OF_REQUEST, *(f"{group}.{name}" for group in GROUPS for name in _OF_ENDED + _OF_OPEN))
"""The model adds the partition's index as the last feature."""

UNKNOWN = -(2**15)
"""Below every value, since the fixed-point trees have no notion of a missing one."""

_STEPS_PER_DOUBLING = 64
_NO_RUNS = [UNKNOWN] * len(_OF_ENDED)


class Reading(NamedTuple):
    features: list[int]
    reference: int
    last_two: int | None
    """What the last-two rule says; None for a user with no recent run."""


def read(memory: Memory, request: Request, now: int) -> Reading | None:
    """None for a request with no limit from a user with no recent run."""
    groups = memory.groups_of(request)
    summaries = [group.summary(now) for group in groups]
    limit, cpus, megabytes = request.time_limit, request.cpus, request.memory_mb
    if not (reference := _reference(request, groups[-1], summaries, now)):
        return None
    base = _level(reference)
    features = [
        base,
        _level(limit) if limit else UNKNOWN,
        _level(limit) - base if limit else UNKNOWN,
        _level(cpus) if cpus else UNKNOWN,
        _level(request.gpus or 0),
        _level(megabytes // cpus) if megabytes and cpus else UNKNOWN,
        now // HOUR % 24,
        now // DAY % 7,
    ]
    for group, summary in zip(groups, summaries, strict=True):
        features += _of_ended(summary, base, now) if summary else _NO_RUNS
        features += _of_open(group, base, now)
    return Reading(features, reference, _last_two(summaries[0], limit))


def _reference(request: Request, twins: Group, summaries: list[Summary | None], now: int) -> int:
    """The mean run of the most alike jobs, drawn towards the limit where they are few; or 0."""
    user, same_limit, same_program, same_request = summaries
    named = same_program if same_program and any(program_of(request)) else None
    if not (nearest := same_request or named or same_limit or user):
        return request.time_limit or 0
    _, _, mean_elapsed = twins.running(now)
    usual = max(1, nearest.mean, mean_elapsed)
    if not (limit := request.time_limit):
        return usual
    evidence = same_request.runs if same_request else 0
    return min(limit, round(usual * pow(limit / usual, 1 / (2 + evidence))))


def _last_two(user: Summary | None, limit: int | None) -> int | None:
    if user is None:
        return None
    mean = (user.last + user.before_last) // 2
    return min(mean, limit or mean)


def _of_ended(summary: Summary, base: int, now: int) -> list[int]:
    runs, *durations, percent_of_limit, failures, last_end = summary
    levels = [_level(seconds) - base for seconds in durations]
    return [*levels, runs, percent_of_limit, failures, _level(now - last_end)]


def _of_open(group: Group, base: int, now: int) -> tuple[int, ...]:
    running, first_elapsed, mean_elapsed = group.running(now)
    quiet = MEMORY if group.last_queued is None else min(MEMORY, now - group.last_queued)
    return (
        _level(running),
        _level(first_elapsed) - base if running else UNKNOWN,
        _level(mean_elapsed) - base if running else UNKNOWN,
        _level(group.pending),
        _level(quiet),
    )


def _level(amount: int) -> int:
    """A logarithm in steps of about 1%."""
    return int(_STEPS_PER_DOUBLING * log2(amount + 1)) if amount > 0 else 0
