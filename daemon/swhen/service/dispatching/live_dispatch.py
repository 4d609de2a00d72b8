"""Dispatch as the daemon runs it: the director's decisions, steered into Slurm if it is active."""

import logging
from collections.abc import Callable

from swhen.api.limits import MAX_BATCH
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.view import Listed
from swhen.dispatch.xrt.cards import Cards
from swhen.dispatch.xrt.offload import Offload
from swhen.jobs.dispatching import DispatchReport, JobDecision, ListedJob, Schedule
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import State
from swhen.jobs.submission import Submission
from swhen.service.config import Config, DispatchConfig
from swhen.service.dispatching.director import Director, Ticket
from swhen.service.dispatching.steering import Steering
from swhen.service.live import LiveQueue
from swhen.service.view import BlindError
from swhen.slurm.control import Control

_log = logging.getLogger(__name__)


class LiveDispatch:
    def __init__(self, config: Config, view: LiveQueue) -> None:
        """Raises SwhenError if it is to be active where Slurm would not follow it."""
        self._view, self._config = view, config.dispatch
        self._steering: Steering | None = None
        self.is_active = config.dispatch.mode == "active"
        if self.is_active:
            control = Control(config.slurm.timeout_seconds)
            if reason := control.why_unfit():
                raise SwhenError(f"dispatch cannot be active: {reason}")
            self._steering = Steering(config.db, control, config.dispatch.calls_a_minute)
            self._steering.start()
        self._offload = offload_for(config.dispatch)
        engine = self._offload.engine if self._offload else CpuEngine
        self._director = Director(config.dispatch, view, engine)

    @property
    def engine(self) -> str:
        """The name of the one in use."""
        return "cpu" if self.trouble else self._config.engine

    @property
    def trouble(self) -> str:
        """Why that is not the one in the settings; empty if it is."""
        return self._offload.trouble if self._offload else ""

    def choose(self, submission: Submission, sent: float) -> str:
        try:
            return self._director.choose(submission, sent)
        except BlindError:
            return ""

    def follow(self) -> None:
        try:
            goals = self._director.follow(self._view.polled)
            jobs = self._view.scene().roster.jobs
        except SwhenError as error:
            _log.warning("not dispatching: %s", error)
            return
        if self._steering:
            self._steering.aim(goals, frozenset(j.job_id for j in jobs if j.state is State.PENDING))

    def report(self, may_see: Callable[[str], bool]) -> DispatchReport:
        director = self._director
        with self._view.look() as scene:
            schedules = director.dispatcher.schedules(scene.now) if director.dispatcher else {}
            tickets = list(director.tickets.values())

        ranked = sorted(
            (ticket.decision.rank(scene.now), position)
            for position, ticket in enumerate(tickets)
            if ticket.decision and ticket.job and ticket.job.state is State.PENDING
            if may_see(ticket.request.user)
        )
        shown = (
            Schedule(name, tuple(_listed(job) for job in jobs if may_see(job.key.request.user)))
            for name, jobs in schedules.items()
        )
        decisions = (self._describe(tickets[at], scene.now) for _, at in ranked[:MAX_BATCH])
        omitted = max(0, len(ranked) - MAX_BATCH)
        return DispatchReport(self._config.mode, tuple(shown), tuple(decisions), omitted, scene.age)

    def close(self) -> None:
        if self._steering:
            self._steering.close()
        if self._offload:
            self._offload.close()

    def _describe(self, ticket: Ticket, now: int) -> JobDecision:
        job, decision = ticket.job, ticket.decision
        assert job is not None
        assert decision is not None
        factor, reason = (
            decision.site_factor(now, self._config.site_factor_cap),
            decision.reason(now),
        )
        if self.is_active and len(job.request.partitions) > len(decision.partitions):
            reason += "; it keeps all its partitions, as it could not safely be confined to one"
        return JobDecision(
            job.key.base_id,
            job.request.user,
            ",".join(decision.partitions),
            factor,
            self._steering is not None and self._steering.is_applied(job.job_id, factor),
            reason,
        )


def offload_for(config: DispatchConfig) -> Offload | None:
    """Programs and checks the cards, if they are to be used."""
    if config.engine != "xrt":
        return None
    return Offload(lambda: Cards(config.xrt.cards, config.xrt.python, config.xrt.timeout_seconds))


def _listed(listed: Listed[Ticket]) -> ListedJob:
    job = listed.key.job
    return ListedJob(
        job.key.base_id if job else 0, listed.weight, listed.processing_time, listed.work
    )
