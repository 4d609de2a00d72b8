"""From a submission to a forecast: defaults, sanity, features, models."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from swhen.features.extractor import REPLAY_WINDOW, QueuedJob
from swhen.features.state import QueueState
from swhen.history.inferred_site import infer_site
from swhen.history.store import Store
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.curve import WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.events import Change, Event, timeline_until
from swhen.jobs.forecast import Forecast, RunTime, Status
from swhen.jobs.job import Job, Request
from swhen.jobs.obstacles import beyond_the_history
from swhen.jobs.outages import outage, reserved
from swhen.jobs.site import Site
from swhen.jobs.submission import HETEROGENEOUS, Submission
from swhen.jobs.totals import caveat, least_submission, partitions_for, to_request, with_whole_nodes
from swhen.projection.preemption import can_be_preempted
from swhen.runtime import training as run_time_training
from swhen.runtime.draws import RunTimeDraws
from swhen.runtime.model import RunTimeModel
from swhen.runtime.predictor import RunTimePredictor
from swhen.runtime.speeds import PartitionSpeeds
from swhen.runtime.user_history import UserHistory
from swhen.sched.feasibility import objection
from swhen.wait import training
from swhen.wait.correction import Correction
from swhen.wait.model import WaitModel
from swhen.wait.registry import MODELS
from swhen.wait.remaining_wait import remaining_wait
from swhen.wait.risks import RiskStats

_MAX_SUBMISSIONS = 20_000
MAX_RECALLED = 150_000
"""The most past jobs that a forecaster starts from, which bounds the daemon's memory."""


@dataclass(frozen=True)
class Models:
    """The wait and run-time models of a store, as far as they could be loaded."""

    wait: WaitModel | None
    run_time: RunTimeModel | None
    why_no_wait_model: str = ""
    load_error: str = ""
    """Why one that is stored could not be loaded."""

    correction: Correction | None = None

    @classmethod
    def load(cls, store: Store, name: str) -> Self:
        try:
            run_time, load_error = run_time_training.load(store), ""
        except SwhenError as error:
            run_time, load_error = None, str(error)
        try:
            wait, correction = training.load(store, name), training.load_correction(store, name)
        except SwhenError as error:
            return cls(None, run_time, str(error), str(error))
        why = "" if wait else f"no {name} model has been trained yet"
        return cls(wait, run_time, why, load_error, correction)

    def with_fallback(self, old: "Models") -> "Models":
        """With the old ones in place of any that are missing."""
        wait = self.wait or old.wait
        why, correction = (
            "" if wait else self.why_no_wait_model,
            (self if self.wait else old).correction,
        )
        return Models(wait, self.run_time or old.run_time, why, correction=correction)


