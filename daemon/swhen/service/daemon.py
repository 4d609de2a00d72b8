"""swhend's main loop. It hears from its workers, advances the queue, and starts what is due."""

import logging
import math
import sqlite3
import time
from pathlib import Path

from swhen.history.store import Store
from swhen.jobs.dispatching import DispatchReview
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Status
from swhen.jobs.left_out import omissions
from swhen.jobs.submission import Submission
from swhen.jobs.units import HOUR, MINUTE
from swhen.service import metrics, sockets, threads
from swhen.service.components import ReloadableComponents
from swhen.service.config import Config, next_config
from swhen.service.dispatching.service import check_dispatch
from swhen.service.queue.offline import OfflineQueue
from swhen.service.queue.polled import PolledQueue
from swhen.service.socket_probe import SocketProbe
from swhen.service.status import StatusTracker
from swhen.service.store_writer import StoreWriter, WriteBatch
from swhen.service.workers.dispatch_review import review_dispatch
from swhen.service.workers.maintenance import StoreStats, run_maintenance
from swhen.service.workers.poller import Poll, PollFailure, poll_loop
from swhen.service.workers.process import Ended, Task
from swhen.service.workers.sacct_sync import SyncDone, longest_silence, sync_loop
from swhen.service.workers.supervisor import WorkerSupervisor
from swhen.service.workers.trainer import train_once
from swhen.service.workers.training_scheduler import TrainingScheduler
from swhen.slurm import command

_NOT_SERVING = (Status.STALE, Status.PARTIAL_VIEW, Status.TOO_LITTLE_HISTORY)
_PARTS: dict[Task, str] = {
    sync_loop: "accounting",
    train_once: "training",
    run_maintenance: "upkeep",
}
_TICK = 0.5
_RESTART_DELAY = 5
_REOPEN_DELAY = 10
_MAINTENANCE_PERIOD = 10 * MINUTE
_REVIEW_PERIOD, _REVIEW_RETRY = 6 * HOUR, HOUR / 2

