"""Training every model, on request or as the daemon's worker."""

import logging
import os
import time
from collections.abc import Iterator

from swhen.history.store import Store, open_store
from swhen.runtime import training as run_time_training
from swhen.service.config import Config
from swhen.service.workers.process import Report
from swhen.wait import training

_NICENESS = 10
_log = logging.getLogger(__name__)


def train_models(store: Store, wait_model: str, now: int | None = None) -> Iterator[str]:
    """As of `now` or the history's end. Yields a sentence for each model."""
    yield training.train(store, wait_model, now)
    yield run_time_training.train(store, now)
    store.set_meta("last_training", time.time())


def train_once(config: Config, report: Report) -> None:
    """Jobs that a wrong clock has dated in the future are left out."""
    os.nice(_NICENESS)
    with open_store(config.db) as store:
        now = int(time.time())
        is_ahead = config.slurm.source != "none" and (store.jobs.last_submission() or 0) > now
        for sentence in train_models(store, config.training.model, now if is_ahead else None):
            _log.info("%s", sentence)