class Forecaster:
    """Models, and the state that they read. Many threads may ask, but not while it changes."""

    def __init__(self, store: Store, model: str, site: Site) -> None:
        self.state = QueueState(site, MODELS[model].extractors)
        self._run_times = RunTimePredictor(None)
        self._latest_requests: dict[str, Request] = {}
        self.record = RiskStats()
        self.draws = RunTimeDraws()
        self.speeds = PartitionSpeeds()
        self.submissions: deque[tuple[int, Request]] = deque(maxlen=_MAX_SUBMISSIONS)
        """The latest jobs to queue, and when."""
        self.limits = AccountingLimits()
        self.locked: Callable[[], AbstractContextManager[None]] = nullcontext
        """Entered for each look at the state. Whoever changes that meanwhile sets its lock here."""
        self.use(Models.load(store, model))

    @classmethod
    def at_last_submission(cls, store: Store, model: str) -> tuple[Self, int]:
        """A forecaster for the moment that a history's last job came, and that moment."""
        now = store.jobs.last_submission()
        if now is None:
            raise SwhenError("the history has no jobs; `swhen import LOG` adds some")
        jobs = store.jobs.recent(training.TRAINING_SPAN, MAX_RECALLED)
        forecaster = cls(store, model, infer_site(store.site(), jobs))
        forecaster.replay(
            (job for job in jobs if (job.end or now) >= now - REPLAY_WINDOW), until=now
        )
        return forecaster, now

    @property
    def site(self) -> Site:
        return self.state.site

    def use(self, models: Models) -> None:
        self.models, self._run_times.model = models, models.run_time

    def replay(self, jobs: Iterable[Job], until: float) -> None:
        for event in timeline_until(jobs, until):
            self.apply(event)

    def apply(self, event: Event) -> None:
        self.state.apply(event)
        self._run_times.apply(event)
        job = event.job
        self._latest_requests[job.request.user] = job.request
        if event.change is Change.QUEUED:
            self.submissions.append((event.time, job.request))
            self.record.queued(job, self.run_time(job.request, event.time))
        if event.change is Change.ENDED:
            self.record.ended(job)
            self.draws.learn(job)
            self.speeds.learn(job, job.request.partition)

    def requests(self, submission: Submission) -> list[Request]:
        """One for each partition, with the defaults. Without accounting to ask, the account and
        QOS are by default those that the user last had."""
        site, user = self.site, submission.user
        latest = self._latest_requests.get(user, Request())
        account = submission.account or self.limits.default_accounts.get(user, latest.account)

        def completed(partition: str) -> Request:
            association = self.limits.association(user, account, partition)
            qos = submission.qos or (association.default_qos if association else latest.qos)
            return to_request(submission._replace(account=account, qos=qos), partition, site)

        return [completed(name) for name in partitions_for(submission, site)]

    def forecast(self, submission: Submission, now: int) -> Forecast:
        """For a job that would be submitted now, from the history alone."""
        site, requests = self.site, self.requests(submission)
        # Slurm passes over a partition that is too small, but refuses a list with an unknown one.
        unknown = [each for each in requests if not site.partition(each.partition)]
        verdict = self._screen(unknown or requests, now, submission)
        if isinstance(verdict, Forecast):
            return verdict
        is_exclusive = submission.is_exclusive
        needs = [with_whole_nodes(each, site) for each in verdict] if is_exclusive else verdict
        best = self._best_of(
            verdict, [self.features_of(QueuedJob(each, now), now) for each in needs], now
        )
        return replace(best, caveat=words) if (words := caveat(submission, site)) else best

    def forecast_pending(self, job: Job, now: int) -> Forecast:
        """For the rest of the wait of a job that is in the queue."""
        requests = [job.request._replace(partition=name) for name in job.request.partitions]
        verdict = self._screen(requests, now, Submission(), job)
        if isinstance(verdict, Forecast):
            return verdict
        model, request = self.models.wait, verdict[0]
        assert model is not None
        entry = self.state.pending.get(job.key) or QueuedJob(job.request, now)
        with self.locked():
            wait = remaining_wait(model, self.state, entry, now)
        return Forecast(Status.OK, now, "", request, wait, self.run_time(request, now), model.name)

    def runnable(self, submission: Submission, now: int) -> list[Request]:
        """Those of its requests against which nothing is known."""
        site = self.site
        return [
            each
            for each in self.requests(submission)
            if not self._objection(each, submission)
            if not outage(each, site, now)
        ]

    @property
    def user_history(self) -> UserHistory:
        return self._run_times.history

    def features_of(self, entry: QueuedJob, now: int) -> list[float]:
        with self.locked():
            return self.state.features_of(entry, now)

    def run_time(self, request: Request, now: int) -> RunTime | None:
        with self.locked():
            return self._run_times.predict(request._replace(partition=request.partitions[0]), now)

    def preemption_risk(self, partition: str, qos: str = "") -> float | None:
        """The share of its recent jobs that were preempted; None where none can be."""
        rules = self.site.partition(partition)
        can_be = bool(rules and rules.is_preemptible)
        if self.site.config.preempt_type:
            can_be = can_be_preempted(partition, qos, self.site, self.limits)
        return self.record.preempted_share(partition) if can_be else None

    def _objection(self, request: Request, shape: Submission, job: Job | None = None) -> str:
        asked = (job.submission or least_submission(request)) if job else shape
        asked = asked._replace(account=request.account, qos=request.qos)
        return objection(asked, request.partition, self.site, self.limits, job is not None)

    def _screen(
        self, requests: list[Request], now: int, shape: Submission, job: Job | None = None
    ) -> list[Request] | Forecast:
        """The requests that can have odds, or else the answer that says why none can.

        Slurm has checked the rights of a `job` that it holds, and if it lets that job compete it
        knows of a way round the partition's limits, such as a QOS.
        """
        site = self.site
        competes = job is not None and job.waiting.reason in ("Priority", "Resources")
        checks: list[tuple[Status, Callable[[Request], str]]] = [
            (Status.CANNOT_RUN, lambda each: "" if competes else self._objection(each, shape, job)),
            (Status.DEFERRED, lambda _: shape.deferral),
            (
                Status.BLOCKED,
                lambda _: shape.reservation and reserved(shape.reservation, site, now),
            ),
            (Status.BLOCKED, lambda each: outage(each, site, now)),
            (Status.TOO_LITTLE_HISTORY, lambda _: self.models.why_no_wait_model),
            (Status.TOO_LITTLE_HISTORY, lambda each: beyond_the_history(each, site)),
            (Status.BLOCKED, lambda _: HETEROGENEOUS if shape.is_heterogeneous else ""),
        ]
        for status, check in checks:
            reasons = [check(each) for each in requests]
            if all(reasons):
                reason = "; ".join(dict.fromkeys(reasons))
                run_time = self.run_time(requests[0], now)
                return Forecast(status, now, reason, requests[0], None, run_time)
            if any(reasons):
                requests = [each for each, why in zip(requests, reasons, strict=True) if not why]
        return requests

    def _best_of(self, requests: list[Request], rows: list[list[float]], now: int) -> Forecast:
        """A job with several partitions gets, at each horizon, the best of their odds: it starts
        at least as soon as in any one of them."""
        model = self.models.wait
        assert model is not None
        curves = model.predict(np.array(rows, float)).tolist()
        best, request = max(zip(curves, requests, strict=True), key=lambda pair: sum(pair[0]))
        wait = WaitCurve(tuple(map(max, *curves) if len(curves) > 1 else best))
        return Forecast(Status.OK, now, "", request, wait, self.run_time(request, now), model.name)
