"""swhend's main loop. It hears from its workers, advances the queue, and starts what is due."""

import logging
import signal
import sys
import time
from contextlib import ExitStack, closing
from multiprocessing.connection import wait

from swhen.history.store import Store, open_store
from swhen.jobs.forecast import Status
from swhen.jobs.policy import Policy
from swhen.jobs.submission import Submission
from swhen.jobs.units import HOUR, MINUTE
from swhen.service.accountant import CaughtUp, keep_fetching
from swhen.service.claim import claim
from swhen.service.config import Config
from swhen.service.desk import Desk
from swhen.service.dispatching.live_dispatch import LiveDispatch
from swhen.service.grpc_server import GrpcServer
from swhen.service.live import LiveQueue
from swhen.service.plugin_server import PluginServer
from swhen.service.poller import Poll, Trouble, keep_polling
from swhen.service.recorder import Record, Recorder
from swhen.service.still import StillQueue
from swhen.service.trainer import train_once
from swhen.service.worker import Task, Worker

_NOT_SERVING = (Status.STALE, Status.PARTIAL_VIEW, Status.TOO_LITTLE_HISTORY)
_TICK = 0.5
_RESTART_DELAY = 5
_TRAINING_RETRY = 10 * MINUTE
_SWITCH_INTERVAL = 0.0005
"""Python's default of 5 ms between threads would use up much of the plugin's deadline."""

_log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Run until SIGTERM or SIGINT."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    sys.setswitchinterval(_SWITCH_INTERVAL)
    with ExitStack() as resources:
        store = resources.enter_context(open_store(config.db, create=True))
        resources.enter_context(claim(config.db, f"another swhend is using {config.db}"))
        daemon = Daemon(config, store, resources)
        _log.info("answering on %s", config.api.socket)
        while not signals:
            daemon.tick()
        _log.info("stopping on %s", signal.Signals(signals[0]).name)


class Daemon:
    def __init__(self, config: Config, store: Store, resources: ExitStack) -> None:
        self._config, self._store = config, store
        self._workers: dict[Task, Worker] = {}
        self._not_before: dict[Task, float] = {}
        self._standing: list[Task] = []
        self._models = store.models.stamp()
        self._is_filling = self._has_filled = False
        self._dispatch: LiveDispatch | None = None
        self._queue: LiveQueue | StillQueue
        if config.slurm.source == "none":
            self._queue = StillQueue(config.training.model, store)
        else:
            self._queue = LiveQueue(config.training.model, config.slurm.stale_seconds)
            self._recorder = resources.enter_context(closing(Recorder(config.db)))
            if config.dispatch.mode != "off":
                self._dispatch = resources.enter_context(closing(LiveDispatch(config, self._queue)))
            resources.enter_context(
                closing(PluginServer(config.plugin, self._queue, self._dispatch))
            )
            self._standing.append(keep_polling)
            if config.accounting.enabled:
                self._standing.append(keep_fetching)
                self._is_filling = True
        self._desk = Desk(self._queue, self._dispatch, config.db, config.api.forecasts_a_second)
        self._server = GrpcServer(config.api, self._desk, resources)
        resources.callback(self._stop_workers)

    def tick(self) -> None:
        for task in self._standing:
            self._start(task, again_after=_RESTART_DELAY)
        if self._desk.retraining_wanted.is_set() and train_once not in self._workers:
            self._desk.retraining_wanted.clear()
            self._workers[train_once] = Worker(train_once, self._config)
        elif self._training_is_due():
            every = self._config.training.every_hours * HOUR
            self._start(train_once, again_after=min(every, _TRAINING_RETRY))
        ready = wait([worker.messages for worker in self._workers.values()], _TICK)
        for task, worker in list(self._workers.items()):
            if worker.messages in ready:
                self._hear(task, worker.receive())
        if train_once not in self._workers and self._models != self._store.models.stamp():
            self._models = self._store.models.stamp()
            self._queue.reload(self._store)
            _log.info("serving the newly trained models")
        self._server.report_health(self._queue.forecast(Submission()).status not in _NOT_SERVING)

    def _hear(self, task: Task, message: object) -> None:
        if message is None:
            del self._workers[task]
            if task in self._standing:
                _log.error("the worker %s ended, and will be started again", task.__name__)
        elif isinstance(self._queue, LiveQueue):
            self._hear_of_cluster(self._queue, message)

    def _hear_of_cluster(self, queue: LiveQueue, message: object) -> None:
        match message:
            case Trouble():
                queue.fail(message)
            case Poll():
                record = queue.update(message, self._store)
                if message.is_first:
                    _log.info("read the queue: Slurm holds %d jobs", len(record.jobs))
                    self._recorder.add(Record(queue.left_unseen(self._store)))
                self._recorder.add(record)
                if self._dispatch:
                    self._dispatch.follow()
            case Policy():
                queue.adopt(message)
            case CaughtUp():
                self._is_filling = False
                self._recorder.add(Record(queue.left_unseen(self._store)))
                if message.is_complete and not self._has_filled:
                    self._has_filled = True
                    self._not_before.pop(train_once, None)
                    queue.rebuild(self._store)

    def _training_is_due(self) -> bool:
        """Not while the history is first being filled: the model would know only a few days."""
        if self._is_filling:
            return False
        settings = self._config.training
        age = time.time() - (self._store.fact("last_training") or 0)
        is_untrained = self._store.models.trained(settings.model) is None
        return is_untrained or not 0 <= age < settings.every_hours * HOUR

    def _start(self, task: Task, again_after: float) -> None:
        if task not in self._workers and time.monotonic() >= self._not_before.get(task, 0):
            self._workers[task] = Worker(task, self._config)
            self._not_before[task] = time.monotonic() + again_after

    def _stop_workers(self) -> None:
        for worker in self._workers.values():
            worker.stop()
