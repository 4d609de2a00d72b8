"""Where PrivateData hides the queue: a user's own jobs, with the starts that Slurm expects."""

import time

from swhen.api.limits import MAX_BATCH
from swhen.jobs.advice import Outlook, Outlooks
from swhen.jobs.errors import NotFoundError
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.job import Job, State
from swhen.jobs.job_index import JobIndex
from swhen.jobs.wording import clock
from swhen.service.config import SlurmConfig
from swhen.slurm.queue_record import jobs_of
from swhen.slurm.squeue import read_records


def jobs(user: str, with_running: bool, offset: int, why_no_odds: str) -> Outlooks:
    index = _visible_jobs()
    ids = index.ids_of(user, with_running)[offset:]
    outlooks = tuple(_outlook(index.find(each), why_no_odds) for each in ids[:MAX_BATCH])
    note = f"{why_no_odds}: these starts are Slurm's own estimates"
    return Outlooks(outlooks, len(ids) - len(outlooks), note)


def job(job_id: int, task: int | None, why_no_odds: str) -> Outlook:
    if not (tasks := _visible_jobs().find(job_id, task)):
        raise unknown(job_id, task)
    return _outlook(tasks, why_no_odds)


def unknown(job_id: int, task: int | None) -> NotFoundError:
    name = job_id if task is None else f"{job_id}_{task}"
    return NotFoundError(f"no job {name} is known: it is long over, or not yours to see")


def _visible_jobs() -> JobIndex:
    records = read_records(SlurmConfig().timeout_seconds)
    return JobIndex(job for record in records for job in jobs_of(record))


def _outlook(tasks: list[Job], why_no_odds: str) -> Outlook:
    job, now = next((each for each in tasks if each.state is State.PENDING), tasks[0]), time.time()
    if job.state is not State.PENDING:
        said = f"the job is over ({job.state})" if job.state.is_over else "the job has started"
        forecast = Forecast(Status.NOT_WAITING, int(now), said, job.request)
        return Outlook(job.key.base_id, job.state.value, forecast, start=job.start, finish=job.end)
    start = job.waiting.estimate
    expected = f"expects it to start by {clock(start, now)}" if start else "has no estimate"
    why = f"Slurm gives the reason {job.waiting.reason}, and {expected}"
    forecast = Forecast(Status.PARTIAL_VIEW, int(now), why_no_odds, job.request)
    return Outlook(job.key.base_id, job.state.value, forecast, why, start=start, slurm_start=start)
