"""Importing logs into a store: all of them, or none."""

from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

from swhen.history.formats import open_log
from swhen.history.lines import LogError
from swhen.history.log import Log
from swhen.history.sacct import SacctLog
from swhen.history.store import Store, open_store
from swhen.jobs.site import Site


def import_logs(db: Path, paths: Sequence[Path], zone: tzinfo | None = None) -> list[str]:
    """Returns a sentence for each file on what was taken from it."""
    logs = (open_log(path, zone) for path in paths)
    with open_store(db, create=True) as store, store.writing():
        return [_import(store, log) for log in logs]


def _import(store: Store, log: Log) -> str:
    before = len(store.jobs)
    may_shift = before and isinstance(log, SacctLog)
    twins = store.jobs.count_shifted_twins() if may_shift else 0
    read = store.jobs.add(log)
    if not read:
        raise LogError(log.source, None, f"the file is {log.format}, but has no jobs")
    if log.site != Site() and not store.site().nodes:
        store.set_site(log.site)
    new = max(0, len(store.jobs) - before)
    if may_shift and new and store.jobs.count_shifted_twins() - twins > new / 2:
        cause = "its jobs are in the history already, some hours off: name the --timezone used then"
        raise LogError(log.source, None, f"{cause}, or import into a new store")
    resizes = f"; {log.resizes:,} are resizes and join their jobs" if log.resizes else ""
    left_out = "".join(f"; left out {count:,} {what}" for what, count in log.left_out.items())
    return f"{log.source}: {read:,} {log.format} records, {new:,} of them new{resizes}{left_out}"
