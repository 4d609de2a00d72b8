"""What a set of like jobs has been doing lately."""

from collections import OrderedDict
from typing import NamedTuple

from swhen.jobs.job import JobKey
from swhen.jobs.units import DAY
from swhen.runtime.last_two import last_two
from swhen.runtime.log_scale import level

HISTORY_SPAN = 35 * DAY
"""Nothing older is read, so a daemon warmed on this much history sees what training saw."""

DURATIONS = ("last", "before_last", "lower_quartile", "median", "longest", "mean")

_RUNS_KEPT = 15


class Run(NamedTuple):
    end: int
    seconds: int
    level: int
    percent_of_limit: int
    completed: bool
    key: JobKey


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


class Group:
    """Its latest runs and its open jobs.

    Of jobs that start together the short ones end first, so the runs alone would mislead. How long
    the others have been running makes up for that.
    """

    __slots__ = ("_runs", "_starts", "_sum_of_starts", "_summary", "last_queued", "pending")

    def __init__(self) -> None:
        self.pending = 0
        self.last_queued = -HISTORY_SPAN
        self._runs: list[Run] = []
        self._summary: Summary | None = None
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

    def record(self, run: Run) -> None:
        self._runs.append(run)
        del self._runs[:-_RUNS_KEPT]
        self._summary = None

    def has_recorded(self, run: Run) -> bool:
        return run in self._runs

    def running(self, now: int) -> tuple[int, int, int]:
        """How many jobs are running, how long the first has been, and how long on average."""
        if not self._starts:
            return 0, 0, 0
        count, first = len(self._starts), next(iter(self._starts.values()))
        return count, now - first, now - self._sum_of_starts // count

    def summary(self, now: int) -> Summary | None:
        """None if no run has ended within MEMORY."""
        if self._runs and self._runs[0].end < now - HISTORY_SPAN:
            remembered = [run for run in self._runs if run.end >= now - HISTORY_SPAN]
            return _summarise(remembered) if remembered else None
        if self._runs and not self._summary:
            self._summary = _summarise(self._runs)
        return self._summary

    def is_forgotten(self, now: int) -> bool:
        latest = max(self.last_queued, self._runs[-1].end if self._runs else 0)
        return latest < now - HISTORY_SPAN and not self.pending and not self._starts


def _summarise(runs: list[Run]) -> Summary:
    ends, seconds, levels, percentages, completed, _ = zip(*runs, strict=True)
    count = len(runs)
    mean, before_last, ranked = sum(seconds) // count, max(0, count - 2), sorted(levels)
    failures = 0
    for success in completed[-4:]:
        failures = failures >> 1 | (0 if success else 8)
    spread = ranked[count // 4], ranked[count // 2], ranked[-1]
    return Summary(
        count,
        mean,
        int(last_two(seconds)),
        [levels[-1], levels[before_last], *spread, level(mean)],
        sorted(percentages)[count // 2],
        failures,
        ends[-1],
    )
