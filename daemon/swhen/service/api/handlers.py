"""The daemon's answers to a caller, whatever way the question came."""

import contextlib
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from swhen.advice import options
from swhen.advice.accuracy import live_accuracy
from swhen.advice.job_report import JobExplainer
from swhen.advice.wait_map import wait_rows
from swhen.api.limits import MAX_BATCH
from swhen.brokering.plans import rank_plans
from swhen.brokering.selection import select_queue
from swhen.history.store import open_store
from swhen.jobs.advice import Accuracy, Advice, Outlook, Outlooks
from swhen.jobs.brokering import Criteria, Placement, Plan, PlanRanking, Queue, Selection
from swhen.jobs.dispatching import DispatchReport
from swhen.jobs.errors import NotFoundError, SwhenError
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.job import Job
from swhen.jobs.status import DaemonStatus
from swhen.jobs.submission import (
    UNTOLD_CONSTRAINTS,
    Submission,
    has_untold_constraints,
    one_for_each_partition,
    with_flags,
)
from swhen.jobs.submission_bounds import check_bounds
from swhen.jobs.wait_map import WaitMap
from swhen.service.api import auth
from swhen.service.api.auth import Caller, RateLimiter
from swhen.service.api.turns import Turns
from swhen.service.dispatching.service import DispatchService
from swhen.service.queue.cache import QueueCache, QueueSnapshot, QueueUnavailableError
from swhen.service.status import StatusTracker

_PATIENCE = 3.0
"""How long a question about a job just submitted waits for the poll that shows it."""
_ADVICE_COST, _ACCURACY_COST = 25, 500
"""In forecasts, against the caller's rate."""


