"""The daemon's copy of a live queue, kept up by polls and by the plugin's notices."""

import math
import time
from array import array
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from swhen.features.extractor import REPLAY_WINDOW
from swhen.history.snapshot_table import Snapshot
from swhen.history.store import Store
from swhen.jobs.array_tasks import count_tasks
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.events import Change, Event, timeline
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.job import Job, JobKey, Request, State
from swhen.jobs.job_index import JobIndex
from swhen.jobs.left_out import omissions
from swhen.jobs.oversized import oversized_totals, within_bounds
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.jobs.wording import span
from swhen.projection.new_jobs import new_job
from swhen.service.queue import first_forecasts
from swhen.service.queue.cache import QueueCache, QueueSnapshot, QueueUnavailableError
from swhen.service.queue.job_diff import events_between, merge, presume_over
from swhen.service.queue.projector import PolledState, Projector
from swhen.service.queue.unconfirmed import UnconfirmedSubmissions
from swhen.service.store_writer import WriteBatch
from swhen.service.workers.poller import Poll, PollFailure
from swhen.wait.forecaster import MAX_RECALLED, Forecaster, Models

_MAX_TASKS_NOTED = 100


class LastPoll(NamedTuple):
    """What Slurm last said, however old that is and whatever has become of the forecasts."""

    moment: float
    jobs: Sequence[Job]
    site: Site
    limits: AccountingLimits


