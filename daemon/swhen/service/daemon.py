"""swhend's main loop. It hears from its workers, advances the queue, and starts what is due."""

import logging
import sqlite3
import time
from pathlib import Path

from swhen.history.store import Store
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Status
from swhen.jobs.policy import Policy
from swhen.jobs.submission import Submission
from swhen.jobs.units import MINUTE
from swhen.service import metrics
from swhen.service.accountant import CaughtUp, keep_fetching
from swhen.service.caretaker import Readings, take_care
from swhen.service.config import Config, next_config
from swhen.service.crew import Crew
from swhen.service.live import LiveQueue
from swhen.service.poller import Poll, Trouble, keep_polling
from swhen.service.recorder import Record, Recorder
from swhen.service.schooling import Schooling
from swhen.service.services import Services
from swhen.service.still import StillQueue
from swhen.service.trainer import train_once
from swhen.service.undoer import undo_once
from swhen.service.vitals import Vitals
from swhen.service.worker import Ended, Task
from swhen.slurm import command

_NOT_SERVING = (Status.STALE, Status.PARTIAL_VIEW, Status.TOO_LITTLE_HISTORY)
_PARTS: dict[Task, str] = {
    keep_polling: "queue",
    keep_fetching: "accounting",
    train_once: "training",
    take_care: "upkeep",
    undo_once: "undo",
}
_TICK = 0.5
_RESTART_DELAY = 5
_CARE_PERIOD = 10 * MINUTE

_log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._queue: LiveQueue | StillQueue
        if config.slurm.source == "none":
            self._queue = StillQueue(config.training.model, store)
        else:
            self._queue = LiveQueue(config.training.model, config.slurm.stale_seconds)
        self._crew, self._vitals = Crew(), Vitals(self._queue)
        self._vitals.update(source="none" * isinstance(self._queue, StillQueue))
        self._schooling = Schooling(store, config.training.model, self._queue, self._crew)
        self._services = Services(config, self._queue, self._vitals)
        self._recorder = Recorder(config.db, self._vitals)
        self._has_asked_accounting = self._has_filled = False

    def tick(self) -> str:
        """One round. Returns a sentence on how things stand."""
        try:
            self._start_workers()
            for task, message in self._crew.listen(_TICK):
                self._hear(task, message)
            self._schooling.adopt_models()
            self._vitals.note("model", self._schooling.damage)
            self._read_store()
        except sqlite3.Error as error:
            self._vitals.note("reading", f"cannot read {self._config.db}: {error}")
            self._crew.stop(keep_polling)  # A poll may be half taken in, so start from a whole one.
            time.sleep(_TICK)
        else:
            self._vitals.note("reading", "")
        return self._take_stock()

    def reload(self, path: Path | None) -> None:
        """The queue and the models stay. If the new settings cannot be used, so do the old."""
        old = self._config
        try:
            new = next_config(old, path)
            self._services.close()
            try:
                self._services = Services(new, self._queue, self._vitals)
            except (SwhenError, OSError):
                self._services = Services(old, self._queue, self._vitals)
                raise
        except (SwhenError, OSError) as error:
            self._vitals.note("settings", f"keeping the old ones: {error}")
            return
        self._config = new
        if isinstance(self._queue, LiveQueue):
            self._queue.stale_after = new.slurm.stale_seconds
        if new.slurm != old.slurm:
            self._crew.stop(keep_polling)
        if (new.slurm, new.accounting) != (old.slurm, old.accounting):
            self._crew.stop(keep_fetching)
            self._vitals.note("accounting", "")
        self._crew.hurry(take_care)
        if new.dispatch.mode == "active":
            self._crew.stop(undo_once)
        elif old.dispatch.mode == "active":
            self._crew.start(undo_once, new, again_after=0)
        self._vitals.note("settings", "")
        _log.info("reloaded the settings")

    def close(self) -> None:
        self._crew.close()
        self._services.close()
        self._recorder.close()

    def _start_workers(self) -> None:
        config, crew = self._config, self._crew
        is_live = isinstance(self._queue, LiveQueue)
        if is_live:
            patience = config.slurm.stale_seconds + 2 * config.slurm.timeout_seconds
            if crew.silence(keep_polling) > patience:
                crew.stop(keep_polling)
                self._hear(keep_polling, Ended(f"its process said nothing for {patience:g} s"))
            crew.start(keep_polling, config, _RESTART_DELAY)
        if fetches := is_live and config.accounting.enabled:
            crew.start(keep_fetching, config, _RESTART_DELAY)
        crew.start(take_care, config, _CARE_PERIOD)
        # While the history is first being filled, a model would know only a few days.
        is_filling = fetches and not self._has_asked_accounting
        self._schooling.start(config, self._services.desk.retraining_wanted, is_filling)

    def _hear(self, task: Task, message: object) -> None:
        if isinstance(message, Ended):
            self._vitals.note(_PARTS[task], message.failure)
        elif isinstance(message, Readings):
            self._vitals.accuracy = message.accuracy
            self._vitals.update(
                history_jobs=message.jobs, within_bound=message.accuracy.within_bound
            )
        elif isinstance(self._queue, LiveQueue):
            self._hear_of_cluster(self._queue, message)

    def _hear_of_cluster(self, queue: LiveQueue, message: object) -> None:
        match message:
            case Trouble():
                queue.fail(message)
                self._vitals.note("queue", message.reason)
            case Poll():
                record = queue.update(message, self._store)
                if message.is_first:
                    _log.info("read the queue: Slurm holds %d jobs", len(record.jobs))
                    self._recorder.add(Record(queue.left_unseen(self._store)))
                self._recorder.add(record)
                self._services.follow()
                pending, running = queue.counts()
                self._vitals.update(
                    cluster=message.site.name,
                    source=message.source,
                    pending_jobs=pending,
                    running_jobs=running,
                )
                self._vitals.note("queue", "")
            case Policy():
                queue.adopt(message)
            case CaughtUp():
                self._has_asked_accounting = True
                self._vitals.note("accounting", message.failure)
                self._recorder.add(Record(queue.left_unseen(self._store)))
                if not message.failure and not self._has_filled:
                    self._has_filled = True
                    self._crew.hurry(train_once)
                    self._crew.hurry(take_care)
                    queue.rebuild(self._store)

    def _read_store(self) -> None:
        store = self._store
        trained = store.fact("last_training")
        self._vitals.update(
            history_bytes=store.size(),
            accounted_until=(store.fact("accounting_span") or [None])[-1],
            trained=trained and int(trained),
        )

    def _take_stock(self) -> str:
        config = self._config
        for part, reason in self._services.problems().items():
            self._vitals.note(part, reason)
        probe = self._queue.forecast(Submission())
        gives_odds = probe.status not in _NOT_SERVING
        self._services.server.report_health(gives_odds)
        plugin_calls, plugin_timeouts = metrics.plugin_counts()
        self._vitals.update(
            gives_odds=gives_odds,
            model=config.training.model,
            is_training=train_once in self._crew,
            dispatch=config.dispatch.mode,
            engine=self._services.engine,
            resizing=config.resize.mode,
            plugin_calls=plugin_calls,
            plugin_timeouts=plugin_timeouts,
            slurm_calls=command.calls.total(),
        )
        if problems := self._vitals.status().problems:
            return "; ".join(f"{part}: {reason}" for part, reason in problems)
        return "giving odds" if gives_odds else probe.reason
