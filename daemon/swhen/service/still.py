"""The daemon's view when there is no cluster: the history, as of its last submission."""

import threading
import time
from dataclasses import replace

from swhen.history.store import Store
from swhen.jobs.forecast import Forecast
from swhen.jobs.submission import Submission
from swhen.wait.forecaster import Forecaster


class StillQueue:
    def __init__(self, model: str, store: Store) -> None:
        self._model = model
        self._lock = threading.Lock()
        self.reload(store)

    def forecast(self, submission: Submission) -> Forecast:
        with self._lock:
            forecaster, now = self._view
            return replace(forecaster.forecast(submission, now), snapshot_age=time.time() - now)

    def reload(self, store: Store) -> None:
        self._view = Forecaster.at_last_submission(store, self._model)
