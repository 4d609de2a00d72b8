"""Bringing pending jobs to what the policy wants, within a budget of calls, in a thread.

Before a job's site factor is changed its id is stored, so that the change can be undone whatever
becomes of the daemon. A site factor that someone else has set is left alone.
"""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import MINUTE
from swhen.service.threads import SupervisedThread
from swhen.slurm.command import SlurmError
from swhen.slurm.control import Control

STEERED = "steered_jobs"
"""The store's fact that lists the ids of the jobs whose site factors are ours."""

_ROUND = 20
"""The most changes between two readings, so that urgent jobs are not kept behind a long list."""
_MAX_TRIES = 3
_log = logging.getLogger(__name__)


class DesiredState(NamedTuple):
    site_factor: int
    partitions: str = ""
    """The list to give back to a narrowed job, if any."""


class _StoppedError(Exception):
    pass


class JobUpdater:
    def __init__(self, db: Path, control: Control, calls_a_minute: float) -> None:
        self._db, self._control, self._pause = db, control, MINUTE / calls_a_minute
        self._goals: Mapping[int, DesiredState] = {}
        self._pending: frozenset[int] = frozenset()
        self._tries: dict[tuple[int, DesiredState], int] = {}
        self._seen: dict[int, int] = {}
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = SupervisedThread(self._run, "job-updater")
        with open_store(db) as store:
            self._ours = set(store.meta(STEERED) or ())

    def start(self) -> None:
        self._thread.start()

    def aim(self, goals: Mapping[int, DesiredState], pending: frozenset[int]) -> None:
        self._goals, self._pending = goals, pending
        self._news.set()

    def is_applied(self, job_id: int, site_factor: int) -> bool:
        return self._seen.get(job_id) == site_factor

    def close(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join(10)

    def steer(self) -> int:
        """One round: read, change, and read back. Returns how many changes were tried."""
        goals = self._goals
        self._tries = {item: self._tries.get(item, 0) for item in goals.items()}
        if not self._due(goals):
            return 0
        self._read()
        due = self._due(goals)[:_ROUND]
        self._remember({job_id for job_id, _ in due})
        for job_id, goal in due:
            self._tries[job_id, goal] += 1
            try:
                if goal.partitions:
                    self._pace()
                    self._control.set_partitions(job_id, goal.partitions)
                if self._needs_factor(job_id, goal):
                    self._pace()
                    self._control.set_site_factor(job_id, goal.site_factor)
            except SlurmError as error:  # Most often, the job has started meanwhile.
                _log.info("could not change job %d: %s", job_id, error)
        if due:
            self._read()
        return len(due)

    def _due(self, goals: Mapping[int, DesiredState]) -> list[tuple[int, DesiredState]]:
        """Lists to give back come first, and then the jobs that should start first."""
        due = [
            (job_id, goal)
            for job_id, goal in goals.items()
            if self._tries[job_id, goal] < _MAX_TRIES
            if goal.partitions or self._needs_factor(job_id, goal)
        ]
        return sorted(due, key=lambda item: (not item[1].partitions, -item[1].site_factor))

    def _needs_factor(self, job_id: int, goal: DesiredState) -> bool:
        seen = self._seen.get(job_id, 0)
        return seen != goal.site_factor and (seen == 0 or job_id in self._ours)

    def _remember(self, job_ids: set[int]) -> None:
        ours = self._ours & self._pending | {each for each in job_ids if not self._seen.get(each)}
        if ours != self._ours:
            with open_store(self._db) as store:
                store.set_meta(STEERED, sorted(ours))
            self._ours = ours

    def _read(self) -> None:
        self._pace()
        self._seen = self._control.site_factors()

    def _pace(self) -> None:
        if self._stopping.wait(self._pause):
            raise _StoppedError

    def _run(self) -> None:
        while self._news.wait() and not self._stopping.is_set():
            self._news.clear()
            try:
                if self.steer() == _ROUND:
                    self._news.set()
            except SwhenError as error:
                _log.warning("cannot steer jobs for now: %s", error)
            except _StoppedError:
                return