class PolledQueue(QueueCache):
    def __init__(self, model: str, stale_after: float, recalled: int = MAX_RECALLED) -> None:
        super().__init__()
        self._model, self._recalled = model, recalled
        self.stale_after = stale_after
        self._forecaster: Forecaster | None = None
        self._unconfirmed = UnconfirmedSubmissions()
        self._jobs: dict[JobKey, Job] = {}
        self._site = Site()
        self._job_index = JobIndex()
        self._limits = AccountingLimits()
        self._submitted: dict[str, float] = {}
        self._fresh_at = -math.inf
        self._failure: PollFailure | None = None
        self.projector = Projector(self._announce)
        self._noted = 0
        self.described = 0
        """Every change to a partition before this second is in the snapshot."""

    def snapshot(self) -> QueueSnapshot:
        now, age, failure = int(time.time()), time.monotonic() - self._fresh_at, self._failure
        if failure and failure.status is Status.PARTIAL_VIEW:
            raise QueueUnavailableError(Forecast(failure.status, now, failure.reason))
        cause = f": {failure.reason}" if failure else ""
        if self._forecaster is None or not self.polled:
            raise QueueUnavailableError(
                Forecast(Status.STALE, now, f"swhend has not read the queue yet{cause}")
            )
        if age > self.stale_after:
            reason = f"swhend last read the queue {span(age)} ago{cause}"
            raise QueueUnavailableError(Forecast(Status.STALE, now, reason, snapshot_age=age))
        projection = self.projector.latest
        is_behind = not projection or self.polled - projection.moment > self.stale_after
        if is_behind and (self.projector.failure or (self._site.named_nodes and not projection)):
            reason = self.projector.failure or "swhend has not rolled the queue forward yet"
            raise QueueUnavailableError(Forecast(Status.STALE, now, reason, snapshot_age=age))
        known = self._forecaster, self._site, self._limits, self._job_index
        return QueueSnapshot(*known, now, age, projection)

    def last_poll(self) -> LastPoll:
        return LastPoll(self.polled, self._job_index.jobs, self._site, self._limits)

    def is_about_to_catch_up(self) -> bool:
        return self.projector.is_about_to_catch_up()

    def catch_up(self) -> None:
        self.projector.catch_up()

    def age(self) -> float | None:
        return time.monotonic() - self._fresh_at if self.polled else None

    def counts(self) -> tuple[int, int]:
        """The jobs that are pending, and those that run."""
        jobs = self._job_index.jobs
        pending = count_tasks(job for job in jobs if job.state is State.PENDING)
        return pending, sum(job.state is State.RUNNING for job in jobs)

    def last_submission_of(self, user: str) -> float:
        return self._submitted.get(user, 0)

    def unconfirmed(self) -> list[Request]:
        """The submissions since the last poll."""
        return self._unconfirmed.requests()

    def adopt(self, limits: AccountingLimits) -> None:
        self._limits = limits
        if self._forecaster:
            self._forecaster.limits = limits

    def notice(self, submission: Submission, tasks: int, sent: float) -> None:
        """Count a submission as queued until a poll decides."""
        self._submitted[submission.user] = sent
        with self._locked():
            if not self._forecaster or submission.deferral or sent < self.polled:
                return
            requests = self._forecaster.requests(submission)
            request = requests[0]._replace(partition=",".join(each.partition for each in requests))
            if oversized_totals(request):
                return
            tasks, self._noted = min(tasks, _MAX_TASKS_NOTED), self._noted + 1
            for _ in range(tasks):
                self._unconfirmed.add(request, sent)
            job = new_job(submission, request, int(sent), self._noted)
        self.projector.add([job._replace(array_id=job.job_id, array_task=n) for n in range(tasks)])

    def fail(self, failure: PollFailure) -> None:
        self._failure = failure

    def update(self, poll: Poll, store: Store) -> WriteBatch:
        """Take in a poll. Returns the changed jobs, and what the new ones met and were told."""
        fresh_at = time.monotonic() - max(0.0, time.time() - poll.moment)
        if poll.is_first or self._forecaster is None:
            self._jobs, self._site = {job.key: job for job in poll.changed}, poll.site
            self._rebuild(store, poll.moment)
            record = WriteBatch(poll.changed, polled=poll.moment, site=poll.site)
        else:
            changed, events = self._absorb(poll)
            snapshots = self._advance(self._forecaster, poll, events)
            record = self._with_forecasts(self._forecaster, changed, snapshots, poll)
        self._job_index, self._fresh_at = JobIndex(self._jobs.values()), fresh_at
        self.polled, self.described, self._failure = poll.moment, poll.described, None
        assert self._forecaster is not None
        if poll.site.named_nodes:
            learnt = self._forecaster.draws, tuple(self._forecaster.submissions)
            known = self._job_index, poll.site, self._limits, poll.details
            self.projector.follow(PolledState(poll.moment, *known, *learnt))
        else:
            self._announce(poll.moment)
        return record

    def _with_forecasts(
        self, forecaster: Forecaster, changed: list[Job], snapshots: list[Snapshot], poll: Poll
    ) -> WriteBatch:
        if before := self.projector.confirmed:
            told = list(first_forecasts.by_rules(forecaster, before, snapshots, self._jobs))
        else:
            told = list(first_forecasts.by_history(forecaster, snapshots))
        kept = {each.key: each for each in (*snapshots, *(snapshot for snapshot, _ in told))}
        forecasts = [(snapshot.key, snapshot.taken, curve) for snapshot, curve in told]
        return WriteBatch(changed, list(kept.values()), forecasts, poll.moment, poll.site)

    def rebuild(self, store: Store) -> None:
        """Start over from the store's models and recent history. The old answers until then."""
        if self.polled:
            self._rebuild(store, self.polled)

    def _rebuild(self, store: Store, polled: int) -> None:
        recent = store.jobs.recent(REPLAY_WINDOW, self._recalled, polled)
        parts = (part for job in recent for part in (job, *job.companions))
        jobs = {job.key: job for job in parts if job.state.is_over} | self._jobs
        forecaster = Forecaster(store, self._model, self._site)
        forecaster.limits = self._limits
        for event in timeline(sorted(map(within_bounds, jobs.values()), key=lambda job: job.key)):
            try:
                _apply(event, forecaster)
            except Exception as error:
                omissions.add("job", event.job.key.base_id, "modelled", error)
        if self._forecaster:
            forecaster.use(forecaster.models.with_fallback(self._forecaster.models))
        with self._locked():
            self._forecaster, forecaster.locked = forecaster, self._locked
            self._unconfirmed.settle(polled)
            self._unconfirmed.join(forecaster.state)

    def adopt_models(self, models: Models, store: Store) -> None:
        with self._locked():
            if self._forecaster:
                self._forecaster.use(models.with_fallback(self._forecaster.models))

    def left_unseen(self, store: Store) -> list[Job]:
        """Stored jobs that are said to wait or run, though Slurm no longer has them."""
        ids = {job.job_id for job in self._jobs.values()}
        last_seen = store.meta("last_poll") or 0
        return [
            presume_over(job, min(last_seen, (job.start or last_seen) + _limit(job)))
            for job in store.jobs.unfinished()
            if job.submit < self.polled and job.key not in self._jobs and job.job_id not in ids
        ]

    def _absorb(self, poll: Poll) -> tuple[list[Job], list[tuple[Event, bool]]]:
        """The changed jobs, and their events, each with whether it calls for a snapshot."""
        sightings: list[tuple[Job | None, Job]] = [
            (old, merge(old, job)) for job in poll.changed if (old := self._jobs.get(job.key))
        ]
        new_jobs = (job for job in poll.changed if job.key not in self._jobs)
        sightings += [(None, job) for job in self._unconfirmed.confirm(new_jobs)]
        self._jobs.update((job.key, job) for _, job in sightings)
        for key in poll.gone:
            if (old := self._jobs.pop(key, None)) and not old.state.is_over:
                sightings.append((old, presume_over(old, poll.moment)))
        tasks = Counter[int | None]()

        def is_snapshot_due(old: Job | None, event: Event) -> bool:
            """Of an array only for the first tasks, and not for those that move up later."""
            if old and old.queued_at == event.time:
                return False
            if event.job.array_task is None:
                return True
            tasks[event.job.array_id] += 1
            has_moved_up = not old and event.time < self.polled
            return tasks[event.job.array_id] <= first_forecasts.MOST_JOBS and not has_moved_up

        events = [
            (event, event.change is Change.QUEUED and is_snapshot_due(old, event))
            for old, new in sightings
            for event in events_between(old and within_bounds(old), within_bounds(new))
        ]
        events.sort(key=lambda pair: (pair[0].time, pair[0].change, pair[0].job.key))
        return [new for _, new in sightings], events

    def _advance(
        self, forecaster: Forecaster, poll: Poll, events: list[tuple[Event, bool]]
    ) -> list[Snapshot]:
        state, snapshots = forecaster.state, []
        with self._locked():
            self._unconfirmed.leave()
            if poll.site != self._site:
                state.describe(poll.site)
            for event, is_snapshot_due in events:
                self._give_way()
                try:
                    if is_snapshot_due:
                        state.withdraw(event.job.key)
                        features = array("d", state.features(event.job.request, event.time))
                        snapshots.append(Snapshot(event.job.key, event.time, state.names, features))
                    _apply(event, forecaster)
                except Exception as error:
                    omissions.add("job", event.job.key.base_id, "modelled", error)
            self._unconfirmed.settle(poll.moment)
            self._unconfirmed.join(state)
        self._site = poll.site
        return snapshots


def _apply(event: Event, forecaster: Forecaster) -> None:
    """A companion is load, and nothing is learnt from it."""
    (forecaster.state if event.job.companion_of else forecaster).apply(event)


def _limit(job: Job) -> int:
    return job.request.time_limit or REPLAY_WINDOW
