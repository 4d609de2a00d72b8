"""The thread that looks after resizing between calls: it notes sizes, ends grants that are late,
cancels the companions and expanders that are left behind, and lowers raised jobs again."""

import logging
import math
import threading
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial

from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import (
    EXPANDER_NAME,
    GRANTED_MARK,
    expanded_job,
    main_job,
    registered_range,
)
from swhen.service.config import Config
from swhen.service.queue.cache import QueueUnavailableError
from swhen.service.queue.polled import PolledQueue
from swhen.service.resizing.handlers import ResizeHandlers
from swhen.service.threads import SupervisedThread
from swhen.slurm.resizing import JobAllocation, cancel, read_allocations

_MAX_LOOKS = 20
"""In one round. The rest are found by later polls."""
_SWEEP_MARGIN = 10
"""The plugin tells of a job before Slurm has it, so sweeps go on for this long after."""
_NOT_COMPUTING = ("PENDING", "COMPLETING")

_log = logging.getLogger(__name__)


class ResizeReconciler:
    def __init__(self, config: Config, queue: PolledQueue, handlers: ResizeHandlers) -> None:
        self._config, self._queue, self._handlers = config, queue, handlers
        self._timeout = config.slurm.timeout_seconds
        self._polled = 0
        self._reported: set[int] = set()
        self._has_adopted = False
        self._part_seen = math.inf
        self._swept = -math.inf
        self._started = math.inf
        self.failure = ""
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = SupervisedThread(self._run, "resizing")

    def start(self) -> None:
        self._started = time.time()
        self._thread.start()

    def wake(self) -> None:
        self._news.set()

    def look_at(self, job_id: int) -> None:
        if self._handlers.sizes.is_running(job_id):
            self._reported.add(job_id)
            self.wake()

    def expect_part(self) -> None:
        """A companion or an expander is about, which may come to be left behind."""
        self._part_seen = time.monotonic()

    def close(self) -> None:
        self._stopping.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(10)

    def _run(self) -> None:
        handlers = self._handlers
        chores = [self._follow_poll, self._locked, self._expire]
        if self._config.resize.mode == "active":
            chores += [self._adopt, self._sweep, handlers.boost.lower]
        if self._config.resize.mode != "off":
            chores += [self._prepare]
        while not self._stopping.is_set():
            self._news.clear()
            self._do(*chores, handlers.sizes.save)
            self._news.wait(self._config.slurm.poll_seconds)
        self._do(handlers.sizes.save, partial(handlers.boost.lower, everything=True))

    def _do(self, *chores: Callable[[], None]) -> None:
        """One that fails holds up no other, and is done again in the next round."""
        failure = ""
        for chore in chores:
            try:
                with suppress(QueueUnavailableError):
                    chore()
            except SwhenError as error:
                failure = failure or str(error)
            except Exception as error:
                failure = failure or f"a chore failed with {type(error).__name__}"
                if failure != self.failure:
                    _log.exception("a chore of resizing failed")
        if failure and failure != self.failure:
            _log.warning("cannot look after resizing for now: %s", failure)
        self.failure = failure

    def _follow_poll(self) -> None:
        if (polled := self._queue.polled) == self._polled:
            return
        handlers, jobs = self._handlers, self._queue.snapshot().job_index.jobs
        running = {job.job_id for job in jobs if job.start and not job.state.is_over}
        for job_id in handlers.malleables.drop_all_but(running, polled):
            if owned := handlers.grants.forget(job_id):
                handlers.abandon(owned, "it has ended")
        companions = (job for job in jobs if job.companion_of and not job.state.is_over)
        if any(job.start is None or job.companion_of not in running for job in companions):
            self.expect_part()
        malleables = {malleable.job.job_id for malleable in handlers.malleables.all()}
        self._reported.update(handlers.sizes.follow(jobs, also=malleables))
        self._polled = polled

    def _locked(self) -> None:
        for _ in range(min(len(self._reported), _MAX_LOOKS)):
            self._handlers.malleables.refresh(self._reported.pop())

    def _expire(self) -> None:
        for owned in self._handlers.grants.expire():
            self._handlers.abandon(owned, "its grant has expired")

    def _adopt(self) -> None:
        if not self._has_adopted:
            self._handlers.boost.adopt(read_allocations(self._timeout))
            self._has_adopted = True

    def _sweep(self) -> None:
        """Slurm is asked only at the start, and then while something may have to be cancelled."""
        began, grants = time.monotonic(), self._handlers.grants
        if self._swept > self._part_seen + _SWEEP_MARGIN:
            return
        self._part_seen, claimed = min(self._part_seen, began), grants.claimed()
        jobs = {job.job_id: job for job in read_allocations(self._timeout)}
        grants.forget_companions(claimed - jobs.keys())
        for job in jobs.values():
            if job.state == "COMPLETING":
                continue
            main_id = main_job(job.admin_comment)
            if main_id and (main_id not in jobs or jobs[main_id].state in _NOT_COMPUTING):
                self._cancel(job, f"the companion {job.job_id}, whose job {main_id} has ended")
            elif _is_our_expander(job) or (main_id and self._is_unclaimed(job, claimed)):
                self.expect_part()
                if not grants.may_use(job):
                    kind = "companion" if main_id else "expander"
                    self._cancel(job, f"the {kind} {job.job_id}, which has no grant")
        self._swept = began

    def _is_unclaimed(self, companion: JobAllocation, claimed: Container[int]) -> bool:
        """One that started under an earlier daemon may have been claimed from that."""
        is_known = companion.state == "PENDING" or companion.submit > self._started
        return is_known and companion.job_id not in claimed

    def _cancel(self, job: JobAllocation, what: str) -> None:
        cancel(job.job_id, self._timeout)
        _log.info("cancelled %s", what)

    def _prepare(self) -> None:
        """Ask Slurm now, so that a job's next check need not wait for it."""
        partition_state, malleables = self._handlers.partition_state, self._handlers.malleables
        partition_state.rules()
        if any(registered_range(each.job.admin_comment) for each in malleables.all()):
            partition_state.idle()


def _is_our_expander(job: JobAllocation) -> bool:
    """One that a user has made by hand, with no grant and under another name, is theirs to keep."""
    is_ours = job.request.name == EXPANDER_NAME or GRANTED_MARK in job.admin_comment
    return is_ours and expanded_job(job.admin_comment) is not None
