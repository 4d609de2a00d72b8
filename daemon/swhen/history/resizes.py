"""Making one job again of the rows that Slurm's accounting writes for a resized one."""

from collections import defaultdict
from collections.abc import Iterable

from swhen.jobs.job import Job, State
from swhen.jobs.resizing import EXPANDER_NAME

_MOST_SEARCHED = 1000


def join_resized(rows: Iterable[Job]) -> list[Job]:
    """The jobs behind `rows`, which come in order of submission.

    Each resize closes a row as RESIZING and opens another with Submit reset. The job keeps the
    submission and start of its first row, and takes the end and state of its last.

    An expander, whose nodes went to another job, is no submission. It is known by swhen's name for
    it, or by a RESIZING row that held no nodes, that has a sequel with none, or that held them for
    no time and has no sequel. Nor is a companion, which goes into its job's `companions`.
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
    has_companions = any(job.companion_of is not None for job in jobs)
    return _with_companions_attached(jobs) if has_companions else jobs


def _with_companions_attached(jobs: list[Job]) -> list[Job]:
    """A marked companion whose job is not there is left out. One that has only the name goes with
    its user's latest job that was running, and without such a job is an ordinary one."""
    kept: list[Job] = []
    by_id: dict[int, int] = {}
    by_user: defaultdict[str, list[int]] = defaultdict(list)
    attached: defaultdict[int, list[Job]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (job.submit, job.companion_of is not None)):
        main = by_id.get(job.companion_of) if job.companion_of else None
        if job.companion_of == 0:
            latest = reversed(by_user[job.request.user][-_MOST_SEARCHED:])
            main = next((at for at in latest if _runs_at(kept[at], job.submit)), None)
        if main is not None:
            attached[main].append(job._replace(companion_of=kept[main].job_id, eligible=None))
        elif not job.companion_of:
            by_id[job.job_id] = len(kept)
            by_user[job.request.user].append(len(kept))
            kept.append(job if job.companion_of is None else job._replace(companion_of=None))
    for at, companions in attached.items():
        kept[at] = kept[at]._replace(companions=tuple(companions))
    return kept


def _runs_at(job: Job, moment: int) -> bool:
    return job.start is not None and job.start <= moment <= (job.end or moment)


def _without_false_submission(row: Job) -> Job:
    """A last row on its own started before its Submit; its true submission is not known."""
    if row.start is not None and row.start < row.submit:
        return row._replace(submit=row.start)
    return row
