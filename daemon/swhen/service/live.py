"""The daemon's view of the cluster: advanced by one thread, and asked by many."""

import logging
import math
import threading
import time
from dataclasses import replace

from swhen.cluster.gauge import MEMORY
from swhen.history.snapshot_table import Snapshot
from swhen.history.store import Store
from swhen.jobs.events import Change, Event
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.job import Job, JobKey
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.jobs.wording import span
from swhen.service.changes import events_between, merge, presume_over
from swhen.service.poller import Poll, Trouble
from swhen.service.provisional import Provisional
from swhen.wait.forecaster import Forecaster, Models

_TURN_SECONDS = 0.002
"""A long poll is applied in turns of this length, so that answers get the lock in between."""
_MAX_TASKS_NOTED = 100

_log = logging.getLogger(__name__)


class LiveQueue:
    def __init__(self, model: str, stale_after: float) -> None:
        self._model = model
        self._stale_after = stale_after
        self._lock = threading.Lock()
        self._forecaster: Forecaster | None = None
        self._provisional = Provisional()
        self._jobs: dict[JobKey, Job] = {}
        self._site = Site()
        self._polled = 0
        self._fresh_at = -math.inf
        self._trouble: Trouble | None = None

    def forecast(self, submission: Submission) -> Forecast:
        now, age = int(time.time()), time.monotonic() - self._fresh_at
        with self._lock:
            trouble = self._trouble
            if trouble and trouble.status is Status.PARTIAL_VIEW:
                return Forecast(trouble.status, now, trouble.reason)
            cause = f": {trouble.reason}" if trouble else ""
            if self._forecaster is None:
                return Forecast(Status.STALE, now, f"swhend has not read the queue yet{cause}")
            if age > self._stale_after:
                reason = f"swhend last read the queue {span(age)} ago{cause}"
                return Forecast(Status.STALE, now, reason, snapshot_age=age)
            return replace(self._forecaster.forecast(submission, now), snapshot_age=age)

    def notice(self, submission: Submission, tasks: int, sent: float) -> None:
        """Count a submission as queued until a poll decides."""
        with self._lock:
            if self._forecaster and not submission.deferral:
                requests = self._forecaster.requests(submission)
                partitions = ",".join(request.partition for request in requests)
                for _ in range(min(tasks, _MAX_TASKS_NOTED)):
                    self._provisional.add(requests[0]._replace(partition=partitions), sent)

    def fail(self, trouble: Trouble) -> None:
        if trouble != self._trouble:
            _log.warning("cannot read the whole queue: %s", trouble.reason)
        self._trouble = trouble

    def update(self, poll: Poll, store: Store) -> tuple[list[Job], list[Snapshot]]:
        """Take in a poll. Returns the jobs that it changed, and the snapshots that they met."""
        arrived = time.monotonic() - max(0.0, time.time() - poll.moment)
        if poll.is_first or self._forecaster is None:
            self._jobs, self._site = {job.key: job for job in poll.changed}, poll.site
            self._polled = poll.moment
            self.rebuild(store, fresh_at=arrived)
            changed, snapshots = poll.changed, []
        else:
            changed, events = self._absorb(poll)
            snapshots = self._advance(self._forecaster, poll, events)
            self._fresh_at = arrived
        if self._trouble:
            _log.info("reading the queue again")
        self._trouble = None
        return changed, snapshots

    def rebuild(self, store: Store, fresh_at: float | None = None) -> None:
        """Start over from the store's models and recent history. The old answers until then."""
        if not self._polled:
            return
        recent = store.jobs.read(active_since=self._polled - MEMORY)
        jobs = {job.key: job for job in recent if job.state.is_over} | self._jobs
        forecaster = Forecaster(store, self._model, self._site)
        forecaster.replay(sorted(jobs.values(), key=lambda job: job.key), until=math.inf)
        with self._lock:
            self._forecaster, self._fresh_at = forecaster, fresh_at or self._fresh_at
            self._provisional.settle(self._polled)
            self._provisional.join(forecaster.state)

    def reload(self, store: Store) -> None:
        """Swap in the store's models, between two answers."""
        models = Models.load(store, self._model)
        with self._lock:
            if self._forecaster:
                self._forecaster.use(models)

    def left_unseen(self, store: Store) -> list[Job]:
        """Stored jobs that are said to wait or run, though Slurm no longer has them."""
        ids = {job.job_id for job in self._jobs.values()}
        last_seen = store.fact("last_poll") or 0
        return [
            presume_over(job, min(last_seen, (job.start or last_seen) + _limit(job)))
            for job in store.jobs.unfinished()
            if job.submit < self._polled and job.key not in self._jobs and job.job_id not in ids
        ]

    def _absorb(self, poll: Poll) -> tuple[list[Job], list[tuple[Event, bool]]]:
        """The changed jobs, and their events, each with whether it is the job's turn to queue."""
        sightings: list[tuple[Job | None, Job]] = [
            (old, merge(old, job)) for job in poll.changed if (old := self._jobs.get(job.key))
        ]
        new_jobs = (job for job in poll.changed if job.key not in self._jobs)
        sightings += [(None, job) for job in self._provisional.confirm(new_jobs)]
        self._jobs.update((job.key, job) for _, job in sightings)
        for key in poll.gone:
            if (old := self._jobs.pop(key, None)) and not old.state.is_over:
                sightings.append((old, presume_over(old, poll.moment)))
        events = [
            (event, event.change is Change.QUEUED and (not old or old.queued_at != event.time))
            for old, new in sightings
            for event in events_between(old, new)
        ]
        events.sort(key=lambda pair: (pair[0].time, pair[0].change, pair[0].job.key))
        return [new for _, new in sightings], events

    def _advance(
        self, forecaster: Forecaster, poll: Poll, events: list[tuple[Event, bool]]
    ) -> list[Snapshot]:
        state, snapshots = forecaster.state, []
        with self._lock:
            self._provisional.leave()
            if poll.site != self._site:
                state.describe(poll.site)
        turn_began = time.monotonic()
        for event, joins in events:
            with self._lock:
                if joins:
                    state.withdraw(event.job.key)
                    features = state.features(event.job.request, event.time)
                    snapshots.append(Snapshot(event.job.key, event.time, state.names, features))
                forecaster.apply(event)
            if time.monotonic() - turn_began > _TURN_SECONDS:
                time.sleep(_TURN_SECONDS / 4)
                turn_began = time.monotonic()
        with self._lock:
            self._provisional.settle(poll.moment)
            self._provisional.join(state)
        self._site, self._polled = poll.site, poll.moment
        return snapshots


def _limit(job: Job) -> int:
    return job.request.time_limit or MEMORY
