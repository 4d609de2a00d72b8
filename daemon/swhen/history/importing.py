"""Importing logs into a store: all of them, or none."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

from swhen.history.formats import open_log
from swhen.history.merging import FROM_ACCOUNTING
from swhen.history.readers.log import Hints, Log, LogError
from swhen.history.readers.swf import SwfLog
from swhen.history.store import Store, open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.site import Site
from swhen.jobs.wording import printable


def import_logs(db: Path, paths: Sequence[Path], hints: Hints | None = None) -> list[str]:
    """Returns a report for each file: what was taken and left out, then a line for each note."""
    reports = []
    with _removed_if_new_and_failing(db), open_store(db, create=True) as store, store.writing():
        for path in paths:
            with open_log(path, hints) as log:
                reports.append(_import(store, log))
    return reports


@contextmanager
def _removed_if_new_and_failing(db: Path) -> Iterator[None]:
    new = [path for path in (db, *db.parents) if not os.path.lexists(path)]
    try:
        yield
    except BaseException:
        with suppress(OSError, SwhenError):
            if new and not _is_used_by_another(db):
                db.unlink(missing_ok=True)
                for folder in new[1:]:
                    folder.rmdir()
        raise


def _is_used_by_another(db: Path) -> bool:
    """SQLite removes its write-ahead log when the last connection closes."""
    if not db.exists() or not db.stat().st_size:
        return False
    with open_store(db) as store:
        has_jobs = len(store.jobs) > 0
    return has_jobs or Path(f"{db}-wal").exists()


def _import(store: Store, log: Log) -> str:
    before = len(store.jobs)
    may_shift = before and not isinstance(log, SwfLog)
    twins = store.jobs.count_shifted_twins() if may_shift else 0
    jobs = iter(log)
    first = list(islice(jobs, 1))  # The first rows can add to what is guessed.
    read = store.jobs.add(chain(first, jobs), log.guessed | FROM_ACCOUNTING)
    left_out = "".join(f"; left out {count:,} {what}" for what, count in log.left_out.items())
    if not read:
        bad = "".join(f"; {note}" for note in log.notes if " is bad: " in note)
        raise LogError(
            log.source, None, f"the file is {log.format}, but has no jobs{left_out}{bad}"
        )
    if log.site != Site() and not store.site().nodes:
        store.set_site(log.site)
    new = max(0, len(store.jobs) - before)
    if may_shift and new and store.jobs.count_shifted_twins() - twins > new / 2:
        cause = "its jobs are in the history already, some hours off: name the --timezone used then"
        raise LogError(log.source, None, f"{cause}, or import into a new store")
    resizes = f"; {log.resizes:,} are resizes and join their jobs" if log.resizes else ""
    taken = f"{log.source}: {read:,} {log.format} records, {new:,} of them new{resizes}{left_out}"
    return "\n  ".join(map(printable, [taken, *log.notes]))
