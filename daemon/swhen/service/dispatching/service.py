"""Dispatch as the daemon runs it: the planner's decisions, applied to Slurm if it is active."""

import logging
from collections.abc import Callable
from contextlib import suppress

from swhen.api.limits import MAX_BATCH
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import Engine
from swhen.dispatch.listing import Listed
from swhen.dispatch.xrt.cards import Cards
from swhen.dispatch.xrt.failover import FpgaWithFailover
from swhen.jobs.dispatching import DispatchReport, JobDecision, ListedJob, Schedule
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import State
from swhen.jobs.submission import Submission
from swhen.service.config import Config, DispatchConfig
from swhen.service.dispatching.job_updater import JobUpdater
from swhen.service.dispatching.planner import DispatchPlanner, TrackedJob
from swhen.service.queue.cache import QueueUnavailableError
from swhen.service.queue.polled import PolledQueue
from swhen.slurm.command import SlurmError
from swhen.slurm.control import Control

_log = logging.getLogger(__name__)


class DispatchService:
    def __init__(self, config: Config, queue: PolledQueue, updater: JobUpdater) -> None:
        self._queue, self._config, self._updater = queue, config.dispatch, updater
        self.is_active = config.dispatch.mode == "active"
        self._failover: FpgaWithFailover | None = None
        self._planner = DispatchPlanner(config.dispatch, queue, self._new_engine)

    def start(self) -> None:
        """Once the service before it has let go of the cards."""
        self._failover = fpga_engine_for(self._config)

    @property
    def engine(self) -> str:
        """The name of the one in use."""
        return "cpu" if self.failure else self._config.engine

    @property
    def failure(self) -> str:
        """Why that is not the one in the settings; empty if it is."""
        return self._failover.failure if self._failover else ""

    def choose(self, submission: Submission, sent: float) -> str:
        if self.is_active and not self._updater.may_narrow:
            return ""
        try:
            return self._planner.choose(submission, sent)
        except QueueUnavailableError:
            return ""

    def follow(self) -> dict[int, int] | None:
        """The site factors that pending jobs should have, if that can be said."""
        try:
            return self._planner.follow(self._queue.polled)
        except SwhenError as error:
            _log.warning("not dispatching: %s", error)
            return None

    def confined_until(self) -> dict[int, int]:
        return self._planner.confined_until()

    def report(self, may_see: Callable[[str], bool]) -> DispatchReport:
        planner = self._planner
        with self._queue.locked() as snapshot:
            schedules = planner.dispatcher.schedules(snapshot.now) if planner.dispatcher else {}
            tracked_jobs = list(planner.tracked_jobs.values())

        ranked = sorted(
            (tracked.decision.rank(snapshot.now), position)
            for position, tracked in enumerate(tracked_jobs)
            if tracked.decision and tracked.job and tracked.job.state is State.PENDING
            if may_see(tracked.request.user)
        )
        shown = (
            Schedule(name, tuple(_listed(job) for job in jobs if may_see(job.key.request.user)))
            for name, jobs in schedules.items()
        )
        decisions = (self._describe(tracked_jobs[at], snapshot.now) for _, at in ranked[:MAX_BATCH])
        omitted = max(0, len(ranked) - MAX_BATCH)
        return DispatchReport(
            self._config.mode, tuple(shown), tuple(decisions), omitted, snapshot.age
        )

    def close(self) -> None:
        if self._failover:
            self._failover.close()

    def _new_engine(self, machines: int, depth: int, alpha: int) -> Engine:
        return (self._failover.engine if self._failover else CpuEngine)(machines, depth, alpha)

    def _describe(self, tracked: TrackedJob, now: int) -> JobDecision:
        job, decision = tracked.job, tracked.decision
        assert job is not None
        assert decision is not None
        factor = decision.site_factor(now, self._config.site_factor_cap)
        reason = decision.reason(now)
        if self.is_active and len(job.request.partitions) > len(decision.partitions):
            reason += "; it keeps all its partitions, as it could not safely be confined to one"
        return JobDecision(
            job.key.base_id,
            job.request.user,
            ",".join(decision.partitions),
            factor,
            self._updater.is_applied(job.job_id, factor),
            reason,
        )


def check_dispatch(config: Config) -> None:
    """Raises SwhenError if dispatch is to be active where Slurm would not follow it.

    A Slurm that is down is no objection: no job is changed until it has answered the same check.
    """
    if config.dispatch.mode == "active" and config.slurm.source != "none":
        with suppress(SlurmError):
            if reason := Control(config.slurm.timeout_seconds).why_unfit():
                raise SwhenError(f"dispatch cannot be active: {reason}")


def fpga_engine_for(config: DispatchConfig) -> FpgaWithFailover | None:
    """Programs and checks the cards, if they are to be used."""
    if config.engine != "xrt":
        return None
    xrt = config.xrt
    return FpgaWithFailover(
        lambda: Cards(xrt.cards, xrt.python, xrt.timeout_seconds), xrt.retry_seconds
    )


def _listed(listed: Listed[TrackedJob]) -> ListedJob:
    job = listed.key.job
    return ListedJob(
        job.key.base_id if job else 0, listed.weight, listed.processing_time, listed.work
    )
