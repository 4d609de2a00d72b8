"""Making one job again of the rows that Slurm's accounting writes for a resized one."""

from collections.abc import Iterable

from swhen.jobs.job import Job, State
from swhen.jobs.resizing import EXPANDER_NAME


def join_resized(rows: Iterable[Job]) -> list[Job]:
    """The jobs behind `rows`, which come in order of submission.

    Each resize closes a row as RESIZING and opens another with Submit reset. The job keeps the
    submission and start of its first row, and takes the end and state of its last.

    An expander, whose nodes went to another job, is no submission. It is known by swhen's name for
    it, or by a RESIZING row that held no nodes, that has a sequel with none, or that held them for
    no time and has no sequel.
    """
    jobs: list[Job] = []
    resizing: dict[tuple[int, int | None], int] = {}
    emptied: set[int] = set()
    for row in rows:
        if row.request.name == EXPANDER_NAME or (row.state is State.RESIZING and row.start is None):
            continue
        position = resizing.pop((row.job_id, row.submit), None) if resizing else None
        if position is not None:
            if jobs[position].allocation.nodes and not row.allocation.nodes:
                emptied.add(position)
            jobs[position] = jobs[position]._replace(end=row.end, state=row.state)
        else:
            position = len(jobs)
            jobs.append(_without_false_submission(row))
        if row.state is State.RESIZING:
            resizing[row.job_id, row.end] = position
    if emptied:
        jobs = [job for position, job in enumerate(jobs) if position not in emptied]
    if resizing:
        jobs = [job for job in jobs if job.state is not State.RESIZING or job.start != job.end]
    jobs.sort(key=lambda job: job.submit)
    return jobs


def _without_false_submission(row: Job) -> Job:
    """A last row on its own started before its Submit; its true submission is not known."""
    if row.start is not None and row.start < row.submit:
        return row._replace(submit=row.start)
    return row
