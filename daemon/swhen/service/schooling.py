"""When the daemon trains, and taking up what has been trained, by whomever."""

import logging
import threading
import time

from swhen.history.store import Store
from swhen.jobs.units import HOUR, MINUTE
from swhen.service.config import Config
from swhen.service.crew import Crew
from swhen.service.trainer import train_once
from swhen.service.view import View
from swhen.wait.forecaster import Models

_RETRY = 10 * MINUTE

_log = logging.getLogger(__name__)


class Schooling:
    def __init__(self, store: Store, model: str, view: View, crew: Crew) -> None:
        self._store, self._model, self._view, self._crew = store, model, view, crew
        self._stamp = self._read_stamp()
        self.damage = Models.load(store, model).damage
        """Why a stored model cannot be loaded, if one cannot."""

    def start(self, config: Config, wanted: threading.Event, may_wait: bool) -> None:
        """Start the trainer if it is asked for or due."""
        period = config.training.every_hours * HOUR
        age = time.time() - (self._store.fact("last_training") or 0)
        is_due = not 0 <= age < period or self._store.models.trained(self._model) is None
        if wanted.is_set() and train_once not in self._crew:
            wanted.clear()
            self._crew.hurry(train_once)
        elif may_wait or not (is_due or self.damage):
            return
        self._crew.start(train_once, config, again_after=min(period, _RETRY))

    def adopt_models(self) -> None:
        if train_once not in self._crew and (stamp := self._read_stamp()) != self._stamp:
            models = Models.load(self._store, self._model)
            self._view.adopt_models(models, self._store)
            if models.damage and not self.damage:
                self._crew.hurry(train_once)
            self._stamp, self.damage = stamp, models.damage
            if not self.damage:
                _log.info("serving the newly trained models")

    def _read_stamp(self) -> object:
        return self._store.models.stamp(), self._store.fact("last_training")
