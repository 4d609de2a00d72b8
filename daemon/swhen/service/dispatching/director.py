"""The dispatch policy applied to the live queue. It decides, and changes nothing itself.

A job that lists several partitions is placed when the plugin tells of it, since narrowing it later
would race with Slurm's scheduler. Every other job is placed when a poll first shows it queued.
"""

import logging
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import chain

from swhen.advice.reasons import is_waiting_its_turn
from swhen.dispatch.decision import Decision
from swhen.dispatch.dispatcher import Dispatcher
from swhen.dispatch.engine import EngineType
from swhen.dispatch.estimates import estimate
from swhen.dispatch.machines import machines_of
from swhen.jobs.dispatching import original_partitions
from swhen.jobs.job import Job, JobKey, Request, State
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.runtime.model import RunTimeModel
from swhen.service.config import DispatchConfig
from swhen.service.dispatching.room import Room, surely_fits
from swhen.service.dispatching.steering import Goal
from swhen.service.live import LiveQueue
from swhen.service.view import Scene

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Ticket:
    """A decision, and its job once a poll has shown that."""

    request: Request
    sent: float
    decision: Decision | None = None
    job: Job | None = None


_TicketsByName = dict[tuple[str, str], deque[Ticket]]


class Director:
    """All of its state is guarded by the view's lock."""

    def __init__(self, config: DispatchConfig, view: LiveQueue, engine: EngineType) -> None:
        self.config, self._view, self._engine = config, view, engine
        self.dispatcher: Dispatcher[Ticket] | None = None
        self.tickets: dict[JobKey, Ticket] = {}
        self._unmatched: deque[Ticket] = deque(maxlen=50_000)
        self._room = Room(Site(), ())
        self._model: RunTimeModel | None = None

    def choose(self, submission: Submission, sent: float) -> str:
        """The one partition that a job being submitted should go to; empty to leave it be."""
        with self._view.look() as scene:
            if self.dispatcher is None or not (usable := _usable(submission, scene)):
                return ""
            ticket = Ticket(usable[0]._replace(partition=submission.partition), sent)
            room = self._room.after(self._view.unconfirmed())
            idle = [each.partition for each in usable if room.holds(each)]
            decision = self._place(ticket, [each.partition for each in usable], idle, scene)
            self._unmatched.append(ticket)
        return decision.partitions[0] if len(decision.partitions) == 1 else ""

    def follow(self, polled: int) -> dict[int, Goal]:
        """Catch up with the latest poll. Returns what each pending job should have, by its id."""
        scene = self._view.scene()
        room = Room(scene.forecaster.state.site, scene.roster.jobs)
        with self._view.look():
            self._equip(scene)
            due = self._take_due(polled)
            self._room = room
        kept = {}
        for key, job in _competing(scene).items():
            ticket = self.tickets.get(key) or _match(due, job)
            if ticket or self._is_ours(job):
                kept[key] = self._update(ticket or Ticket(job.request, job.submit), job)
        with self._view.look():
            gone = (self.tickets[key] for key in self.tickets.keys() - kept.keys())
            for ticket in chain(gone, *due.values()):
                assert self.dispatcher is not None
                self.dispatcher.withdraw(ticket)
            self.tickets = kept
        return self._goals(scene)

    def _is_ours(self, job: Job) -> bool:
        names = job.request.partitions
        return (
            len(names) > 1 or names[0] in self.config.partitions or bool(original_partitions(job))
        )

    def _equip(self, scene: Scene) -> None:
        machines, model = machines_of(scene.forecaster.state.site), scene.forecaster.models.run_time
        if self.dispatcher is None or list(self.dispatcher.machines) != machines:
            self.dispatcher = Dispatcher(machines, self.config.settings(), self._engine)
            self._model = None
            for name in set(self.config.partitions) - {machine.name for machine in machines}:
                _log.warning("dispatch.partitions names %r, but there is no such partition", name)
            self.tickets.clear()
            self._unmatched.clear()
        if model and model is not self._model:
            self.dispatcher.load(model)
            self._model = model

    def _take_due(self, polled: int) -> _TicketsByName:
        """The tickets whose jobs this poll must show, unless Slurm refused them."""
        due: _TicketsByName = defaultdict(deque)
        while self._unmatched and self._unmatched[0].sent < polled:
            ticket = self._unmatched.popleft()
            due[ticket.request.user, ticket.request.name].append(ticket)
        return due

    def _update(self, ticket: Ticket, job: Job) -> Ticket:
        """A job is placed when it is new to us, and again if it is edited or goes elsewhere."""
        old, names = ticket.job, job.request.partitions
        if old and (old.request, old.queued_at) == (job.request, job.queued_at):
            ticket.job = job
            return ticket
        with self._view.turn():
            scene = self._view.scene()
            decision, ticket.job, ticket.request = ticket.decision, job, job.request
            if old or decision is None or not set(decision.partitions) <= set(names):
                self._place(ticket, names, [], scene)
        if old is None and (first := decision or ticket.decision) and len(first.allowed) > 1:
            _log.info("%s: job %d: %s", self.config.mode, job.key.base_id, first.reason(scene.now))
        return ticket

    def _place(self, ticket: Ticket, allowed: list[str], idle: list[str], scene: Scene) -> Decision:
        assert self.dispatcher is not None
        request, now = ticket.request._replace(partition=allowed[0]), scene.now
        guess = estimate(scene.forecaster.run_time_memory, self._model, request, now)
        queued_at = ticket.job.queued_at if ticket.job else None
        ticket.decision = self.dispatcher.place(
            ticket, request, guess, now, allowed=allowed, idle=idle, queued_at=queued_at
        )
        return ticket.decision

    def _goals(self, scene: Scene) -> dict[int, Goal]:
        """A narrowed job gets its list back if it is overdue, or waits for more than its turn."""
        cap, overdue_if_before = (
            self.config.site_factor_cap,
            scene.now - self.config.settings().guard,
        )
        goals = {
            ticket.job.job_id: Goal(ticket.decision.site_factor(scene.now, cap))
            for ticket in self.tickets.values()
            if ticket.job and ticket.decision and ticket.job.state is State.PENDING
        }
        for job in scene.roster.jobs:
            original = original_partitions(job)
            if original and (
                not is_waiting_its_turn(job) or (job.queued_at or 0) <= overdue_if_before
            ):
                goals[job.job_id] = goals.get(job.job_id, Goal(0))._replace(partitions=original)
        return goals