class RequestHandlers:
    def __init__(
        self,
        queue: QueueCache,
        dispatch: DispatchService | None,
        tracker: StatusTracker,
        db: Path,
        forecasts_a_second: float,
    ) -> None:
        self.queue = queue
        self.rate_limiter = RateLimiter(forecasts_a_second)
        self.turns = Turns(self.rate_limiter)
        self._reading_accuracy = threading.Lock()
        self.retraining_wanted = threading.Event()
        self._dispatch, self._tracker, self._db = dispatch, tracker, db

    def forecast(self, caller: Caller, submission: Submission) -> Forecast:
        self.rate_limiter.charge(caller)
        self._wait_for_submissions()
        return self.queue.forecast(_checked(caller, submission), partial(self._may_see, caller))

    def forecasts(self, caller: Caller, submissions: Sequence[Submission]) -> list[Forecast]:
        if len(submissions) > MAX_BATCH:
            raise SwhenError(f"a call may ask for {MAX_BATCH} forecasts, not {len(submissions):,}")
        self.rate_limiter.charge(caller, len(submissions))
        checked = [_checked(caller, submission) for submission in self.turns.in_steps(submissions)]
        self._wait_for_submissions()
        may_see = cache(partial(self._may_see, caller))
        return [self.queue.forecast(each, may_see) for each in self.turns.in_steps(checked)]

    def advise(self, caller: Caller, submission: Submission) -> Advice:
        self.rate_limiter.charge(caller, _ADVICE_COST)
        submission = _checked(caller, submission)

        def ask(option: Submission) -> Forecast:
            self.turns.step()
            return snapshot.forecast(option)

        try:
            snapshot = self.queue.snapshot()
            return options.advise(submission, snapshot.forecaster, ask)
        except QueueUnavailableError as error:
            return Advice((), error.forecast)

    def jobs(
        self, caller: Caller, user: str, with_running: bool = False, offset: int = 0
    ) -> Outlooks:
        user = caller.subject(user)
        is_current = self._catch_up(caller, self.queue.last_submission_of(user))
        snapshot = self.queue.snapshot()
        ids = snapshot.listed_jobs.ids_of(user, with_running)[offset:]
        self.rate_limiter.charge(caller, min(len(ids), MAX_BATCH) + 1)
        outlooks = tuple(
            self._outlook(caller, snapshot, snapshot.listed_jobs.find(each))
            for each in self.turns.in_steps(ids[:MAX_BATCH])
        )
        note = "" if is_current else "jobs submitted in the last moments are not shown yet"
        return Outlooks(outlooks, len(ids) - len(outlooks), note, snapshot.age)

    def job(self, caller: Caller, job_id: int, task: int | None) -> Outlooks:
        """A job that the caller may not see is answered exactly as one that does not exist."""
        self.rate_limiter.charge(caller, _ADVICE_COST)

        def find(snapshot: QueueSnapshot) -> list[Job]:
            tasks = snapshot.listed_jobs.find(job_id, task)
            return [job for job in tasks if self._may_see(caller, job.request.user)]

        if not find(self.queue.snapshot()):
            self._catch_up(caller, time.time())
        if not (tasks := find(snapshot := self.queue.snapshot())):
            name = job_id if task is None else f"{job_id}_{task}"
            reason = f"no job {name} is known: it is long over, just submitted, or not yours to see"
            raise NotFoundError(reason)
        outlook = self._outlook(caller, snapshot, tasks, caller.acts_for(tasks[0].request.user))
        return Outlooks((outlook,), snapshot_age=outlook.forecast.snapshot_age)

    def wait_map(self, caller: Caller, user: str) -> WaitMap:
        self.rate_limiter.charge(caller, 4 * _ADVICE_COST)
        snapshot, may_see = self.queue.snapshot(), cache(partial(self._may_see, caller))

        def ask(job: Submission) -> Forecast:
            self.turns.step()
            return snapshot.forecast(job, is_rough=True, may_see=may_see)

        rows = tuple(wait_rows(snapshot.site, caller.subject(user), ask))
        return WaitMap(rows, snapshot_age=snapshot.age)

    def select_queue(
        self,
        caller: Caller,
        submissions: Sequence[Submission],
        deadline: float | None,
        probability: float | None,
    ) -> Selection:
        each = [one for submission in submissions for one in one_for_each_partition(submission)]
        site = self._site_name()
        queues = [Queue(site, forecast) for forecast in self.forecasts(caller, each)]
        return select_queue(queues, deadline, probability)

    def select_plan(self, caller: Caller, plans: Sequence[Plan], criteria: Criteria) -> PlanRanking:
        parts = [part for plan in plans for part in plan.placements]
        answers = self.forecasts(caller, [part.submission for part in parts])
        forecasts, site = dict(zip(parts, answers, strict=True)), self._site_name()

        def forecast(part: Placement) -> Forecast:
            if site and part.site not in ("", site):
                return Forecast(Status.CANNOT_RUN, 0, f"this daemon answers for {site} alone")
            return forecasts[part]

        return rank_plans(plans, criteria, forecast)

    def accuracy(self, caller: Caller, days: float) -> Accuracy:
        if not 0 < days < math.inf:
            raise SwhenError(f"days must be above 0, not {days}")
        self.rate_limiter.charge(caller, _ACCURACY_COST)
        with self.turns.given_up(), self._reading_accuracy, open_store(self._db) as store:
            return live_accuracy(store, days)

    def dispatch(self, caller: Caller) -> DispatchReport:
        self.rate_limiter.charge(caller, _ADVICE_COST)
        if self._dispatch is None:
            return DispatchReport("off")
        report = self._dispatch.report(cache(partial(self._may_see, caller)))
        return replace(report, review=self._tracker.dispatch_review)

    def status(self, caller: Caller) -> DaemonStatus:
        self.rate_limiter.charge(caller)
        return self._tracker.status()

    def retrain(self, caller: Caller) -> None:
        if not caller.is_operator:
            reason = f"only root and operators may have the daemon retrain, not {caller.name}"
            raise auth.NotAllowedError(reason)
        self.retraining_wanted.set()

    def _outlook(
        self, caller: Caller, snapshot: QueueSnapshot, tasks: Sequence[Job], with_tip: bool = False
    ) -> Outlook:
        may_see = cache(partial(self._may_see, caller))
        explainer = JobExplainer(snapshot.forecaster, snapshot.projection, snapshot.now, may_see)
        outlook = explainer.outlook(tasks, with_tip)
        return replace(outlook, forecast=replace(outlook.forecast, snapshot_age=snapshot.age))

    def _may_see(self, caller: Caller, user: str) -> bool:
        """Users see what squeue would show them. Brokers see only their own users' jobs."""
        is_private = self.queue.snapshot().site.has_private_jobs
        return caller.acts_for(user) or not (is_private or caller.is_broker)

    def _wait_for_submissions(self) -> None:
        if self.queue.is_about_to_catch_up():
            with self.turns.given_up():
                self.queue.catch_up()

    def _catch_up(self, caller: Caller, moment: float) -> bool:
        if self.queue.listed <= moment:
            with (
                contextlib.suppress(auth.RateLimitError),
                self.rate_limiter.slow_call(caller),
                self.turns.given_up(),
            ):
                self.queue.wait_for_poll(moment, _PATIENCE)
        return self.queue.listed > moment

    def _site_name(self) -> str:
        try:
            return self.queue.snapshot().site.name
        except QueueUnavailableError:
            return ""


def _checked(caller: Caller, submission: Submission) -> Submission:
    check_bounds(submission)
    if has_untold_constraints(submission):
        submission = submission._replace(unmodelled=(UNTOLD_CONSTRAINTS,))
    user, now = caller.subject(submission.user), time.time()
    components = tuple(with_flags(each._replace(user=user), now) for each in submission.components)
    return with_flags(submission._replace(user=user, components=components), now)
