"""The stored jobs: one row for each attempt, however often and from wherever it is reported."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence, Set
from enum import IntEnum
from typing import Any

from sqlite_utils import Database

from swhen.history.merging import updates
from swhen.history.resizes import join_resized
from swhen.history.submission_column import decode_submission, encode_submission
from swhen.jobs.job import Allocation, Job, JobKey, PendingInfo, Request, State
from swhen.jobs.left_out import omissions
from swhen.jobs.oversized import MAX_TOTAL, oversized_totals
from swhen.jobs.submission import Submission


class _Progress(IntEnum):
    """How much of a job's life a report has seen; one that has seen less only fills gaps."""

    PENDING = 0
    RUNNING = 1
    PRESUMED_OVER = 2
    OVER = 3
    RESIZED = 4
    """Only accounting splits a resized job into rows, and the first must stay the first."""


_PROGRESS_OF_ENDINGS = {State.UNKNOWN: _Progress.PRESUMED_OVER, State.RESIZING: _Progress.RESIZED}
_OUTCOME = ("state", "eligible", "start", "end", "progress")
_ALLOCATED = tuple(f"allocated_{name}" for name in Allocation._fields)
_DETAILS = ("priority", *Request._fields, *_ALLOCATED, "companion_of", "submission")
# SQLite would take an unknown name in double quotes for a string.
_COLUMNS = ", ".join(f"[{name}]" for name in (*JobKey._fields, "job_id", *_OUTCOME, *_DETAILS))
# sacct shows a waiting array as one job, and without its JobID field it shows tasks as plain jobs.
_DROP_ROWS_KNOWN_AS_TASKS = """
    DELETE FROM jobs WHERE task < 0 AND (submit, base_id) IN (
        SELECT submit, job_id FROM jobs WHERE task >= 0 AND submit BETWEEN ? AND ?
    )
"""
_REQUEST = slice(10, 10 + len(Request._fields))
_NOT_STORED = PendingInfo()
BAD_VALUE = (OverflowError, ValueError, TypeError, sqlite3.IntegrityError, sqlite3.DataError)
"""What one row can cause, as against a fault of the store."""


class JobTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def __len__(self) -> int:
        return int(self._db.table("jobs").count)

    def add(self, jobs: Iterable[Job], guessed: Set[str] = frozenset()) -> int:
        """Store new jobs and bring known ones up to date. Returns how many of both.

        One that the table cannot hold is left out.
        The `guessed` fields are stand-ins, which do not replace what is stored.
        """
        upsert = f"""
            INSERT INTO jobs ({_COLUMNS}) VALUES ({", ".join("?" for _ in _COLUMNS.split(","))})
            ON CONFLICT (submit, base_id, task) DO UPDATE SET {updates(_DETAILS, guessed)}
        """
        count, first, last = 0, float("inf"), 0
        with self._db.atomic():
            execute = self._db.conn.cursor().execute
            for job in jobs:
                try:
                    execute(upsert, _to_row(job))
                except BAD_VALUE as error:
                    omissions.add("job", job.key.base_id, "stored", error)
                else:
                    count, first, last = count + 1, min(first, job.submit), max(last, job.submit)
            self._db.execute(_DROP_ROWS_KNOWN_AS_TASKS, [first, last])
        return count

    def read(self, active_since: int | None = None) -> list[Job]:
        """Jobs in order of submission; with `active_since`, only those not over by then."""
        if active_since is None:
            return join_resized(self._select("1"))
        return join_resized(self._select('coalesce("end", ?1) >= ?1', [active_since]))

    def recent(self, span: int, at_most: int, now: int | None = None) -> list[Job]:
        """The jobs that were active in the `span` before the last submission up to `now`. Of a
        busy site's it is a shorter span, with about `at_most` submissions."""
        if (last := self.last_submission(now)) is None:
            return []
        query = "SELECT submit FROM jobs WHERE submit <= ? ORDER BY submit DESC LIMIT 1 OFFSET ?"
        (earliest,) = self._db.execute(query, [last, at_most]).fetchone() or (last - span,)
        since = max(earliest, last - span)
        return join_resized(
            self._select('coalesce("end", ?1) >= ?1 AND submit <= ?2', [since, last])
        )

    def unfinished(self) -> list[Job]:
        return list(self._select(f"progress < {_Progress.PRESUMED_OVER:d}"))

    def running_companions(self, now: int) -> list[Job]:
        running = 'start < ?1 AND coalesce("end", ?1) >= ?1'
        return list(self._select(f"companion_of IS NOT NULL AND {running}", [now]))

    def count_shifted_twins(self) -> int:
        """Jobs that are stored twice, as if read in two time zones."""
        query = """
            SELECT count(*) FROM (
                SELECT 1 FROM jobs GROUP BY base_id, task, user, submit % 900, start - submit
                HAVING max(submit) - min(submit) BETWEEN 900 AND 26 * 3600
            )
        """
        return int(self._db.execute(query).fetchone()[0])

    def last_submission(self, up_to: int | None = None) -> int | None:
        query = "SELECT max(submit) FROM jobs WHERE submit <= ?"
        latest: int | None = self._db.execute(query, [up_to or 2**62]).fetchone()[0]
        return latest

    def _select(self, condition: str, values: Sequence[int] = ()) -> Iterator[Job]:
        query = f"SELECT {_COLUMNS} FROM jobs WHERE {condition} ORDER BY submit, base_id, task"
        # Users repeat themselves, so sharing equal requests and their parts saves most memory.
        requests: dict[tuple[Any, ...], Request] = {}
        allocations: dict[tuple[Any, ...], Allocation] = {}
        submissions: dict[tuple[str, ...], Submission] = {}
        values_seen: dict[Any, Any] = {}
        for row in self._db.execute(query, values):
            submit, base_id, task, job_id, state, eligible, start, end, _, priority = row[:10]
            asked, given = row[_REQUEST], row[_REQUEST.stop : -2]
            if (request := requests.get(asked)) is None:
                request = Request._make(map(values_seen.setdefault, asked, asked))
                requests[request] = request
            if (allocation := allocations.get(given)) is None:
                allocation = Allocation._make(map(values_seen.setdefault, given, given))
                allocations[allocation] = allocation
            submission = None
            if text := row[-1]:
                key = text, request.user, request.name, request.work_dir
                if (submission := submissions.get(key)) is None:
                    submission = submissions[key] = decode_submission(text, request)
            array_id, index = (base_id, task) if task >= 0 else (None, None)
            outcome = State[state], eligible, start, end, allocation, priority
            task_and_options = array_id, index, _NOT_STORED, submission
            yield Job(job_id, submit, request, *outcome, *task_and_options, companion_of=row[-2])


def _to_row(job: Job) -> tuple[Any, ...]:
    if names := oversized_totals(job.request):
        raise ValueError(f"its {names[0]} must be below {MAX_TOTAL:,}")
    if job.state is State.RESIZING and job.start is not None and job.end == job.submit:
        progress = _Progress.PRESUMED_OVER  # The next piece has the same key, and takes its place.
    elif job.state.is_over:
        progress = _PROGRESS_OF_ENDINGS.get(job.state, _Progress.OVER)
    else:
        progress = _Progress.PENDING if job.start is None else _Progress.RUNNING
    outcome = job.state.value, job.eligible, job.start, job.end, progress.value
    options = encode_submission(job.submission, job.request) if job.submission else ""
    details = job.priority, *job.request, *job.allocation, job.companion_of, options
    return (*job.key, job.job_id, *outcome, *details)
