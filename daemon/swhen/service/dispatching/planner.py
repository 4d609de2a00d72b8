"""The dispatch policy applied to the live queue. It decides, and changes nothing itself.

A job that lists several partitions is placed when the plugin tells of it, since narrowing it later
would race with Slurm's scheduler. Every other job is placed when a poll first shows it queued.
"""

import logging
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from swhen.dispatch.decision import Decision, PlacementRule
from swhen.dispatch.dispatcher import Dispatcher
from swhen.dispatch.engine import EngineType
from swhen.dispatch.estimates import estimate, run_times_on
from swhen.dispatch.machines import Machine, machines_of
from swhen.dispatch.outlook import Outlook
from swhen.jobs.dispatching import narrowing_of
from swhen.jobs.job import Job, JobKey, Request, State
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.runtime.model import RunTimeModel
from swhen.service.config import DispatchConfig
from swhen.service.dispatching.capacity import FreeCapacity, surely_fits
from swhen.service.dispatching.expected_waits import expected_waits
from swhen.service.queue.cache import QueueSnapshot
from swhen.service.queue.polled import PolledQueue
from swhen.service.queue.unconfirmed import Notice, NoticeMatcher

_NEEDS_ASSOCIATION = (24, 5)
"""From here Slurm can refuse for minutes to give a list back to a user who has none."""
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class TrackedJob(Notice):
    """A decision, and its job once a poll has shown that."""

    decision: Decision | None = None
    job: Job | None = None


