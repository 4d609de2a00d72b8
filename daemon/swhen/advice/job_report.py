"""What lies ahead of a job that Slurm has taken, and what its owner can do about it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from swhen.advice import options
from swhen.advice.reasons import EDIT_OR_RESUBMIT, Explanation, ReasonContext, explain_reason
from swhen.jobs.advice import Outlook
from swhen.jobs.forecast import Forecast, Status, expected_run_time
from swhen.jobs.job import Job, State
from swhen.jobs.job_index import JobIndex
from swhen.jobs.outages import maintenance_in_the_way, room_before
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.jobs.wording import benefit
from swhen.wait.forecaster import Forecaster

_SETTINGS = {"-t": "timelimit", "-p": "partition"}
"""The flags of sbatch whose effect scontrol can have on a pending job."""


@dataclass(frozen=True)
class JobExplainer:
    """Looks at the jobs of one poll for one asker."""

    forecaster: Forecaster
    site: Site
    job_index: JobIndex
    now: int
    may_see: Callable[[str], bool]
    """Whether the asker may know of this user's jobs."""

    def outlook(self, tasks: Sequence[Job], with_tip: bool = False) -> Outlook:
        """`tasks` is one job, or those of an array."""
        pending = sorted((job for job in tasks if job.state is State.PENDING), key=_in_turn)
        running = [job for job in tasks if not job.state.is_over and job.start is not None]
        outlook = (
            self._pending(pending[0], with_tip) if pending else self._past([*running, *tasks][0])
        )
        if tasks[0].array_task is None:
            return outlook
        if len(tasks) == 1 and pending:
            return self._task(pending[0], outlook)
        starts = [job.start for job in tasks if job.start is not None]
        return replace(
            outlook,
            start=min(starts, default=outlook.start),
            start_bound=None if starts else outlook.start_bound,
            finish=self._last_finish(tasks, pending, running, outlook),
            tasks=len(tasks),
            tasks_pending=len(pending),
        )

    def _task(self, task: Job, alone: Outlook) -> Outlook:
        """A task behind others of its array has no odds of its own, only a place in the waves."""
        before = [
            job
            for job in self.job_index.find(task.key.base_id)
            if job.start is not None or _in_turn(job) < _in_turn(task)
        ]
        ahead = sum(job.state is State.PENDING for job in before)
        if not ahead or alone.forecast.status in (Status.CANNOT_RUN, Status.DEFERRED):
            return alone
        why = f"{ahead:,} other tasks of its array go first"
        forecast = replace(alone.forecast, status=Status.BLOCKED, reason=why, wait=None)
        finish = self.outlook([*before, task]).finish
        return Outlook(alone.job_id, alone.state, forecast, why, waited=alone.waited, finish=finish)

    def _past(self, job: Job) -> Outlook:
        said = f"the job is over ({job.state})" if job.state.is_over else "the job has started"
        is_suspended = job.state is State.SUSPENDED
        said += ", but is suspended" * is_suspended
        forecast = Forecast(Status.NOT_WAITING, self.now, said, job.request)
        return Outlook(
            job.key.base_id,
            job.state.value,
            forecast,
            waited=job.wait,
            start=job.start,
            finish=None if is_suspended else self._finish(job),
        )

    def _pending(self, job: Job, with_tip: bool) -> Outlook:
        site, now = self.site, self.now
        forecast = self.forecaster.forecast_pending(job, now)
        context = ReasonContext(site, now, self._finish_of, lambda: self._next_finish(job))
        verdict = self._settle(job, forecast, explain_reason(job, context), with_tip)
        if verdict.status is not Status.OK:
            forecast = Forecast(
                verdict.status, now, verdict.why, job.request, None, forecast.run_time
            )
        likely, bound = (forecast.wait and forecast.wait.wait_at(odds) for odds in (0.5, 0.9))
        start = now + math.ceil(likely) if likely else None
        runs = forecast.run_time.median if forecast.run_time else job.request.time_limit
        return Outlook(
            job_id=job.key.base_id,
            state=job.state.value,
            forecast=forecast,
            why=verdict.why,
            help=verdict.help,
            waited=job.queued_at and max(0, now - job.queued_at),
            start=start,
            start_bound=now + math.ceil(bound) if bound else None,
            finish=start and runs and start + runs,
        )

    def _settle(
        self, job: Job, ours: Forecast, slurms: Explanation | None, with_tip: bool
    ) -> Explanation:
        """Our own finding goes first where it is the more exact, and Slurm's reason otherwise."""
        update = f"scontrol update jobid={job.key.base_id}"
        if ours.status is Status.CANNOT_RUN:
            return Explanation(ours.status, f"it can never start: {ours.reason}", EDIT_OR_RESUBMIT)
        is_about_nodes = slurms is None or job.waiting.reason.startswith("ReqNodeNotAvail")
        if ours.status is Status.BLOCKED and is_about_nodes and not job.waiting.reservation:
            works = maintenance_in_the_way(job.request, self.site, self.now)
            room = room_before(works, self.now) if works else 0
            fix = f"a limit that ends before then: {update} timelimit={room}"
            return Explanation(ours.status, ours.reason, fix if room > 0 else "")
        if slurms:
            return slurms
        if ours.status is not Status.OK:
            return Explanation(ours.status, ours.reason)
        return Explanation(
            Status.OK, self._turn(job), self._tip(job, ours, update) if with_tip else ""
        )

    def _turn(self, job: Job) -> str:
        if job.waiting.reason == "Resources":
            return "it is next in line, and waits for running jobs to free enough resources"
        if job.waiting.reason == "Licenses":
            return "it waits for licences"
        is_outranked = job.waiting.reason == "Priority"
        why = "jobs of higher priority go first" if is_outranked else "it waits its turn"
        ahead = 0 if self.site.has_private_jobs else self.job_index.ahead_of(job)
        return f"{why}; {ahead:,} in its partition queued before it" if ahead else why

    def _tip(self, job: Job, forecast: Forecast, update: str) -> str:
        """Each change is judged as a new job's, which understates it: the job keeps its age."""
        asked = job.request
        submission = Submission(
            *(asked.user, asked.partition, asked.time_limit or 0, asked.nodes),
            tasks=asked.cpus,
            gpus=asked.gpus or None,
            gpu_type=asked.gpu_type,
            account=asked.account,
            qos=asked.qos,
            name=asked.name,
            work_dir=asked.work_dir,
        )
        best = options.best_change(
            submission, forecast, self.forecaster, lambda s: self.forecaster.forecast(s, self.now)
        )
        if best is None:
            return ""
        if best.flags[0] not in _SETTINGS:
            return f"submitting it anew with {' '.join(best.flags)} {benefit(best)}"
        return f"{update} {_SETTINGS[best.flags[0]]}={best.flags[1]} {benefit(best)}"

    def _finish(self, job: Job) -> int | None:
        """Of a job that has started."""
        if job.start is None or job.state.is_over:
            return job.end
        run_time = self.forecaster.run_time(job.request, self.now)
        limit = job.request.time_limit or math.inf
        runs = expected_run_time(run_time or (), self.now - job.start, limit)
        return job.start + int(runs) if runs < math.inf else None

    def _finish_of(self, job_id: int) -> int | None:
        tasks = self.job_index.find(job_id)
        if not tasks or not self.may_see(tasks[0].request.user):
            return None
        is_chained = any(job.waiting.dependency for job in tasks)
        return None if is_chained else self.outlook(tasks).finish

    def _next_finish(self, job: Job) -> int | None:
        running = [
            each for each in self.job_index.of_user(job.request.user) if each.state is State.RUNNING
        ]
        oldest = sorted(running, key=lambda each: each.start or 0)[:20]
        return min((self._finish(each) or self.now for each in oldest), default=None)

    def _last_finish(
        self, tasks: Sequence[Job], pending: Sequence[Job], running: Sequence[Job], first: Outlook
    ) -> int | None:
        """The waiting tasks are taken to run in waves: as many at once as run now or, if none
        does yet, as the partition and the array's throttle allow."""
        latest = max(running, key=lambda job: job.start or 0, default=None)
        if not pending:
            return self._finish(latest) if latest else max(job.end or 0 for job in tasks)
        request, forecast = pending[0].request, first.forecast
        runs = forecast.run_time.median if forecast.run_time else request.time_limit
        is_throttled = pending[0].waiting.reason == "JobArrayTaskLimit"
        begins = self._finish(latest) if latest and (is_throttled or first.start) else first.start
        groups = self.site.nodes_of(request.partitions[0])
        room = sum(group.count * group.cpus for group in groups) // (request.cpus or 1)
        at_once = min(
            len(running) or room or math.inf, pending[0].waiting.tasks_at_once or math.inf
        )
        waves = max(1, math.ceil(len(pending) / at_once))
        return begins and runs and begins + waves * runs


def _in_turn(job: Job) -> tuple[bool, int]:
    return job.queued_at is None, job.array_task or 0
