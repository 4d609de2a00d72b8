"""The daemon's queue when there is no cluster: the history, as of its last submission."""

import time

from swhen.features.snapshots import add_companions
from swhen.history.store import Store
from swhen.jobs.job_index import JobIndex
from swhen.service.queue.cache import QueueCache, QueueSnapshot
from swhen.wait.forecaster import Forecaster, Models


class OfflineQueue(QueueCache):
    def __init__(self, model: str, store: Store) -> None:
        super().__init__()
        self._model = model
        self._read(store, None)

    def snapshot(self) -> QueueSnapshot:
        return self._snapshot._replace(age=self.age())

    def age(self) -> float:
        return max(0.0, time.time() - self._snapshot.now)

    def adopt_models(self, models: Models, store: Store) -> None:
        """With the history that they were trained on."""
        self._read(store, models.with_fallback(self._snapshot.forecaster.models))

    def _read(self, store: Store, models: Models | None) -> None:
        forecaster, now = Forecaster.at_last_submission(store, self._model)
        add_companions(forecaster.state, store.jobs.running_companions(now))
        forecaster.use(models or forecaster.models)
        jobs = (job.before(now) for job in store.jobs.read(active_since=now) if job.submit < now)
        self._snapshot = QueueSnapshot(
            forecaster, forecaster.site, forecaster.limits, JobIndex(jobs), now, 0
        )
        self.polled = int(time.time())
        self._announce(self.polled)
