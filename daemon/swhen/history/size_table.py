"""The sizes over time of jobs that are malleable or have been resized."""

from typing import NamedTuple

from sqlite_utils import Database

from swhen.jobs.resizing import Size


class SizeHistory(NamedTuple):
    """The sizes that a job had during one attempt at running it."""

    job_id: int
    submit: int
    user: str
    sizes: tuple[Size, ...]
    """Oldest first."""


class SizeTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, history: SizeHistory) -> None:
        job_id, submit, user, sizes = history
        with self._db.atomic():
            self._db.conn.executemany(
                f"REPLACE INTO sizes (job_id, submit, position, user, {', '.join(Size._fields)})"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [(job_id, submit, position, user, *size) for position, size in enumerate(sizes)],
            )

    def latest(self, job_id: int) -> SizeHistory | None:
        """Ids wrap, and a requeue keeps its id."""
        rows = self._db.execute(
            f"SELECT submit, user, {', '.join(Size._fields)} FROM sizes WHERE job_id = ?1"
            " AND submit = (SELECT max(submit) FROM sizes WHERE job_id = ?1) ORDER BY position",
            [job_id],
        ).fetchall()
        if not rows:
            return None
        submit, user = rows[0][:2]
        return SizeHistory(job_id, submit, user, tuple(Size._make(row[2:]) for row in rows))
