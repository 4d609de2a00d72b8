"""Undoing what dispatch has done to the jobs that are still pending. It needs no daemon."""

import logging
from contextlib import suppress
from pathlib import Path

from swhen.history.store import open_store
from swhen.jobs.dispatching import original_partitions
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job, State
from swhen.service.config import Config
from swhen.service.dispatching.job_updater import STEERED
from swhen.service.workers.process import Report
from swhen.slurm.command import SlurmError
from swhen.slurm.command_reader import CommandReader
from swhen.slurm.control import Control
from swhen.slurm.reader import ClusterReader

_ROUNDS = 3
_log = logging.getLogger(__name__)


def undo(db: Path, source: ClusterReader, control: Control) -> str:
    """Each round reads the jobs again, and so checks the one before. Returns a sentence."""
    with open_store(db) as store:
        steered = set(store.meta(STEERED) or ())
    widened: set[int] = set()
    reset: set[int] = set()
    for attempt in range(_ROUNDS + 1):
        pending = [job for job in source.jobs() if job.state is State.PENDING]
        narrowed = {job.job_id: was for job in pending if (was := original_partitions(job))}
        raised = _raised(pending, steered, reset, control)
        if not narrowed and not raised:
            break
        if attempt == _ROUNDS:
            stuck = ", ".join(map(str, sorted({*narrowed, *raised})[:20]))
            raise SwhenError(f"Slurm would not let these jobs be changed back: {stuck}")
        for job_id, partitions in narrowed.items():
            with suppress(SlurmError):
                control.set_partitions(job_id, partitions)
                widened.add(job_id)
        for job_id in raised:
            with suppress(SlurmError):
                control.set_site_factor(job_id, 0)
                reset.add(job_id)
    with open_store(db) as store:
        store.set_meta(STEERED, [])
    return (
        f"gave {len(widened):,} jobs their partitions back, and reset {len(reset):,} site factors"
    )


def undo_once(config: Config, report: Report) -> None:
    """The worker that runs when a reload ends active dispatch."""
    timeout = config.slurm.timeout_seconds
    _log.info("%s", undo(config.db, CommandReader(timeout), Control(timeout)))


def _raised(pending: list[Job], steered: set[int], reset: set[int], control: Control) -> set[int]:
    """sprio does not show a held job, so that one is reset unseen, once."""
    ids = {job.job_id for job in pending if job.key.base_id in steered or job.job_id in steered}
    factors = control.site_factors() if ids else {}
    return {job_id for job_id in ids if factors.get(job_id, job_id not in reset)}
