"""The thread that looks after resizing between calls: it notes sizes, ends grants that are late,
cancels the expanders that they leave behind, and lowers raised jobs again."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import EXPANDER_NAME, GRANTED_MARK, expanded_job, registered_range
from swhen.service.config import Config
from swhen.service.live import LiveQueue
from swhen.service.resizing.arbiter import Arbiter
from swhen.service.view import BlindError
from swhen.slurm.resizing import Holding, cancel, read_holdings

_MAX_LOOKS = 20
"""In one round. The rest are found by later polls."""
_SWEEP_MARGIN = 10
"""The plugin tells of an expander before Slurm has it, so sweeps go on for this long after."""

_log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, config: Config, view: LiveQueue, arbiter: Arbiter) -> None:
        self._config, self._view, self._arbiter = config, view, arbiter
        self._timeout = config.slurm.timeout_seconds
        self._polled = 0
        self._reported: set[int] = set()
        self._has_adopted = False
        self._expander_seen = math.inf
        self._swept = -math.inf
        self.failure = ""
        self._news, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="resizing", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._news.set()

    def look_at(self, job_id: int) -> None:
        if self._arbiter.sizes.is_running(job_id):
            self._reported.add(job_id)
            self.wake()

    def expect_expander(self) -> None:
        self._expander_seen = time.monotonic()

    def close(self) -> None:
        self._stopping.set()
        self.wake()
        self._thread.join(10)

    def _run(self) -> None:
        arbiter = self._arbiter
        chores = [self._follow_poll, self._look, self._expire]
        if self._config.resize.mode == "active":
            chores += [self._adopt, self._sweep, arbiter.raising.lower]
        if self._config.resize.mode != "off":
            chores += [self._prepare]
        while not self._stopping.is_set():
            self._news.clear()
            self._do(*chores, arbiter.sizes.save)
            self._news.wait(self._config.slurm.poll_seconds)
        self._do(arbiter.sizes.save, partial(arbiter.raising.lower, everything=True))

    def _do(self, *chores: Callable[[], None]) -> None:
        """One that fails holds up no other, and is done again in the next round."""
        failure = ""
        for chore in chores:
            try:
                with suppress(BlindError):
                    chore()
            except SwhenError as error:
                failure = failure or str(error)
            except Exception:
                _log.exception("a chore of resizing failed")
        if failure and failure != self.failure:
            _log.warning("cannot look after resizing for now: %s", failure)
        self.failure = failure

    def _follow_poll(self) -> None:
        if (polled := self._view.polled) == self._polled:
            return
        arbiter, jobs = self._arbiter, self._view.scene().roster.jobs
        running = {job.job_id for job in jobs if job.start and not job.state.is_over}
        for job_id in arbiter.tenants.drop_all_but(running, polled):
            if permit := arbiter.grants.forget(job_id):
                arbiter.abandon(permit, "it has ended")
        tenants = {tenant.job.job_id for tenant in arbiter.tenants.all()}
        self._reported.update(arbiter.sizes.follow(jobs, also=tenants))
        self._polled = polled

    def _look(self) -> None:
        for _ in range(min(len(self._reported), _MAX_LOOKS)):
            self._arbiter.tenants.look(self._reported.pop())

    def _expire(self) -> None:
        for permit in self._arbiter.grants.expire():
            self._arbiter.abandon(permit, "its grant has expired")

    def _adopt(self) -> None:
        if not self._has_adopted:
            self._arbiter.raising.adopt(read_holdings(self._timeout))
            self._has_adopted = True

    def _sweep(self) -> None:
        """Slurm is asked only at the start, and then while there may be expanders."""
        began = time.monotonic()
        if self._swept > self._expander_seen + _SWEEP_MARGIN:
            return
        self._expander_seen = min(self._expander_seen, began)
        for job in read_holdings(self._timeout):
            if _is_our_expander(job):
                self.expect_expander()
                if not self._arbiter.grants.may_use(job):
                    cancel(job.job_id, self._timeout)
                    _log.info("cancelled the expander %d, which has no grant", job.job_id)
        self._swept = began

    def _prepare(self) -> None:
        """Ask Slurm now, so that a job's next check need not wait for it."""
        survey = self._arbiter.survey
        survey.rules()
        for tenant in self._arbiter.tenants.all():
            if registered_range(tenant.job.admin_comment):
                survey.partition(tenant.job.request.partition)


def _is_our_expander(job: Holding) -> bool:
    """One that a user has made by hand, with no grant and under another name, is theirs to keep."""
    is_ours = job.request.name == EXPANDER_NAME or GRANTED_MARK in job.admin_comment
    return is_ours and expanded_job(job.admin_comment) is not None and job.state != "COMPLETING"
