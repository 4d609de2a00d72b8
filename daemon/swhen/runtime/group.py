"""What a set of like jobs has been doing lately."""

from array import array
from bisect import bisect_left
from collections import OrderedDict
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from swhen.jobs.job import JobKey
from swhen.jobs.units import DAY
from swhen.runtime.last_two import last_two
from swhen.runtime.log_scale import level

HISTORY_SPAN = 35 * DAY
"""Nothing older is read, so a daemon warmed on this much history sees what training saw."""

DURATIONS = ("last", "before_last", "lower_quartile", "median", "longest", "mean")

RUNS_KEPT = 15
_PERCENTAGES_KEPT = 100
_FULL, _BRIEF = bytes(range(95, 101)), bytes(range(3))
"""As percentages of the limit."""


@dataclass(slots=True, eq=False)
class Attempt:
    """A job that has started. Its groups share the one record, which is filled in when it ends."""

    start: int
    order: tuple[int, JobKey]
    """Its start and its key."""
    limit: int | None
    seconds: int | None = None
    is_whole: bool = False
    """Whether it has ended, other than by the cluster's doing."""


_ORDER = attrgetter("order")


class Run(NamedTuple):
    end: int
    seconds: int
    level: int
    percent_of_limit: int
    completed: bool
    attempt: Attempt


class Summary(NamedTuple):
    """Of a group's latest runs."""

    runs: int
    mean: int
    mean_of_last_two: int
    levels: list[int]
    """Of each of DURATIONS."""
    median_percent_of_limit: int
    failures: int
    """A bit for each of the last four runs, the latest highest, set unless it completed."""
    last_end: int
    attempts: tuple[Attempt, ...]
    use_of_limits: tuple[int, int, int, int]
    """Of its last 100 runs: how many; then, in percent, their mean use of their limits, and how
    many used nearly all, and hardly any."""


class Group:
    """Its latest runs and its open jobs.

    Of jobs that start together the short ones end first, so the runs alone would mislead. How long
    the others have been running makes up for that.
    """

    __slots__ = (
        *("_ends", "_latest", "_percentages", "_runs", "_starts", "_sum_of_starts", "_summary"),
        *("last_queued", "pending"),
    )

    def __init__(self) -> None:
        self.pending = 0
        self.last_queued = -HISTORY_SPAN
        self._runs: list[Run] = []
        self._latest: list[Attempt] = []
        self._ends, self._percentages = array("q"), bytearray()
        self._summary: tuple[int, Summary | None] | None = None
        """With the number of runs that were too old for it."""
        self._starts: OrderedDict[JobKey, int] | None = None
        """None while no job runs: most groups are idle, and even an empty table is large."""
        self._sum_of_starts = 0

    def start(self, key: JobKey, time: int) -> None:
        self._starts = self._starts or OrderedDict()
        self._starts[key] = time
        self._sum_of_starts += time

    def stop(self, key: JobKey) -> None:
        assert self._starts
        self._sum_of_starts -= self._starts.pop(key)
        self._starts = self._starts or None

    def add(self, attempt: Attempt) -> None:
        latest = self._latest
        latest.append(attempt)
        if len(latest) > 1 and attempt.order < latest[-2].order:
            latest.sort(key=_ORDER)
        if len(latest) > RUNS_KEPT:
            del latest[0]

    def remove(self, attempt: Attempt) -> None:
        if attempt in self._latest:
            self._latest.remove(attempt)

    def latest(self, now: int) -> tuple[Attempt, ...]:
        """The last to start, whether or not they have ended, in order of start."""
        latest = self._latest
        if latest and latest[0].start < now - HISTORY_SPAN:
            return tuple(each for each in latest if each.start >= now - HISTORY_SPAN)
        return tuple(latest)

    def record(self, run: Run) -> None:
        self._runs.append(run)
        self._ends.append(run.end)
        self._percentages.append(run.percent_of_limit)
        if len(self._runs) > RUNS_KEPT:
            del self._runs[0]
            if len(self._ends) > _PERCENTAGES_KEPT:
                del self._ends[0], self._percentages[0]
        self._summary = None

    def has_seen_end(self, key: JobKey, start: int | None) -> bool:
        attempts = (*self._latest, *(run.attempt for run in self._runs))
        return any(each.order == (start, key) for each in attempts)

    def running(self, now: int) -> tuple[int, int, int]:
        """How many jobs are running, how long the first has been, and how long on average."""
        if not self._starts:
            return 0, 0, 0
        count, first = len(self._starts), next(iter(self._starts.values()))
        return count, now - first, now - self._sum_of_starts // count

    def summary(self, now: int) -> Summary | None:
        """None if no run has ended within HISTORY_SPAN."""
        since = now - HISTORY_SPAN
        forgotten = bisect_left(self._ends, since)
        if self._summary is None or self._summary[0] != forgotten:
            runs = [run for run in self._runs if run.end >= since] if forgotten else self._runs
            used = self._percentages[forgotten:]
            self._summary = forgotten, _summarise(runs, used) if runs else None
        return self._summary[1]

    def is_forgotten(self, now: int) -> bool:
        latest = max(self.last_queued, self._runs[-1].end if self._runs else 0)
        return latest < now - HISTORY_SPAN and not self.pending and not self._starts


def _summarise(runs: list[Run], used: bytearray) -> Summary:
    ends, seconds, levels, percentages, completed, attempts = zip(*runs, strict=True)
    count = len(runs)
    mean, before_last, ranked = sum(seconds) // count, max(0, count - 2), sorted(levels)
    failures = 0
    for success in completed[-4:]:
        failures = failures >> 1 | (0 if success else 8)
    spread = ranked[count // 4], ranked[count // 2], ranked[-1]
    full = len(used) - len(used.translate(None, _FULL))
    brief, room = len(used) - len(used.translate(None, _BRIEF)), len(used) + 1
    return Summary(
        count,
        mean,
        int(last_two(seconds)),
        [levels[-1], levels[before_last], *spread, level(mean)],
        sorted(percentages)[count // 2],
        failures,
        ends[-1],
        attempts,
        (len(used), sum(used) // room, 100 * full // room, 100 * brief // room),
    )
