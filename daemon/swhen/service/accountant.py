"""The worker that fills the history from sacct, one window at a time.

The store remembers the span that has been fetched, in the same transaction as its jobs. So after
a restart or a failure the work goes on where it stopped, and no window is lost.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from swhen.history.store import Store, open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.service.config import AccountingConfig, Config
from swhen.service.worker import Report
from swhen.slurm.accounting import read_window
from swhen.slurm.command import SlurmError
from swhen.slurm.sacctmgr import read_policy
from swhen.slurm.scontrol import why_accounting_is_partial

_OVERLAP = HOUR
"""slurmctld hands jobs to slurmdbd with a delay, so each catching up starts this much early."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CaughtUp:
    """Accounting has nothing more for now, or cannot be asked."""

    is_complete: bool


def fetch_next_window(
    store: Store, config: AccountingConfig, now: int, read: Callable[[int, int], list[Job]]
) -> str | None:
    """What is new comes first, then ever older days. None if there is nothing left to fetch."""
    window = round(config.window_hours * HOUR)
    oldest, newest = store.fact("accounting_span") or (now, now)
    wanted = round(now - config.history_days * DAY)
    if now - newest >= config.sync_minutes * MINUTE:
        begin, end = newest - _OVERLAP, min(now, newest + window)
    elif oldest > wanted:
        begin, end = max(wanted, oldest - window), oldest
    elif store.fact("accounting_span") is None:
        begin, end = now - _OVERLAP, now
    else:
        return None
    jobs = read(begin, end)
    with store.writing():
        store.jobs.add(jobs)
        store.set_fact("accounting_span", (min(oldest, begin), max(newest, end)))
    day = time.strftime("%Y-%m-%d %H:%M", time.localtime(begin))
    return f"fetched {len(jobs):,} jobs from accounting, from {day} on"


def keep_fetching(config: Config, report: Report) -> None:
    settings = config.accounting
    read = partial(read_window, timeout=settings.timeout_seconds)
    while True:
        try:
            if hidden := why_accounting_is_partial(config.slurm.timeout_seconds):
                raise SlurmError(hidden)
            report(read_policy(config.slurm.timeout_seconds))
            with open_store(config.db) as store:
                now = int(time.time())
                while sentence := fetch_next_window(store, settings, now, read):
                    _log.info("%s", sentence)
                    time.sleep(settings.pause_seconds)
        except SwhenError as error:
            _log.warning("cannot fetch from accounting: %s", error)
            report(CaughtUp(is_complete=False))
            time.sleep(min(settings.sync_minutes, 1) * MINUTE)
        else:
            report(CaughtUp(is_complete=True))
            time.sleep(settings.sync_minutes * MINUTE)
