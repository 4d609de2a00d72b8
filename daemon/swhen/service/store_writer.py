"""Writing what the daemon sees to the store, in a thread, so that a busy disk delays no answer."""

import sqlite3
import struct
import threading
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from swhen.history.forecast_table import StoredForecast
from swhen.history.job_table import BAD_VALUE
from swhen.history.snapshot_table import Snapshot
from swhen.history.store import Store, open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job, JobKey
from swhen.jobs.left_out import omissions
from swhen.jobs.site import Site
from swhen.service.status import StatusTracker
from swhen.service.threads import SupervisedThread

_RETRY_SECONDS = 5
_MAX_BACKLOG = 10_000
_MAX_JOBS = 150_000
"""Beyond so many polls or jobs unwritten, the oldest are dropped. Accounting still has them."""
_Row = TypeVar("_Row", Job, Snapshot, StoredForecast)


class WriteBatch(NamedTuple):
    jobs: list[Job]
    snapshots: Sequence[Snapshot] = ()
    forecasts: Sequence[StoredForecast] = ()
    polled: int | None = None
    site: Site | None = None


class StoreWriter:
    def __init__(self, db: Path, tracker: StatusTracker) -> None:
        self._db, self._tracker = db, tracker
        self._backlog: deque[WriteBatch] = deque(maxlen=_MAX_BACKLOG)
        self._news = threading.Event()
        self._closing = threading.Event()
        self._site: Site | None = None
        self._thread = SupervisedThread(self._run, "store-writer")
        self._thread.start()

    def add(self, record: WriteBatch) -> None:
        self._backlog.append(record)
        self._news.set()

    def close(self) -> None:
        """Gives what is still unwritten one more chance."""
        self._closing.set()
        self._news.set()
        self._thread.join(_RETRY_SECONDS)

    def _run(self) -> None:
        is_last_round = False
        while not is_last_round:
            self._news.wait()
            self._news.clear()
            is_last_round = self._closing.is_set()
            try:
                with open_store(self._db) as store:
                    self._drain(store)
            except SwhenError as error:
                self._tracker.note("store", f"{error}; what is seen is kept to be written later")
                self._shed()
                self._closing.wait(_RETRY_SECONDS)
                self._news.set()
            else:
                self._tracker.note("store", "")

    def _shed(self) -> None:
        excess = sum(len(record.jobs) for record in self._backlog.copy()) - _MAX_JOBS
        while excess > 0:
            excess -= len(self._backlog.popleft().jobs)

    def _drain(self, store: Store) -> None:
        while self._backlog:
            record = self._backlog[0]
            try:
                self._write(store, record)
            except (sqlite3.Error, SwhenError):
                raise
            except Exception as error:  # It would fail again, and hold up all that follows it.
                self._drop(record)
                for job in record.jobs:
                    omissions.add("job", job.key.base_id, "stored", error)
                self._news.set()
                raise
            self._site = record.site or self._site
            self._drop(record)

    def _drop(self, record: WriteBatch) -> None:
        if self._backlog[0] is record:
            self._backlog.popleft()

    def _write(self, store: Store, record: WriteBatch) -> None:
        with store.writing():
            store.jobs.add(record.jobs)
            _add_what_fits(store.snapshots.add, record.snapshots, lambda each: each.key)
            _add_what_fits(store.forecasts.add, record.forecasts, lambda each: each[0])
            _add_what_fits(store.forecasts.note_estimates, record.jobs, lambda each: each.key)
            if record.polled:
                store.set_meta("last_poll", record.polled)
            if record.polled and record.site and record.site != self._site:
                store.set_site(record.site)
                store.reservations.record(record.site.reservations, record.polled)


def _add_what_fits(
    add: Callable[[Sequence[_Row]], None], rows: Sequence[_Row], key_of: Callable[[_Row], JobKey]
) -> None:
    try:
        add(rows)
    except (*BAD_VALUE, struct.error) as error:
        if len(rows) == 1:
            omissions.add("job", key_of(rows[0]).base_id, "stored", error)
            return
        for row in rows:
            _add_what_fits(add, [row], key_of)
