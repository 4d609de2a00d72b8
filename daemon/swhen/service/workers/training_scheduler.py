"""When the daemon trains, and taking up what has been trained, by whomever."""

import logging
import threading
import time

from swhen.history.store import Store
from swhen.jobs.units import HOUR, MINUTE
from swhen.service.config import Config
from swhen.service.queue.cache import QueueCache
from swhen.service.workers.supervisor import WorkerSupervisor
from swhen.service.workers.trainer import train_once
from swhen.wait.forecaster import Models

_RETRY = 10 * MINUTE

_log = logging.getLogger(__name__)


class TrainingScheduler:
    def __init__(
        self, store: Store, model: str, queue: QueueCache, workers: WorkerSupervisor
    ) -> None:
        self._store, self._model, self._queue, self._workers = store, model, queue, workers
        self._stamp = self._read_stamp()
        self.load_error = Models.load(store, model).load_error
        """Why a stored model cannot be loaded, if one cannot."""

    def start(self, config: Config, wanted: threading.Event, may_wait: bool) -> None:
        """Start the trainer if it is asked for or due."""
        period = config.training.every_hours * HOUR
        age = time.time() - (self._store.meta("last_training") or 0)
        is_due = not 0 <= age < period or self._store.models.trained(self._model) is None
        if wanted.is_set() and train_once not in self._workers:
            wanted.clear()
            self._workers.run_soon(train_once)
        elif may_wait or not (is_due or self.load_error):
            return
        self._workers.start(train_once, config, again_after=min(period, _RETRY))

    def adopt_models(self) -> None:
        if train_once not in self._workers and (stamp := self._read_stamp()) != self._stamp:
            models = Models.load(self._store, self._model)
            self._queue.adopt_models(models, self._store)
            if models.load_error and not self.load_error:
                self._workers.run_soon(train_once)
            self._stamp, self.load_error = stamp, models.load_error
            if not self.load_error:
                _log.info("serving the newly trained models")

    def _read_stamp(self) -> object:
        return self._store.models.stamp(), self._store.meta("last_training")
