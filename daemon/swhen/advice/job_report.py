"""What lies ahead of a job that Slurm has taken, and what its owner can do about it."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from swhen.advice import options
from swhen.advice.ranges import with_ranges
from swhen.jobs.advice import Outlook
from swhen.jobs.array_tasks import count_tasks
from swhen.jobs.arrays import MAX_TASKS
from swhen.jobs.curve import WaitCurve
from swhen.jobs.dependencies import jobs_named_in
from swhen.jobs.forecast import Forecast, NoStartError, Status
from swhen.jobs.job import Job, State
from swhen.jobs.left_out import NOT_MODELLED, omissions
from swhen.jobs.reasons import hold_on
from swhen.jobs.wording import benefit
from swhen.projection.causes import Cause, MaySee
from swhen.projection.odds import Odds
from swhen.projection.projection import Projection
from swhen.projection.resolver import submission_of
from swhen.projection.turn import turn_of
from swhen.runtime.distribution import run_time_at
from swhen.wait.by_rules import RuleForecaster
from swhen.wait.forecaster import Forecaster

_SETTINGS = {"-t": "timelimit", "-p": "partition"}
"""The flags of sbatch whose effect scontrol can have on a pending job."""
_TOO_MANY = f"only {MAX_TASKS:,} waiting tasks are counted, so it may well finish later"


@dataclass(frozen=True)
class JobExplainer:
    """Answers for the jobs of one poll, to one asker. A history alone has no projection."""

    forecaster: Forecaster
    projection: Projection | None
    now: int
    may_see: MaySee

    def outlook(self, tasks: Sequence[Job], with_tip: bool = False) -> Outlook:
        """`tasks` is one job, or those of an array. A failure costs only their odds."""
        try:
            return self._outlook(tasks, with_tip)
        except Exception as error:
            job = tasks[0]
            omissions.add("job", job.key.base_id, "modelled", error)
            status = Status.BLOCKED if job.state is State.PENDING else Status.NOT_WAITING
            forecast = Forecast(status, self.now, NOT_MODELLED, job.request)
            return Outlook(job.key.base_id, job.state.value, forecast, why=NOT_MODELLED)

    def _outlook(self, tasks: Sequence[Job], with_tip: bool) -> Outlook:
        pending = [job for job in tasks if job.state is State.PENDING]
        if pending:
            outlook = self._pending(min(pending, key=_in_turn), with_tip)
        else:
            outlook = self._past(next((job for job in tasks if not job.state.is_over), tasks[0]))
        if tasks[0].array_task is None or (len(tasks) == 1 and pending):
            return outlook
        if len(tasks) == 1:
            return replace(outlook, tasks=count_tasks(tasks))
        starts = [job.start for job in tasks if job.start is not None]
        finish, finish_bound = self._last_finish(tasks)
        forecast, is_cut = outlook.forecast, count_tasks(pending) >= MAX_TASKS
        return replace(
            outlook,
            forecast=replace(forecast, caveat=_TOO_MANY) if is_cut else forecast,
            start=min(starts, default=outlook.start),
            start_bound=None if starts else outlook.start_bound,
            finish=finish,
            finish_bound=finish_bound,
            finish_early=None,
            tasks=count_tasks(tasks),
            tasks_pending=count_tasks(pending),
        )

    def _past(self, job: Job) -> Outlook:
        said = f"the job is over ({job.state})" if job.state.is_over else "the job has started"
        is_suspended = job.state is State.SUSPENDED
        said += ", but is suspended" * is_suspended
        said += f"; it is a companion of job {job.companion_of}" if job.companion_of else ""
        forecast = Forecast(Status.NOT_WAITING, self.now, said, job.request)
        outlook = Outlook(
            job.key.base_id, job.state.value, forecast, waited=job.wait, start=job.start
        )
        if is_suspended:
            return outlook
        finish, bound = self._last_finish([job])
        outlook = replace(outlook, finish=finish, finish_bound=bound)
        if job.state.is_over or job.is_completing or job.start is None:
            return outlook
        return _widened(outlook, *self._ends_at((0.1, 0.9), job))

    def _pending(self, job: Job, with_tip: bool) -> Outlook:
        if projection := self.projection:
            forecast, cause = self._by_rules(job, projection, with_tip)
        else:
            forecast = self.forecaster.forecast_pending(job, self.now)
            cause = Cause(forecast.status, forecast.reason or "it waits its turn")
        start, start_bound = self._likely_and_bound(forecast.wait)
        if projection:
            finish, bound = self._last_finish([job])
        else:
            usual = forecast.run_time.median if forecast.run_time else job.request.time_limit
            finish, bound = start and usual and start + usual, None
        runs, limit = 1, job.request.time_limit or sys.maxsize
        if start and finish:
            # The starts are corrected by what has been learnt, and the roll-outs' finishes are not.
            usual_run = self._ends_at((0.5,), job)[0] - self.now if projection else 1
            runs = min(limit, max(usual_run, finish - start))
        forecast = with_ranges(forecast, self.forecaster.draws)
        outlook = Outlook(
            job.key.base_id,
            job.state.value,
            forecast,
            why=cause.why,
            help=cause.help,
            waited=job.queued_at and max(0, self.now - job.queued_at),
            start=start,
            start_bound=start_bound,
            finish=start and finish and start + runs,
            finish_bound=start_bound and bound and max(start_bound + runs, bound),
            rank=cause.rank,
            waits_for=cause.jobs,
            depends_on=jobs_named_in(job.waiting.dependency),
            slurm_start=_slurms_estimate(job, projection) if projection else None,
        )
        if forecast.finish_range:
            outlook = _widened(outlook, *forecast.finish_range)
        if start_bound and outlook.finish_bound:
            return replace(outlook, finish_bound=min(outlook.finish_bound, start_bound + limit))
        return outlook

    def _by_rules(self, job: Job, projection: Projection, with_tip: bool) -> tuple[Forecast, Cause]:
        rules = RuleForecaster(self.forecaster, projection, self.now)
        try:
            prospect = projection.of_job(job)
        except NoStartError as error:
            cause = Cause(error.status, str(error), error.help)
            if with_tip and cause.status is Status.BLOCKED and not cause.help:
                anew = rules.rough_forecast(submission_of(job))
                if anew.reason == cause.why and not job.waiting.is_heterogeneous:
                    cause = cause._replace(help=self._tip(job, anew, rules))
            return rules.without_odds(job.request, cause.status, cause.why), cause
        forecast, cause = rules.explained(prospect, self.may_see)
        ahead = _tasks_ahead(job, projection)
        if ahead and forecast.wait and cause.status is not Status.DEFERRED:
            others, go = (f"{ahead:,} other tasks", "go") if ahead > 1 else ("another task", "goes")
            cause = Cause(Status.BLOCKED, f"{others} of its array {go} first")
            return replace(forecast, status=cause.status, reason=cause.why), cause
        if not cause.why:
            cause = turn_of(projection, prospect, self.may_see)
            cause = cause._replace(help=self._tip(job, forecast, rules) if with_tip else "")
        return forecast, cause

    def _tip(self, job: Job, forecast: Forecast, rules: RuleForecaster) -> str:
        """Each change is judged as a new job's, which understates it: the job keeps its age."""
        submission = submission_of(job)._replace(has_dependency=False, dependency="", array="")
        best = options.best_change(submission, forecast, self.forecaster, rules.rough_forecast)
        if best is None:
            return ""
        if best.flags[0] not in _SETTINGS:
            return f"submitting it anew with {' '.join(best.flags)} {benefit(best)}"
        update = f"scontrol update jobid={job.key.base_id}"
        return f"{update} {_SETTINGS[best.flags[0]]}={best.flags[1]} {benefit(best)}"

    def _last_finish(self, tasks: Sequence[Job]) -> tuple[int | None, int | None]:
        """When the last of them is likely to have ended, and when with odds of 90%."""
        unfinished = [job for job in tasks if not job.state.is_over]
        if not unfinished:
            return max(job.end or 0 for job in tasks) or None, None
        if not (projection := self.projection):
            if any(job.start is None for job in unfinished):
                return None, None
            return max(self._ends_at((0.5,), job)[0] for job in unfinished), None
        age = self.now - projection.moment
        ends = projection.last_end(unfinished) - age
        if ends.min() == np.inf:
            return None, None
        pending = next((job for job in unfinished if job.start is None), None)
        if pending is None:
            likely, bound = np.quantile(ends.clip(0), [0.5, 0.9]).tolist()
            return self.now + math.ceil(likely), self.now + math.ceil(bound)
        floor = max(0, projection.futures.floors[projection.task_of(pending)[0]] - age)
        overtaking = projection.overtaking_of(pending, ends.min())
        return self._likely_and_bound(Odds.of(ends, min(floor, ends.min()), overtaking).curve())

    def _ends_at(self, odds: Sequence[float], job: Job) -> list[int]:
        """By when a running job has ended with each of these odds."""
        start = job.start or self.now
        seconds = run_time_at(odds, self.forecaster.draws, job.request, max(0, self.now - start))
        return [start + math.ceil(each) for each in seconds]

    def _likely_and_bound(self, curve: WaitCurve | None) -> tuple[int | None, int | None]:
        likely, bound = (curve and curve.wait_at(odds) for odds in (0.5, 0.9))
        return (
            self.now + math.ceil(likely) if likely else None,
            self.now + math.ceil(bound) if bound else None,
        )


def _widened(outlook: Outlook, early: int, late: int | None) -> Outlook:
    """The roll-outs are too few to show the tails of a job's own run time."""
    if not outlook.finish:
        return outlook
    bound = late and max(late, outlook.finish_bound or outlook.finish)
    return replace(outlook, finish_early=min(early, outlook.finish), finish_bound=bound)


def _tasks_ahead(job: Job, projection: Projection) -> int:
    group, task = projection.task_of(job)
    return task - projection.model.problem.jobs[group].first_task


def _slurms_estimate(job: Job, projection: Projection) -> int | None:
    """Of an array's waiting tasks, Slurm has one only for the next."""
    estimate = projection.model.details.estimates.get(job.job_id)
    return None if estimate and _tasks_ahead(job, projection) else estimate


def _in_turn(job: Job) -> tuple[bool, bool, int]:
    return hold_on(job) is not None, job.queued_at is None, job.array_task or 0