_log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, config: Config, store: Store) -> None:
        check_dispatch(config)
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
        self._components.start()
        self._probe = SocketProbe()
        self._started, self._reopened, self._poll_failure = time.monotonic(), -math.inf, ""
        self._rolled = 0, self._started
        """The last poll to be rolled forward, and when the roll-outs were last seen to keep up."""
        self._update_status()

    @property
    def is_answering(self) -> bool:
        """As of the last tick, so that it agrees with what that tick said."""
        return not self._tracker.problem("sockets")

    def tick(self) -> str:
        """One round. Returns a sentence on how things stand. A step that fails costs no other."""
        unreadable = ""
        for step in self._start_workers, self._listen, self._read_store, self._restore_sockets:
            with threads.surviving():
                try:
                    step()
                except sqlite3.Error as error:
                    unreadable = f"cannot read {self._config.db}: {error}"
        self._tracker.note("reading", unreadable)
        return self._update_status()

    def reload(self, path: Path | None) -> None:
        """The queue and the models stay. If the new settings cannot be used, so does all else."""
        old = self._config
        try:
            new = next_config(old, path)
            check_dispatch(new)
            self._open(new)
        except Exception as error:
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
        if new.dispatch != old.dispatch:
            self._workers.stop(review_dispatch)
            self._workers.run_soon(review_dispatch)
            self._tracker.dispatch_review = None
        self._workers.run_soon(run_maintenance)
        self._tracker.note("settings", "")
        self._update_status()
        _log.info("reloaded the settings")

    def close(self) -> None:
        self._probe.close()
        self._workers.close()
        self._components.close()
        self._writer.close()

    def _open(self, config: Config) -> None:
        """Raises, with the old components untouched, if the new ones cannot all be opened."""
        old = self._components
        self._components = ReloadableComponents(config, self._queue, self._tracker, old)
        for step in old.close, self._components.start:
            with threads.surviving():
                step()

    def _restore_sockets(self) -> None:
        if sockets.is_any_gone() and time.monotonic() - self._reopened > _REOPEN_DELAY:
            self._reopened = time.monotonic()
            try:
                self._open(self._config)
            except (SwhenError, OSError) as error:
                _log.warning("a socket is gone, and cannot be opened again: %s", error)
            else:
                _log.warning("a socket was gone, and has been opened again")

    def _listen(self) -> None:
        for task, message in self._workers.listen(_TICK):
            try:
                self._handle(task, message)
            except Exception as error:
                if task is poll_loop:  # A poll may be half taken in, so start from a whole one.
                    self._workers.stop(poll_loop)
                    self._handle(task, Ended(f"a poll failed with {type(error).__name__}"))
                raise

    def _start_workers(self) -> None:
        config, workers = self._config, self._workers
        is_live = isinstance(self._queue, PolledQueue)
        if is_live:
            patience = config.slurm.stale_seconds + 2 * config.slurm.timeout_seconds
            workers.start(poll_loop, config, _RESTART_DELAY, patience)
        if fetches := is_live and config.accounting.enabled:
            workers.start(sync_loop, config, _RESTART_DELAY, longest_silence(config))
        workers.start(run_maintenance, config, _MAINTENANCE_PERIOD)
        # While the history is first being filled, a model would know only a few days.
        is_filling = fetches and not self._has_asked_accounting
        if is_live and config.dispatch.mode == "shadow" and not is_filling:
            review = self._tracker.dispatch_review
            if review and review.failure and time.time() > review.made + _REVIEW_RETRY:
                self._tracker.dispatch_review = None
                workers.run_soon(review_dispatch)
            workers.start(review_dispatch, config, _REVIEW_PERIOD, patience=_REVIEW_PERIOD)
        self._training.start(config, self._components.handlers.retraining_wanted, is_filling)

    def _handle(self, task: Task, message: object) -> None:
        if isinstance(message, Ended) and task is poll_loop:
            self._handle(task, PollFailure(Status.STALE, message.failure))
        elif isinstance(message, Ended) and task is review_dispatch:
            if message.failure:
                self._handle(task, DispatchReview(int(time.time()), message.failure))
        elif isinstance(message, DispatchReview):
            self._tracker.dispatch_review = message
        elif isinstance(message, Ended):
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
                self._poll_failure = message.reason
            case Poll():
                if message.limits is not None:
                    queue.adopt(message.limits)
                record = queue.update(message, self._store)
                if message.is_first:
                    _log.info("read the queue: Slurm holds %d jobs", len(record.jobs))
                    self._writer.add(WriteBatch(queue.left_unseen(self._store)))
                self._writer.add(record)
                with threads.surviving():
                    self._components.follow()
                pending, running = queue.counts()
                self._tracker.update(
                    cluster=message.site.name,
                    source=message.source,
                    fallback_polls=self._tracker.status().fallback_polls + message.fell_back,
                    pending_jobs=pending,
                    running_jobs=running,
                )
                self._poll_failure = ""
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
        self._training.adopt_models()
        self._tracker.note("model", self._training.load_error)
        trained = store.meta("last_training")
        self._tracker.update(
            history_bytes=store.size(),
            accounted_until=(store.meta("accounting_span") or [None])[-1],
            trained=trained and int(trained),
        )

    def _note_the_queue(self, queue: PolledQueue) -> None:
        """A poller or a projector that hangs reports nothing, so only an age tells of it."""
        now, most, age = time.monotonic(), self._config.slurm.stale_seconds, queue.age()
        is_overdue = (now - self._started if age is None else age) > most
        overdue = f"no poll has come for over {most:g} s" * is_overdue
        self._tracker.note("queue", self._poll_failure or overdue)
        if queue.listed == queue.polled or queue.listed != self._rolled[0]:
            self._rolled = queue.listed, now
        stuck = f"no poll has been rolled forward for over {most:g} s"
        is_stuck = now - self._rolled[1] > most
        self._tracker.note("roll-outs", queue.projector.failure or stuck * is_stuck)

    def _why_no_odds(self) -> str:
        with threads.surviving():
            probe = self._queue.forecast(Submission())
            return probe.reason if probe.status in _NOT_SERVING else ""
        return "a trial forecast failed, and swhend's log says why"

    def _update_status(self) -> str:
        config = self._config
        for part, reason in self._components.problems().items():
            self._tracker.note(part, reason)
        if isinstance(self._queue, PolledQueue):
            self._note_the_queue(self._queue)
        self._tracker.note("sockets", self._probe.failure)
        self._tracker.note("threads", threads.recent_failures())
        self._tracker.note_odds(why_no_odds := self._why_no_odds())
        self._components.server.report_health(not why_no_odds)
        plugin_calls, plugin_timeouts = metrics.plugin_counts()
        self._tracker.update(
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
        return "giving odds"