class DispatchPlanner:
    """Applies the dispatch policy to the live queue. The queue's lock protects all of its state."""

    def __init__(self, config: DispatchConfig, queue: PolledQueue, engine: EngineType) -> None:
        self.config, self._queue, self._engine = config, queue, engine
        self.dispatcher: Dispatcher[TrackedJob] | None = None
        self.tracked_jobs: dict[JobKey, TrackedJob] = {}
        self._unmatched: deque[TrackedJob] = deque(maxlen=50_000)
        self._capacity = FreeCapacity(Site(), ())
        self._model: RunTimeModel | None = None
        self._waiting_jobs = Counter[str]()
        self._work_sent = defaultdict[str, float](float)
        """To each partition since the last poll. The roll-outs may not have it yet, and a burst of
        jobs must not all go where the first would do best."""

    def choose(self, submission: Submission, sent: float) -> str:
        """The one partition that a job being submitted should go to; empty to leave it be."""
        with self._queue.locked() as snapshot:
            if self.dispatcher is None or not (usable := _usable(submission, snapshot)):
                return ""
            tracked = TrackedJob(usable[0]._replace(partition=submission.partition), sent)
            if self.config.places_by_finish:
                # A partition in which it only might run could still be the first to start it.
                if len(usable) < max(
                    2, len(snapshot.forecaster.runnable(submission, snapshot.now))
                ):
                    return ""
                idle, waits = [], expected_waits(submission, usable, snapshot)
            else:
                capacity, waits = self._capacity.after(self._queue.unconfirmed()), {}
                idle = [each.partition for each in usable if capacity.holds(each)]
            names = [each.partition for each in usable]
            decision = self._place(tracked, names, snapshot, idle, waits)
            self._unmatched.append(tracked)
            if len(decision.partitions) > 1:
                return ""
            self._work_sent[decision.partitions[0]] += decision.processing_time
        return decision.partitions[0]

    def confined_until(self) -> dict[int, int]:
        """By job id."""
        return {
            tracked.job.job_id: tracked.decision.confined_until
            for tracked in self.tracked_jobs.values()
            if tracked.job and tracked.decision and tracked.decision.rule is PlacementRule.SOONER
        }

    def follow(self, polled: int) -> dict[int, int]:
        """Catch up with the latest poll. Returns the site factors of pending jobs, by their ids."""
        snapshot = self._queue.snapshot()
        capacity = FreeCapacity(snapshot.site, snapshot.job_index.jobs)
        competing = _competing(snapshot)
        waiting = Counter(
            name for job in competing.values() if not job.start for name in job.request.partitions
        )
        with self._queue.locked():
            self._configure(snapshot)
            due = NoticeMatcher(self._take_due(polled))
            self._capacity, self._waiting_jobs = capacity, waiting
            self._work_sent.clear()
        kept = {}
        for key, job in competing.items():
            tracked = self.tracked_jobs.get(key) or (
                due.take(job) if job.array_task is None else None
            )
            if tracked or self._is_ours(job):
                kept[key] = self._update(tracked or TrackedJob(job.request, job.submit), job)
        with self._queue.locked():
            gone = (self.tracked_jobs[key] for key in self.tracked_jobs.keys() - kept.keys())
            for tracked in chain(gone, *due.unpaired.values()):
                assert self.dispatcher is not None
                self.dispatcher.withdraw(tracked)
            self.tracked_jobs = kept
        return {
            tracked.job.job_id: tracked.decision.site_factor(
                snapshot.now, self.config.site_factor_cap
            )
            for tracked in kept.values()
            if tracked.job and tracked.decision and tracked.job.state is State.PENDING
        }

    def _is_ours(self, job: Job) -> bool:
        names = job.request.partitions
        return len(names) > 1 or names[0] in self.config.partitions or bool(narrowing_of(job))

    def _configure(self, snapshot: QueueSnapshot) -> None:
        machines, model = machines_of(snapshot.site), snapshot.forecaster.models.run_time
        if self.dispatcher is None or list(self.dispatcher.machines) != machines:
            self.dispatcher = Dispatcher(machines, self.config.settings(), self._engine)
            self._model = None
            for name in set(self.config.partitions) - {machine.name for machine in machines}:
                _log.warning("dispatch.partitions names %r, but there is no such partition", name)
            self.tracked_jobs.clear()
            self._unmatched.clear()
        if model and model is not self._model:
            self.dispatcher.load(model)
            self._model = model

    def _take_due(self, polled: int) -> Iterator[TrackedJob]:
        """Those whose jobs this poll must show, unless Slurm refused them."""
        while self._unmatched and self._unmatched[0].sent < polled:
            yield self._unmatched.popleft()

    def _update(self, tracked: TrackedJob, job: Job) -> TrackedJob:
        """A job is placed when it is new to us, and again if it is edited or goes elsewhere."""
        old, names = tracked.job, job.request.partitions
        if old and (old.request, old.queued_at) == (job.request, job.queued_at):
            tracked.job = job
            return tracked
        with self._queue.locked() as snapshot:
            decision, tracked.job, tracked.request = tracked.decision, job, job.request
            if old or decision is None or not set(decision.partitions) <= set(names):
                self._place(tracked, names, snapshot)
        if old is None and (first := decision or tracked.decision) and len(first.allowed) > 1:
            _log.info(
                "%s: job %d: %s", self.config.mode, job.key.base_id, first.reason(snapshot.now)
            )
        return tracked

    def _place(
        self,
        tracked: TrackedJob,
        allowed: list[str],
        snapshot: QueueSnapshot,
        idle: Sequence[str] = (),
        waits: Mapping[str, float] = {},
    ) -> Decision:
        assert self.dispatcher is not None
        request, now = tracked.request._replace(partition=allowed[0]), snapshot.now
        guess = estimate(snapshot.forecaster.user_history, self._model, request, now)
        queued_at = tracked.job.queued_at if tracked.job else None
        outlooks = {}
        if self.config.places_by_finish and len(allowed) > 1:
            machines, speeds = [Machine(name, 1) for name in allowed], snapshot.forecaster.speeds
            run_times = run_times_on(machines, guess, self._model, speeds)
            for name, run_time in zip(allowed, run_times, strict=True):
                wait = waits.get(name, math.inf) + self._work_sent[name]
                outlooks[name] = Outlook(wait, run_time, self._waiting_jobs[name])
        tracked.decision = self.dispatcher.place(
            *(tracked, request, guess, now),
            allowed=allowed,
            idle=idle,
            queued_at=queued_at,
            outlooks=outlooks,
        )
        return tracked.decision


def _competing(snapshot: QueueSnapshot) -> dict[JobKey, Job]:
    """Queued and running jobs, oldest first. An array's waiting tasks go as one job."""
    known = {machine.name for machine in machines_of(snapshot.site)}
    jobs: dict[JobKey, Job] = {}
    for job in sorted(snapshot.job_index.jobs, key=lambda each: each.key):
        is_competing = not job.state.is_over and (job.start or job.queued_at)
        if is_competing and known.issuperset(job.request.partitions):
            jobs.setdefault(job.key if job.start else job.key._replace(task=-1), job)
    return jobs


def _usable(submission: Submission, snapshot: QueueSnapshot) -> list[Request]:
    """The job in each partition that it lists and can really run in. None without a limit of its
    own, since the partition would then decide that too; none before accounting has been read."""
    if submission.deferral or submission.time_limit is None or not snapshot.limits.is_known:
        return []
    return [
        request
        for request in snapshot.forecaster.runnable(submission, snapshot.now)
        if surely_fits(request, submission, snapshot.site)
        if snapshot.site.config.version < _NEEDS_ASSOCIATION
        or snapshot.limits.association(request.user, request.account, request.partition)
    ]
