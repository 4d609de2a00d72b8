"""Removing old rows.

Age is counted in days that have submissions, back from the last. So neither a shutdown nor a clock
that jumps ahead can make a whole history look old.
"""

import time

from sqlite_utils import Database

from swhen.jobs.units import DAY

_BATCH = 5000
_PAUSE = 0.05
"""After each batch, so that other writers get their turn."""


def cutoff(db: Database, days: int) -> int | None:
    """Where the latest `days` begin; None if that is everything, as it is for 0."""
    moment = 2**62 if days else None
    for _ in range(days):
        (last,) = db.execute("SELECT max(submit) FROM jobs WHERE submit < ?", [moment]).fetchone()
        if last is None:
            return None
        moment = last // DAY * DAY
    return moment


def remove(db: Database, table: str, condition: str, moment: int | None) -> int:
    """Delete the rows that meet a condition on `moment`, in short transactions."""
    statement = (
        f"DELETE FROM {table} WHERE rowid IN"
        f" (SELECT rowid FROM {table} WHERE {condition} LIMIT {_BATCH})"
    )
    removed = 0
    while moment is not None:
        with db.atomic():
            count = db.conn.execute(statement, [moment]).rowcount
        removed += count
        if count < _BATCH:
            break
        time.sleep(_PAUSE)
    return removed
