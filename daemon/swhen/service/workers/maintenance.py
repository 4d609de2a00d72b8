"""The worker that prunes the store now and then, and takes the readings that need the disk."""

import logging
import os
from dataclasses import dataclass

from swhen.advice.accuracy import live_accuracy
from swhen.history.store import open_store
from swhen.jobs.advice import Accuracy
from swhen.service.config import Config
from swhen.service.workers.process import Report

SCORED_DAYS = 7
_NICENESS = 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoreStats:
    jobs: int
    accuracy: Accuracy


def run_maintenance(config: Config, report: Report) -> None:
    os.nice(_NICENESS)
    with open_store(config.db) as store:
        report(StoreStats(len(store.jobs), live_accuracy(store, SCORED_DAYS)))
        if config.slurm.source == "none":
            return  # Nothing is added to a history that is only looked at.
        limits = config.retention
        removed = store.prune(limits.job_days, limits.forecast_days)
    if what := ", ".join(f"{count:,} {table}" for table, count in removed.items() if count):
        _log.info("removed %s past their retention", what)
