"""Giving narrowed jobs their partitions back, or as many of them as Slurm takes for now.

A narrowed job is known by the plugin's mark, so Slurm itself holds what is left to do. Only a list
that is given in part is stored, beforehand, so that it is not mistaken for the user's own choice.
"""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from swhen.history.store import open_store
from swhen.jobs.dispatching import narrowing_of
from swhen.jobs.forecast import Status
from swhen.jobs.job import Job, State
from swhen.jobs.reasons import unfollowed_reason
from swhen.service.dispatching.capacity import can_run
from swhen.service.queue.polled import LastPoll
from swhen.slurm.command import SlurmError
from swhen.slurm.control import Control, is_passing

PARTIAL = "partial_lists"
"""The store's fact that holds, by job id, the parts of its list that a job has been given."""

_TAKES_JOBS, _STARTS_JOBS = ("UP", "DOWN"), ("UP", "DRAIN")
_QUICK_TRIES = 3
_log = logging.getLogger(__name__)


class _Narrowed(NamedTuple):
    job: Job
    listed: list[str]
    fitting: frozenset[str]
    """Those of `listed` in which it could run, if they were up."""
    is_stuck: bool


class _Attempt(NamedTuple):
    lists: list[str]
    tries: int
    at: float
    refusal: str


class PartitionLists:
    def __init__(self, db: Path, control: Control) -> None:
        self._db, self._control = db, control
        self._due: list[_Narrowed] = []
        self._attempts: dict[int, _Attempt] = {}
        self._polled = self._retried = 0.0
        self.widened = 0
        self.closed_out: list[int] = []
        """The jobs that wait for a partition to take jobs again, before they can have it back."""
        with open_store(db) as store:
            self._partial: dict[str, list[str]] = store.meta(PARTIAL) or {}

    def aim(self, poll: LastPoll, is_due: Callable[[Job], bool]) -> None:
        """Jobs that cannot run where they are come first, due or not; then the oldest."""
        due, partial = [], {}
        for job in poll.jobs:
            if job.state.is_over or not (listed := self._owed_to(job)):
                continue
            if given := self._partial.get(str(job.job_id)):
                partial[str(job.job_id)] = given
            if job.state is State.PENDING:
                narrowed = _assess(job, listed, poll)
                if narrowed.is_stuck or given or is_due(job):
                    due.append(narrowed)
        self._due = sorted(due, key=lambda each: (not each.is_stuck, each.job.submit))
        ids = {each.job.job_id for each in due}
        self._attempts = {key: tried for key, tried in self._attempts.items() if key in ids}
        self._polled, self.closed_out = poll.moment, []
        self._store(partial)

    @property
    def has_work(self) -> bool:
        return bool(self._due)

    def refusals(self) -> dict[int, str]:
        """What Slurm says of each job that it has again and again refused to change."""
        return {
            job_id: attempt.refusal or "the change had no effect"
            for job_id, attempt in self._attempts.items()
            if attempt.tries >= _QUICK_TRIES
        }

    def retry(self) -> None:
        """Those that were refused get one more try."""
        self._retried = time.time()

    def step(self, most: int) -> int:
        """Tries to change up to `most` jobs, each once for a poll. Returns how many."""
        states = self._control.partition_states() if self._due else {}
        tried = 0
        while self._due and tried < most:
            job, listed, fitting, _ = self._due.pop(0)
            current = job.request.partitions
            if lists := lists_to_try(listed, current, fitting, states):
                tried += self._give(job.job_id, listed, lists)
            else:
                self._attempts.pop(job.job_id, None)
                if any(name in states and name not in current for name in listed):
                    self.closed_out.append(job.job_id)
        return tried

    def _owed_to(self, job: Job) -> list[str]:
        """Its own list, if it has less, and nobody else has changed its partitions."""
        if not (narrowing := narrowing_of(job)):
            return []
        ours = (narrowing.chosen, *self._partial.get(str(job.job_id), ()))
        current = set(job.request.partitions)
        is_ours = any(current == set(each.split(",")) for each in ours)
        return narrowing.listed if is_ours and current != set(narrowing.listed) else []

    def _give(self, job_id: int, listed: list[str], lists: list[str]) -> bool:
        last = self._attempts.get(job_id)
        tries = last.tries if last and last.lists == lists else 0
        if last:
            is_refused = tries >= _QUICK_TRIES and not is_passing(last.refusal)
            if self._polled <= last.at or (is_refused and self._retried < last.at):
                return False
        refusal = ""
        for partitions in lists:
            known = self._partial.get(str(job_id), [])
            if partitions not in (",".join(listed), *known):
                self._store(self._partial | {str(job_id): [*known, partitions]})
            try:
                self._control.set_partitions(job_id, partitions)
            except SlurmError as error:  # Most often, the job has started meanwhile.
                _log.info("could not give job %d the partitions %s: %s", job_id, partitions, error)
                refusal = str(error)
            else:
                _log.info("gave job %d the partitions %s", job_id, partitions)
                self.widened, refusal = self.widened + 1, ""
                break
        self._attempts[job_id] = _Attempt(lists, tries + 1, time.time(), refusal)
        return True

    def _store(self, partial: dict[str, list[str]]) -> None:
        if partial != self._partial:
            with open_store(self._db) as store:
                store.set_meta(PARTIAL, partial)
            self._partial = partial


def lists_to_try(
    listed: Sequence[str],
    current: Collection[str],
    fitting: Collection[str],
    states: Mapping[str, str],
) -> list[str]:
    """The best first. None of them takes from the job a partition in which it can start.

    Slurm refuses a list that names a deleted partition, and leaves out of it those that take no
    jobs. Where associations are by partition, it takes only one name.
    """
    usable = [name for name in listed if name in fitting and states.get(name) in _STARTS_JOBS]
    taking = [name for name in listed if states.get(name) in _TAKES_JOBS]
    given_up = [name for name in current if name in states and name not in taking]
    refuges = [name for name in usable if name in taking]
    if set(taking) <= set(current) or (given_up and not refuges) or set(given_up) & set(usable):
        return []
    singles = [] if set(current) & set(usable) else refuges
    return list(dict.fromkeys([",".join(taking), *singles]))


def _assess(job: Job, listed: list[str], poll: LastPoll) -> _Narrowed:
    current = job.request.partitions
    try:
        fitting = {name for name in listed if can_run(job, name, poll.site, poll.limits)}
    except (ArithmeticError, ValueError):  # Its owner can have edited it to anything.
        return _Narrowed(job, listed, frozenset(listed), is_stuck=True)
    if (verdict := unfollowed_reason(job)) and verdict.status is Status.CANNOT_RUN:
        fitting -= set(current)
    partitions = (poll.site.partition(name) for name in fitting.intersection(current))
    is_stuck = job.waiting.reason in ("PartitionDown", "PartitionInactive") or not any(
        each and each.is_up for each in partitions
    )
    return _Narrowed(job, listed, frozenset(fitting), is_stuck)
