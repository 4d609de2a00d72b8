"""The daemon's view when there is no cluster: the history, as of its last submission."""

import time

from swhen.advice.roster import Roster
from swhen.history.store import Store
from swhen.service.view import Scene, View
from swhen.wait.forecaster import Forecaster, Models


class StillQueue(View):
    def __init__(self, model: str, store: Store) -> None:
        super().__init__()
        self._model = model
        self._read(store, None)

    def scene(self) -> Scene:
        return self._scene._replace(age=self.age())

    def age(self) -> float:
        return max(0.0, time.time() - self._scene.now)

    def adopt_models(self, models: Models, store: Store) -> None:
        """With the history that they were trained on."""
        self._read(store, models.or_else(self._scene.forecaster.models))

    def _read(self, store: Store, models: Models | None) -> None:
        forecaster, now = Forecaster.at_last_submission(store, self._model)
        forecaster.use(models or forecaster.models)
        jobs = (job.before(now) for job in store.jobs.read(active_since=now) if job.submit < now)
        self._scene = Scene(forecaster, Roster(jobs), now, 0)
        self._announce(int(time.time()))
