"""Each user's recent jobs, grouped four ways and kept up event by event."""

from collections import defaultdict
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from swhen.jobs.events import Change, Event
from swhen.jobs.job import Job, JobKey, Request, State
from swhen.jobs.units import DAY
from swhen.runtime.group import Attempt, Group, Run
from swhen.runtime.log_scale import level

GROUPS = ("user", "same_limit", "same_program", "same_request")

INTERRUPTED = frozenset({State.PREEMPTED, State.NODE_FAIL, State.BOOT_FAIL, State.REQUEUED})
"""The cluster ended these jobs, so their run times are only lower bounds on their needs."""

_LOST_AFTER = 100 * DAY
"""An open job that has been silent for so long has ended without our hearing of it."""

_SWEEP_PERIOD = 5 * DAY
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_EMPTY = Group()


@lru_cache(maxsize=1024)
def program_of(name: str, work_dir: str) -> tuple[str, str]:
    """The job's name and directory without their numbers: `fit_07` is the same as `fit_08`."""
    return name.translate(_WITHOUT_DIGITS), work_dir.translate(_WITHOUT_DIGITS)


def _keys(request: Request) -> tuple[Hashable, ...]:
    """One for each of GROUPS. None holds the partition, so one reading serves all partitions."""
    user, limit, size = request.user, request.time_limit, (request.cpus, request.gpus)
    return (
        user,
        (user, limit),
        (user, program_of(request.name, request.work_dir), size),
        (user, request.name, request.work_dir, size, request.memory_mb, limit),
    )


class _OpenJob(NamedTuple):
    request: Request
    groups: list[Group]
    attempt: Attempt | None
    """None until it runs."""
    heard: int


class UserHistory:
    """Holds the open jobs, and the groups that have been active lately."""

    def __init__(self) -> None:
        self._groups: defaultdict[Hashable, Group] = defaultdict(Group)
        self._open: dict[JobKey, _OpenJob] = {}
        self._next_sweep = 0

    def __len__(self) -> int:
        return len(self._groups) + len(self._open)

    def groups_of(self, request: Request) -> list[Group]:
        """One for each of GROUPS, to be read only."""
        return [self._groups.get(key, _EMPTY) for key in _keys(request)]

    def apply(self, event: Event) -> None:
        """A later event about a job replaces the earlier ones, so an edit is not a second job."""
        time, change, _, job = event
        if time >= self._next_sweep:
            self._sweep(time)
        key = job.key
        known = self._close(key)
        if known and known.request == job.request:
            groups = known.groups
        elif change is Change.SHELVED:
            groups = []
        else:
            groups = [self._groups[each] for each in _keys(job.request)]

        start = None
        if change is Change.STARTED:
            start = job.start or time
        elif change is Change.ENDED and job.run_time is not None and job.run_time >= 0:
            start = job.start
        if change is Change.ENDED and not known and groups[0].has_seen_end(key, start):
            return
        attempt = _attempt_of(job, start, groups, known)
        if change is Change.ENDED and attempt:
            _finish(attempt, job, groups, time)
        if change in (Change.SHELVED, Change.ENDED):
            return
        self._open[key] = _OpenJob(job.request, groups, attempt, time)
        queued = job.eligible or time
        for group in groups:
            group.last_queued = max(group.last_queued, queued)
            if attempt:
                group.start(key, attempt.start)
            else:
                group.pending += 1

    def _close(self, key: JobKey) -> _OpenJob | None:
        if known := self._open.pop(key, None):
            for group in known.groups:
                if known.attempt:
                    group.stop(key)
                else:
                    group.pending -= 1
        return known

    def _sweep(self, now: int) -> None:
        for lost in [key for key, job in self._open.items() if job.heard < now - _LOST_AFTER]:
            self._close(lost)
        for idle in [key for key, group in self._groups.items() if group.is_forgotten(now)]:
            del self._groups[idle]
        self._next_sweep = now + _SWEEP_PERIOD


def _attempt_of(
    job: Job, start: int | None, groups: list[Group], known: _OpenJob | None
) -> Attempt | None:
    """The one that its groups hold already, or else a new one in its place. None for no start."""
    if known and known.attempt:
        if known.groups is groups and known.attempt.start == start:
            return known.attempt
        for group in known.groups:
            group.remove(known.attempt)
    if start is None:
        return None
    attempt = Attempt(start, (start, job.key), job.request.time_limit)
    for group in groups:
        group.add(attempt)
    return attempt


def _finish(attempt: Attempt, job: Job, groups: list[Group], end: int) -> None:
    seconds, limit = job.run_time or 0, attempt.limit
    attempt.seconds, attempt.is_whole = seconds, job.state not in INTERRUPTED
    if attempt.is_whole:
        percent = min(100, 100 * seconds // limit) if limit else 0
        run = Run(end, seconds, level(seconds), percent, job.state is State.COMPLETED, attempt)
        for group in groups:
            group.record(run)
