"""The worker that rolls the queue forward after each poll, and after submissions between polls.

It is a thread and not a process: every answer reads its results, and the C lets go of the GIL.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.job import Job, Request
from swhen.jobs.job_index import JobIndex
from swhen.jobs.queue_details import QueueDetails
from swhen.jobs.site import Site
from swhen.projection.projection import Projection
from swhen.projection.queue_model import QueueModel
from swhen.projection.resolver import Resolver
from swhen.runtime.draws import RunTimeDraws
from swhen.service.queue.exclusions import Exclusions
from swhen.service.threads import SupervisedThread

_REST_AFTER_A_POLL, _REST_AFTER_SUBMISSIONS = 1, 4
"""As multiples of the time that the work took."""
_MOST_UNCONFIRMED = 2000
_QUICK = 0.25
"""A question waits for the latest submissions to be rolled in, if that takes no longer."""
_log = logging.getLogger(__name__)


class PolledState(NamedTuple):
    moment: int
    job_index: JobIndex
    site: Site
    limits: AccountingLimits
    details: QueueDetails
    draws: RunTimeDraws
    submissions: Sequence[tuple[int, Request]]


class Projector:
    def __init__(self, on_result: Callable[[int], None]) -> None:
        """`on_result` is told the moment of each poll that has been rolled forward."""
        self.latest: Projection | None = None
        self.confirmed: Projection | None = None
        """The latest that holds only what a poll has shown."""
        self.failure = ""
        self.is_for_one_poll = False
        """Then no thread is left waiting for the next."""
        self._on_result, self._changed = on_result, threading.Condition()
        self._state: PolledState | None = None
        self._unconfirmed: list[Job] = []
        self._resolver: Resolver | None = None
        self._exclusions = Exclusions()
        self._asked = self._done = 0
        self._seconds = 0.0

    def follow(self, state: PolledState) -> None:
        """The first is rolled forward at once, so that no answer is given without one."""
        with self._changed:
            is_first, self._state = self._state is None, state
            self._unconfirmed = [job for job in self._unconfirmed if job.submit >= state.moment]
            self._asked += 1
            self._changed.notify_all()
        if is_first:
            self._project()
            if not self.is_for_one_poll:
                SupervisedThread(self._run, "projector").start()

    def add(self, jobs: Sequence[Job]) -> None:
        """Submissions that the plugin has told of count as pending until the next poll."""
        with self._changed:
            if len(self._unconfirmed) < _MOST_UNCONFIRMED:
                self._unconfirmed += jobs
                self._asked += 1
            self._changed.notify_all()

    def is_about_to_catch_up(self) -> bool:
        return self._asked > self._done and self._seconds < _QUICK / _REST_AFTER_SUBMISSIONS

    def catch_up(self) -> None:
        with self._changed:
            asked = self._asked
            self._changed.wait_for(lambda: self._done >= asked, _QUICK)

    def _run(self) -> None:
        while True:
            state = self._state
            time.sleep(self._seconds * _REST_AFTER_A_POLL)
            with self._changed:
                rest = self._seconds * (_REST_AFTER_SUBMISSIONS - _REST_AFTER_A_POLL)
                self._changed.wait_for(lambda state=state: self._state is not state, rest)  # type: ignore[misc]
                self._changed.wait_for(lambda: self._asked > self._done)
            self._project()

    def _roll(self, state: PolledState, jobs: Sequence[Job], site: Site) -> Projection:
        resolver = self._resolver or Resolver(site, state.limits)
        resolver = self._resolver = resolver.updated(site, state.limits)
        model = QueueModel(jobs, resolver, state.details, state.moment)
        return Projection(state.job_index, model, state.draws, state.submissions, self.latest)

    def _project(self) -> None:
        with self._changed:
            state, unconfirmed, asked = self._state, list(self._unconfirmed), self._asked
        assert state is not None
        if unconfirmed and (not self.confirmed or self.confirmed.moment != state.moment):
            unconfirmed, asked = [], asked - 1  # They are for the next round.
        began, jobs = time.thread_time(), [*state.job_index.jobs, *unconfirmed]
        try:
            self.latest = self._exclusions.build(partial(self._roll, state), jobs, state.site)
        except Exception as error:  # The next poll may do better, and the daemon must live to see.
            if not self.failure:
                _log.exception("could not roll the queue forward")
            self.failure = f"the queue could not be rolled forward: {error!r}"
        else:
            self.failure, self.confirmed = "", self.confirmed if unconfirmed else self.latest
            self._on_result(state.moment)
        with self._changed:
            self._seconds, self._done = time.thread_time() - began, asked
            self._changed.notify_all()