def _competing(scene: Scene) -> dict[JobKey, Job]:
    """Queued and running jobs, oldest first. An array's waiting tasks go as one job."""
    known = {machine.name for machine in machines_of(scene.forecaster.state.site)}
    jobs: dict[JobKey, Job] = {}
    for job in sorted(scene.roster.jobs, key=lambda each: each.key):
        is_competing = not job.state.is_over and (job.start or job.queued_at)
        if is_competing and known.issuperset(job.request.partitions):
            jobs.setdefault(job.key if job.start else job.key._replace(task=-1), job)
    return jobs


def _usable(submission: Submission, scene: Scene) -> list[Request]:
    """The job in each partition that it lists and can really run in. None without a limit of its
    own, since the partition would then decide that too; none before accounting has been read."""
    forecaster = scene.forecaster
    if submission.deferral or submission.time_limit is None or not forecaster.policy.is_known:
        return []
    site = forecaster.state.site
    return [
        request
        for request in forecaster.runnable(submission, scene.now)
        if surely_fits(request, submission, site)
    ]


def _match(due: _TicketsByName, job: Job) -> Ticket | None:
    """Tickets have no ids, so they are paired with jobs by user and name, in order of arrival."""
    waiting = due.get((job.request.user, job.request.name), deque())
    for ticket in waiting:
        if ticket.sent >= job.submit + 1:
            break
        is_alike = (ticket.request.time_limit, job.array_task) == (job.request.time_limit, None)
        is_listed = set(job.request.partitions) <= set(ticket.request.partitions)
        if ticket.sent >= job.submit - 1 and is_alike and is_listed:
            waiting.remove(ticket)
            return ticket
    return None
