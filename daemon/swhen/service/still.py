"""The daemon's view when there is no cluster: the history, as of its last submission."""

import time

from swhen.advice.roster import Roster
from swhen.history.store import Store
from swhen.service.view import Scene, View
from swhen.wait.forecaster import Forecaster


class StillQueue(View):
    def __init__(self, model: str, store: Store) -> None:
        super().__init__()
        self._model = model
        self.reload(store)

    def scene(self) -> Scene:
        return self._scene._replace(age=max(0.0, time.time() - self._scene.now))

    def reload(self, store: Store) -> None:
        forecaster, now = Forecaster.at_last_submission(store, self._model)
        jobs = (job.before(now) for job in store.jobs.read(active_since=now) if job.submit < now)
        self._scene = Scene(forecaster, Roster(jobs), now, 0)
        self._announce(int(time.time()))
