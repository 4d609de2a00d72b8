"""Forecasts on a live cluster: the roll-outs set the odds, and learning corrects them."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from swhen.features.extractor import QueuedJob
from swhen.jobs.curve import WaitCurve
from swhen.jobs.forecast import Forecast, NoStartError, RunTime, Status
from swhen.jobs.job import Job, Request
from swhen.jobs.submission import HETEROGENEOUS, Submission
from swhen.jobs.units import HOUR
from swhen.projection.causes import TOO_LATE, Cause, Causes, MaySee, misses_deadline
from swhen.projection.new_jobs import new_job
from swhen.projection.odds import Odds
from swhen.projection.projection import Projection, Prospect
from swhen.runtime.distribution import run_time_at
from swhen.wait.forecaster import Forecaster
from swhen.wait.samples import Floats

_USUAL_DOUBT, _DOUBT_IF_UNMODELLED = 0.04, 0.3
"""The share of cases in which the history, and not the model, has the last word."""
_HISTORY_COUNTS_UNTIL = HOUR
"""A small doubt hardly moves a longer wait, and is then not worth the time that the trees take."""
_OVERDUE = "Slurm has not started it although it seems to fit, so these odds are only a guess"
_LONG_QUEUE = "the queue is too long to follow job by job that far, so these odds are rough"
NO_HISTORY = "with no history to learn from yet, these odds rest on the queue alone"


class RuleForecaster(NamedTuple):
    """For one moment."""

    forecaster: Forecaster
    projection: Projection
    now: int

    def forecast(
        self, submission: Submission, is_rough: bool = False, may_see: MaySee | None = None
    ) -> Forecast:
        """For a job that would be submitted now. A rough one is quicker, and right only in its
        median. By default the asker is the job's user."""
        components = [self.job_for(each) for each in (submission, *submission.components)]
        job, is_private = components[0], self.projection.model.site.has_private_jobs
        may_see = may_see or (lambda user: user == submission.user or not is_private)
        try:
            self.projection.model.resolver.resolved(submission)
            if submission.untimed_deferral:
                raise NoStartError(Status.DEFERRED, submission.untimed_deferral)
            if submission.is_heterogeneous and not submission.components:
                raise NoStartError(Status.BLOCKED, HETEROGENEOUS)
            prospect = self.projection.of_new_job(components, may_see=may_see)
        except NoStartError as error:
            return self.without_odds(job.request, error.status, str(error))
        return self.explained(prospect, may_see, is_rough)[0]

    def rough_forecast(self, submission: Submission) -> Forecast:
        return self.forecast(submission, is_rough=True)

    def explained(
        self, prospect: Prospect, may_see: MaySee, is_rough: bool = False
    ) -> tuple[Forecast, Cause]:
        job, demand = prospect.job, prospect.place.resolved.demand
        request = job.request._replace(partition=demand.layout.partition)
        if job.submission and "," in job.submission.partition and job.key not in self._pending:
            request = self.job_for(job.submission._replace(partition=request.partition)).request
        cause = Causes(self.projection, self.now, may_see).obstacle(prospect)
        never_starts = prospect.starts.min() == np.inf or misses_deadline(prospect)
        if cause.status is Status.CANNOT_RUN or never_starts:
            cause = cause if cause.why else _why_never(prospect)
            return self.without_odds(request, cause.status, cause.why), cause
        model, features = self.forecaster.models.wait, None
        is_soon = (
            prospect.starts.min() - (self.now - self.projection.moment) < _HISTORY_COUNTS_UNTIL
        )
        needs_history = not is_rough and (is_soon or prospect.unmodelled)
        if model and (self.forecaster.models.correction or needs_history):
            entry = self._pending.get(job.key) or QueuedJob(request, self.now)
            features = np.array([self.forecaster.features_of(entry, self.now)])
        caveat = _LONG_QUEUE if prospect.is_rough else "" if model else NO_HISTORY
        if prospect.unmodelled:
            left_out = ", ".join(prospect.unmodelled)
            caveat = f"these odds leave out {left_out}, so the job may well wait longer"
        wait = self.curve(prospect, self.odds(prospect, features), features)
        if prospect.is_overdue:
            wait, caveat = self.odds(prospect, None, doubt=1).curve(), _OVERDUE
        run_time, name = (
            self._run_time(request),
            model.name if model else "rules",
        )
        reason = "" if cause.status is Status.OK else cause.why
        return Forecast(
            cause.status, self.now, reason, request, wait, run_time, name, caveat=caveat
        ), cause

    def odds(self, prospect: Prospect, features: Floats | None, doubt: float = 0) -> Odds:
        """Before the correction. `features` is a table of one row."""
        age, model = self.now - self.projection.moment, self.forecaster.models.wait
        floor = max(0, prospect.floor - age)
        history = model.predict(features)[0] if model and features is not None else None
        doubt = doubt or (_DOUBT_IF_UNMODELLED if prospect.unmodelled else _USUAL_DOUBT)
        odds = Odds.of(prospect.starts - age, floor, prospect.overtaking, prospect.arrivals)
        return odds.doubted(history, doubt, floor)

    def curve(self, prospect: Prospect, odds: Odds, features: Floats | None) -> WaitCurve:
        """The correction has learnt only from jobs that compete, so it leaves others alone."""
        correction = self.forecaster.models.correction
        competes = not prospect.waited_for and prospect.floor <= self.now - self.projection.moment
        if correction and features is not None and competes:
            odds = odds.corrected(correction.predict(features, odds.at_horizons[None])[0])
        return odds.curve()

    def job_for(self, submission: Submission, serial: int = 0) -> Job:
        return new_job(submission, self.forecaster.requests(submission)[0], self.now, serial)

    def without_odds(self, request: Request, status: Status, reason: str) -> Forecast:
        run_time = self._run_time(request)
        return Forecast(status, self.now, reason, request, None, run_time)

    def _run_time(self, request: Request) -> RunTime | None:
        """Until there is a model, the median is that of the roll-outs, as a queued job's is."""
        predicted = self.forecaster.run_time(request, self.now)
        if predicted is None or self.forecaster.models.run_time:
            return predicted
        median = math.ceil(run_time_at([0.5], self.forecaster.draws, request, elapsed=0).item())
        return RunTime(median, max(median, predicted.upper_bound))

    @property
    def _pending(self) -> dict[Hashable, QueuedJob]:
        return self.forecaster.state.pending


def _why_never(prospect: Prospect) -> Cause:
    if prospect.job.submission and prospect.job.submission.deadline:
        return Cause(Status.CANNOT_RUN, TOO_LATE)
    return Cause(Status.BLOCKED, "it waits for something to which no end is in sight")
