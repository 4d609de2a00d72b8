"""The worker that fills the history from sacct, one window at a time.

The store remembers the span that has been fetched, in the same transaction as its jobs. So after
a restart or a failure the work goes on where it stopped, and no window is lost.
"""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from swhen.history.merging import FROM_ACCOUNTING
from swhen.history.store import Store, open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.service.config import AccountingConfig, Config
from swhen.service.workers.process import Report
from swhen.slurm.accounting import read_window
from swhen.slurm.command import SlurmError
from swhen.slurm.scontrol import why_accounting_is_partial

_OVERLAP = HOUR
"""slurmctld hands jobs to slurmdbd with a delay, so each catching up starts this much early."""
_AFTER_CLOCK_JUMP = 7 * DAY
"""How much is fetched again when the clock turns out to have run ahead."""

Read = Callable[[int, int], list[Job]]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyncDone:
    """Accounting has nothing more for now, or cannot be asked."""

    failure: str = ""


def fetch_next_window(store: Store, config: AccountingConfig, now: int, read: Read) -> str | None:
    """What is new comes first, then ever older days. None if there is nothing left to fetch."""
    window = round(config.window_hours * HOUR)
    oldest, newest = store.meta("accounting_span") or (now, now)
    if newest > now + _OVERLAP:
        oldest, newest = min(oldest, now - _AFTER_CLOCK_JUMP), now - _AFTER_CLOCK_JUMP
    wanted = round(now - config.history_days * DAY)
    if now - newest >= config.sync_minutes * MINUTE:
        begin, end = newest - _OVERLAP, min(now, newest + window)
    elif oldest > wanted:
        begin, end = max(wanted, oldest - window), oldest
    elif store.meta("accounting_span") is None:
        begin, end = now - _OVERLAP, now
    else:
        return None
    jobs = read(begin, end)
    with store.writing():
        store.jobs.add(jobs, FROM_ACCOUNTING)
        store.set_meta("accounting_span", (min(oldest, begin), max(newest, end)))
    day = time.strftime("%Y-%m-%d %H:%M", time.localtime(begin))
    return f"fetched {len(jobs):,} jobs from accounting, from {day} on"


def catch_up(store: Store, config: AccountingConfig, read: Read) -> Iterator[str]:
    """Yields a sentence for each window, and rests after it."""
    now, began = int(time.time()), time.monotonic()
    while sentence := fetch_next_window(store, config, now, read):
        yield sentence
        time.sleep(min(config.pause_seconds, 2 * (time.monotonic() - began)))
        began = time.monotonic()


def rewind(store: Store, moment: int) -> None:
    """Have all from `moment` on fetched again."""
    if span := store.meta("accounting_span"):
        store.set_meta("accounting_span", [min(each, moment) for each in span])


def longest_silence(config: Config) -> float:
    """Of a `sync_loop` that is well: its rest, its calls to Slurm, and a wait for the store."""
    settings = config.accounting
    calls = 2 * settings.timeout_seconds + 4 * config.slurm.timeout_seconds
    return settings.sync_minutes * MINUTE + settings.pause_seconds + calls + 10 * MINUTE


def sync_loop(config: Config, report: Report) -> None:
    """slurmctld saves up its records while slurmdbd is down, and hands them over some time after it
    is back. So the span of an outage is fetched twice, a round apart."""
    settings = config.accounting

    def read(begin: int, end: int) -> list[Job]:
        report(None)  # A sign of life, since filling the history can take hours.
        return read_window(begin, end, settings.timeout_seconds)

    failed_at, successes = None, 0
    while True:
        try:
            if hidden := why_accounting_is_partial(config.slurm.timeout_seconds):
                raise SlurmError(hidden)
            with open_store(config.db) as store:
                if failed_at and successes:
                    rewind(store, failed_at)
                    failed_at = None
                for sentence in catch_up(store, settings, read):
                    _log.info("%s", sentence)
        except SwhenError as error:
            failed_at, successes = failed_at or int(time.time()), 0
            report(SyncDone(str(error)))
            time.sleep(min(settings.sync_minutes, 1) * MINUTE)
        else:
            successes += 1
            report(SyncDone())
            time.sleep(settings.sync_minutes * MINUTE)
