"""The SQLite file that holds a site's jobs, snapshots and models.

It runs in WAL mode, so readers never wait, and any number of processes may have it open.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from swhen.history import retention, schema
from swhen.history.forecast_table import ForecastTable
from swhen.history.job_table import JobTable
from swhen.history.model_table import ModelTable
from swhen.history.reservation_table import ReservationTable
from swhen.history.size_table import SizeTable
from swhen.history.snapshot_table import SnapshotTable
from swhen.jobs.errors import SwhenError
from swhen.jobs.site import Site

_LOCK_TIMEOUT = 60


class Store:
    """An open history database, with an attribute for each of its tables."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.jobs = JobTable(db)
        self.snapshots = SnapshotTable(db)
        self.forecasts = ForecastTable(db)
        self.reservations = ReservationTable(db)
        self.sizes = SizeTable(db)
        self.models = ModelTable(db)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Everything written inside is kept, or nothing. Waits for another writer to finish."""
        with _write_lock(self._db):
            yield

    def meta(self, name: str) -> Any:
        """A small JSON value, or None if it was never set."""
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else None

    def set_meta(self, name: str, value: Any) -> None:
        self._db.execute(
            "REPLACE INTO facts (name, value) VALUES (?, ?)", [name, json.dumps(value)]
        )

    def site(self) -> Site:
        """The cluster as last described, by the daemon or by a log's header."""
        fields = self.meta("site")
        return Site.from_dict(fields) if fields else Site()

    def set_site(self, site: Site) -> None:
        self.set_meta("site", site.to_dict())

    def size(self) -> int:
        """In bytes, without the write-ahead log."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(self._db.execute(query).fetchone()[0])

    def prune(self, job_days: int, forecast_days: int) -> dict[str, int]:
        """Keep only so many days, or all for 0. Returns how many rows each table lost."""
        jobs, forecasts = (retention.cutoff(self._db, days) for days in (job_days, forecast_days))
        forecasts = max(jobs or 0, forecasts or 0) or None
        rules = {
            "snapshots": ("submit < ?", forecasts),
            "forecasts": ("submit < ?", forecasts),
            "jobs": ('submit < ?1 AND progress >= 2 AND coalesce("end", 0) < ?1', jobs),
            "sizes": ("submit < ?", jobs),
            "reservations": ('"end" < ?', jobs),
        }
        return {table: retention.remove(self._db, table, *rule) for table, rule in rules.items()}

    def copy_to(self, target: sqlite3.Connection) -> None:
        """In one step, which is one moment's state and holds up no writer."""
        self._db.conn.backup(target)


@contextmanager
def open_store(path: Path, *, create: bool = False) -> Iterator[Store]:
    """The store at `path`, at the current version. SQLite's errors leave as SwhenError."""
    try:
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Other users' jobs are in here, which a site may keep private.
            os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o640))
        elif not path.exists():
            raise SwhenError(f"there is no history at {path}; `swhen import LOG` makes one")
    except OSError as error:
        raise SwhenError(f"cannot open the history at {path}: {error.strerror}") from error
    try:
        db = Database(sqlite3.connect(path, timeout=_LOCK_TIMEOUT), execute_plugins=False)
        try:
            _upgrade(db, path, create)
            yield Store(db)
        finally:
            db.close()
    except sqlite3.DatabaseError as error:
        raise SwhenError(f"cannot use the history at {path}: {error}") from error


def _upgrade(db: Database, path: Path, create: bool) -> None:
    if _version(db, path, create) == schema.VERSION:
        return
    db.enable_wal()
    with _write_lock(db):
        for migrate in schema.MIGRATIONS[_version(db, path, create) :]:
            migrate(db)
        db.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {schema.VERSION}")


def _version(db: Database, path: Path, may_be_empty: bool) -> int:
    owner, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if owner != schema.APPLICATION_ID and (tables or not may_be_empty):
        raise SwhenError(f"{path} is not a swhen history")
    if version > schema.VERSION:
        raise SwhenError(
            f"{path} has format {version}, and this swhen reads up to {schema.VERSION}: upgrade it"
        )
    return int(version)


@contextmanager
def _write_lock(db: Database) -> Iterator[None]:
    # A plain BEGIN would fail at once, not wait, if another writer came between a read and a write.
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise
