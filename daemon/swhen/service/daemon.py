"""swhend's main loop. It hears from its workers, advances the queue, and starts what is due."""

import logging
import sqlite3
import time
from pathlib import Path

from swhen.history.store import Store
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Status
from swhen.jobs.left_out import omissions
from swhen.jobs.submission import Submission
from swhen.jobs.units import MINUTE
from swhen.service import metrics, threads
from swhen.service.components import ReloadableComponents
from swhen.service.config import Config, next_config
from swhen.service.dispatching.undo import undo_once
from swhen.service.queue.offline import OfflineQueue
from swhen.service.queue.polled import PolledQueue
from swhen.service.status import StatusTracker
from swhen.service.store_writer import StoreWriter, WriteBatch
from swhen.service.workers.maintenance import StoreStats, run_maintenance
from swhen.service.workers.poller import Poll, PollFailure, poll_loop
from swhen.service.workers.process import Ended, Task
from swhen.service.workers.sacct_sync import SyncDone, sync_loop
from swhen.service.workers.supervisor import WorkerSupervisor
from swhen.service.workers.trainer import train_once
from swhen.service.workers.training_scheduler import TrainingScheduler
from swhen.slurm import command

_NOT_SERVING = (Status.STALE, Status.PARTIAL_VIEW, Status.TOO_LITTLE_HISTORY)
_PARTS: dict[Task, str] = {
    poll_loop: "queue",
    sync_loop: "accounting",
    train_once: "training",
    run_maintenance: "upkeep",
    undo_once: "undo",
}
_TICK = 0.5
_RESTART_DELAY = 5
_MAINTENANCE_PERIOD = 10 * MINUTE

_log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._queue: PolledQueue | OfflineQueue
        if config.slurm.source == "none":
            self._queue = OfflineQueue(config.training.model, store)
        else:
            self._queue = PolledQueue(config.training.model, config.slurm.stale_seconds)
        self._workers, self._tracker = WorkerSupervisor(), StatusTracker(self._queue)
        self._tracker.update(source="none" * isinstance(self._queue, OfflineQueue))
        self._training = TrainingScheduler(store, config.training.model, self._queue, self._workers)
        self._components = ReloadableComponents(config, self._queue, self._tracker)
        self._writer = StoreWriter(config.db, self._tracker)
        self._has_asked_accounting = self._has_filled = False

    def tick(self) -> str:
        """One round. Returns a sentence on how things stand."""
        try:
            self._start_workers()
            for task, message in self._workers.listen(_TICK):
                self._handle(task, message)
            self._training.adopt_models()
            self._tracker.note("model", self._training.load_error)
            self._read_store()
        except sqlite3.Error as error:
            self._tracker.note("reading", f"cannot read {self._config.db}: {error}")
            self._workers.stop(poll_loop)  # A poll may be half taken in, so start from a whole one.
            time.sleep(_TICK)
        else:
            self._tracker.note("reading", "")
        return self._update_status()

    def reload(self, path: Path | None) -> None:
        """The queue and the models stay. If the new settings cannot be used, so do the old."""
        old = self._config
        try:
            new = next_config(old, path)
            self._components.close()
            try:
                self._components = ReloadableComponents(new, self._queue, self._tracker)
            except (SwhenError, OSError):
                self._components = ReloadableComponents(old, self._queue, self._tracker)
                raise
        except (SwhenError, OSError) as error:
            self._tracker.note("settings", f"keeping the old ones: {error}")
            return
        self._config = new
        if isinstance(self._queue, PolledQueue):
            self._queue.stale_after = new.slurm.stale_seconds
        if new.slurm != old.slurm:
            self._workers.stop(poll_loop)
        if (new.slurm, new.accounting) != (old.slurm, old.accounting):
            self._workers.stop(sync_loop)
            self._tracker.note("accounting", "")
        self._workers.run_soon(run_maintenance)
        if new.dispatch.mode == "active":
            self._workers.stop(undo_once)
        elif old.dispatch.mode == "active":
            self._workers.start(undo_once, new, again_after=0)
        self._tracker.note("settings", "")
        _log.info("reloaded the settings")

    def close(self) -> None:
        self._workers.close()
        self._components.close()
        self._writer.close()

    def _start_workers(self) -> None:
        config, workers = self._config, self._workers
        is_live = isinstance(self._queue, PolledQueue)
        if is_live:
            patience = config.slurm.stale_seconds + 2 * config.slurm.timeout_seconds
            if workers.silence(poll_loop) > patience:
                workers.stop(poll_loop)
                self._handle(poll_loop, Ended(f"its process said nothing for {patience:g} s"))
            workers.start(poll_loop, config, _RESTART_DELAY)
        if fetches := is_live and config.accounting.enabled:
            workers.start(sync_loop, config, _RESTART_DELAY)
        workers.start(run_maintenance, config, _MAINTENANCE_PERIOD)
        # While the history is first being filled, a model would know only a few days.
        is_filling = fetches and not self._has_asked_accounting
        self._training.start(config, self._components.handlers.retraining_wanted, is_filling)

    def _handle(self, task: Task, message: object) -> None:
        if isinstance(message, Ended):
            self._tracker.note(_PARTS[task], message.failure)
        elif isinstance(message, StoreStats):
            self._tracker.accuracy = message.accuracy
            self._tracker.update(
                history_jobs=message.jobs, within_bound=message.accuracy.within_bound
            )
        elif isinstance(self._queue, PolledQueue):
            self._handle_cluster_message(self._queue, message)

    def _handle_cluster_message(self, queue: PolledQueue, message: object) -> None:
        match message:
            case PollFailure():
                queue.fail(message)
                self._tracker.note("queue", message.reason)
            case Poll():
                if message.limits is not None:
                    queue.adopt(message.limits)
                record = queue.update(message, self._store)
                if message.is_first:
                    _log.info("read the queue: Slurm holds %d jobs", len(record.jobs))
                    self._writer.add(WriteBatch(queue.left_unseen(self._store)))
                self._writer.add(record)
                self._components.follow()
                pending, running = queue.counts()
                self._tracker.update(
                    cluster=message.site.name,
                    source=message.source,
                    pending_jobs=pending,
                    running_jobs=running,
                )
                self._tracker.note("queue", "")
            case SyncDone():
                self._has_asked_accounting = True
                self._tracker.note("accounting", message.failure)
                self._writer.add(WriteBatch(queue.left_unseen(self._store)))
                if not message.failure and not self._has_filled:
                    self._has_filled = True
                    self._workers.run_soon(train_once)
                    self._workers.run_soon(run_maintenance)
                    queue.rebuild(self._store)

    def _read_store(self) -> None:
        store = self._store
        trained = store.meta("last_training")
        self._tracker.update(
            history_bytes=store.size(),
            accounted_until=(store.meta("accounting_span") or [None])[-1],
            trained=trained and int(trained),
        )

    def _update_status(self) -> str:
        config = self._config
        for part, reason in self._components.problems().items():
            self._tracker.note(part, reason)
        if isinstance(self._queue, PolledQueue):
            self._tracker.note("roll-outs", self._queue.projector.failure)
        self._tracker.note("threads", threads.recent_failures())
        probe = self._queue.forecast(Submission())
        gives_odds = probe.status not in _NOT_SERVING
        self._components.server.report_health(gives_odds)
        plugin_calls, plugin_timeouts = metrics.plugin_counts()
        self._tracker.update(
            gives_odds=gives_odds,
            model=config.training.model,
            is_training=train_once in self._workers,
            dispatch=config.dispatch.mode,
            engine=self._components.engine,
            resizing=config.resize.mode,
            plugin_calls=plugin_calls,
            plugin_timeouts=plugin_timeouts,
            left_out=omissions.summary(),
            slurm_calls=command.calls.total(),
        )
        if problems := self._tracker.status().problems:
            return "; ".join(f"{part}: {reason}" for part, reason in problems)
        return "giving odds" if gives_odds else probe.reason
