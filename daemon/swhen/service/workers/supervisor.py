"""The daemon's workers: at most one for each task, and none started again too soon."""

import time
from collections.abc import Iterator
from multiprocessing.connection import wait

from swhen.jobs.units import HOUR
from swhen.service.config import Config
from swhen.service.workers.process import Ended, Task, Worker

_LONGEST_RUN = 12 * HOUR


class WorkerSupervisor:
    def __init__(self) -> None:
        self._workers: dict[Task, Worker] = {}
        self._not_before: dict[Task, float] = {}
        self._patience: dict[Task, float] = {}

    def __contains__(self, task: Task) -> bool:
        return task in self._workers

    def start(
        self, task: Task, config: Config, again_after: float, patience: float = _LONGEST_RUN
    ) -> None:
        """Unless it runs, or was last started less than its `again_after` ago. It is taken to
        hang once it has said nothing for `patience` seconds."""
        if task not in self._workers and time.monotonic() >= self._not_before.get(task, 0):
            self._not_before[task], self._patience[task] = time.monotonic() + again_after, patience
            self._workers[task] = Worker(task, config)

    def run_soon(self, task: Task) -> None:
        self._not_before.pop(task, None)

    def stop(self, task: Task) -> None:
        if worker := self._workers.pop(task, None):
            worker.stop()

    def listen(self, timeout: float) -> Iterator[tuple[Task, object]]:
        """The next message of each worker that has one. One that hangs is ended."""
        wait([worker.messages for worker in self._workers.values()], timeout)
        for task in list(self._workers):
            if not (worker := self._workers.get(task)):
                continue
            if worker.messages.poll():
                message = worker.receive()
            elif time.monotonic() - worker.last_heard > (patience := self._patience[task]):
                message = Ended(f"its process said nothing for {patience:g} s")
            else:
                continue
            if isinstance(message, Ended):
                self.stop(task)
            yield task, message

    def close(self) -> None:
        for task in list(self._workers):
            self.stop(task)
