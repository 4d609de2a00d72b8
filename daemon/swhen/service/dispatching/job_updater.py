"""Bringing pending jobs to what the policy wants, within a budget of calls, in a thread.

It runs in every mode. Unless dispatch is active the policy wants nothing, so it undoes whatever an
earlier daemon, or an undo that was cut off, has left.
"""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Mapping
from functools import cached_property

from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.reasons import is_waiting_its_turn
from swhen.jobs.units import MINUTE
from swhen.service.config import Config
from swhen.service.dispatching.partition_lists import PartitionLists
from swhen.service.dispatching.site_factors import SiteFactors
from swhen.service.dispatching.undo import describe_refusals
from swhen.service.queue.polled import LastPoll
from swhen.service.threads import SupervisedThread
from swhen.slurm.control import Control

_ROUND = 20
"""The most changes between two readings, so that urgent jobs are not kept behind a long list."""
_SHARE_OF_RATE_LIMIT = 0.5
"""The rest is for reading the queue."""
_RETRY_SECONDS = 5 * MINUTE
_log = logging.getLogger(__name__)


class _StoppedError(Exception):
    pass


class JobUpdater:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._is_active = config.dispatch.mode == "active"
        self._control = Control(config.slurm.timeout_seconds, self._pace)
        self._aim: tuple[LastPoll, Mapping[int, int] | None] | None = None
        self._rate_limit, self._checked, self._retried = math.inf, -math.inf, time.monotonic()
        self._confined_until: Mapping[int, int] = {}
        self._unfit = ""
        self.problem = ""
        self.may_narrow = False
        """Whether it has been seen to be able to give a job its partitions back."""
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = SupervisedThread(self._run, "job-updater")
        self._thread.start()

    def aim(
        self,
        poll: LastPoll,
        site_factors: Mapping[int, int] | None,
        confined_until: Mapping[int, int] = {},
    ) -> None:
        """With no site factors given, those that jobs have are left as they are. A narrowed job
        that is not in `confined_until`, as after a restart, has the usual patience."""
        self._confined_until = confined_until
        self._aim = poll, site_factors if self._is_active else {}
        self._news.set()

    def is_applied(self, job_id: int, site_factor: int) -> bool:
        return self.may_narrow and self._factors.is_applied(job_id, site_factor)

    def close(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join(10)

    # These read the store at the first poll, by when the updater before this one has ended.
    @cached_property
    def _lists(self) -> PartitionLists:
        return PartitionLists(self._config.db, self._control)

    @cached_property
    def _factors(self) -> SiteFactors:
        return SiteFactors(self._config.db, self._control)

    def _run(self) -> None:
        while self._news.wait() and not self._stopping.is_set():
            self._news.clear()
            try:
                self._follow()
            except _StoppedError:
                return
            except Exception as error:  # Each poll is a new try.
                problem = f"cannot change jobs for now: {error}"
                if problem != self.problem and not isinstance(error, SwhenError | sqlite3.Error):
                    _log.exception("the job updater failed")
                self.problem, self.may_narrow = problem, False

    def _follow(self) -> None:
        """Lists to give back come first. It goes on until all is done, or there is a newer poll."""
        assert self._aim is not None
        (poll, wanted), lists, factors = self._aim, self._lists, self._factors
        if self._is_active:
            self._check_slurm()
        if time.monotonic() - self._retried > _RETRY_SECONDS:
            self._retry()
        lists.aim(poll, lambda job: self._is_due_its_list(job, poll.moment))
        steers = wanted is not None and not self._unfit
        if steers:
            factors.aim(poll.jobs, wanted or {})
        while True:
            if has_work := lists.has_work or (steers and factors.has_work):
                self._check_slurm()
                if lists.step(_ROUND) < _ROUND and steers:
                    factors.step(_ROUND)
            self.problem = self._unfit or describe_refusals(factors.refusals() | lists.refusals())
            self.may_narrow = self._is_active and not self._unfit
            if not has_work or self._news.is_set():
                return

    def _is_due_its_list(self, job: Job, now: float) -> bool:
        if not self._is_active or self._unfit or not is_waiting_its_turn(job):
            return True
        usual = (job.queued_at or 0) + self._config.dispatch.settings().patience
        return now >= self._confined_until.get(job.job_id, usual)

    def _check_slurm(self) -> None:
        """Its settings, and the daemon's rights, can change at any time."""
        if time.monotonic() - self._checked < self._config.slurm.describe_seconds:
            return
        self._rate_limit = self._control.rate_limit()
        reason = self._control.why_unfit() if self._is_active else ""
        if self._unfit and not reason:
            self._retry()
        self._unfit = reason and f"dispatch is paused: {reason}"
        self.may_narrow &= not reason
        self._checked = time.monotonic()

    def _retry(self) -> None:
        self._retried = time.monotonic()
        self._lists.retry()
        self._factors.retry()

    def _pace(self) -> None:
        calls_a_second = min(
            self._config.dispatch.calls_a_minute / MINUTE, self._rate_limit * _SHARE_OF_RATE_LIMIT
        )
        if self._stopping.wait(1 / calls_a_second):
            raise _StoppedError
