"""A job that Slurm has not numbered yet, as the scheduler model takes one from a poll."""

from swhen.jobs.arrays import parse_throttle
from swhen.jobs.job import Job, PendingInfo, Request
from swhen.jobs.submission import Submission

_FIRST_ID = 2**32
"""Above any of Slurm's, so that it is the youngest."""


def new_job(submission: Submission, request: Request, now: int, serial: int = 0) -> Job:
    """`request` has its totals."""
    waiting = PendingInfo(
        dependency=submission.dependency,
        reservation=submission.reservation,
        begin=submission.begin,
        is_heterogeneous=submission.is_heterogeneous,
        tasks_at_once=parse_throttle(submission.array),
    )
    return Job(
        _FIRST_ID + serial, now, request, eligible=now, waiting=waiting, submission=submission
    )


def is_new(job: Job) -> bool:
    return job.job_id >= _FIRST_ID
