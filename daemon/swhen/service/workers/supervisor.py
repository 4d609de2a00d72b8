"""The daemon's workers: at most one for each task, and none started again too soon."""

import time
from collections.abc import Iterator
from multiprocessing.connection import wait

from swhen.service.config import Config
from swhen.service.workers.process import Ended, Task, Worker


class WorkerSupervisor:
    def __init__(self) -> None:
        self._workers: dict[Task, Worker] = {}
        self._not_before: dict[Task, float] = {}

    def __contains__(self, task: Task) -> bool:
        return task in self._workers

    def start(self, task: Task, config: Config, again_after: float) -> None:
        """Unless it runs, or was last started less than its `again_after` ago."""
        if task not in self._workers and time.monotonic() >= self._not_before.get(task, 0):
            self._workers[task] = Worker(task, config)
            self._not_before[task] = time.monotonic() + again_after

    def run_soon(self, task: Task) -> None:
        self._not_before.pop(task, None)

    def stop(self, task: Task) -> None:
        if worker := self._workers.pop(task, None):
            worker.stop()

    def listen(self, timeout: float) -> Iterator[tuple[Task, object]]:
        """The next message of each worker that has one."""
        ready = wait([worker.messages for worker in self._workers.values()], timeout)
        for task, worker in list(self._workers.items()):
            if worker.messages in ready:
                message = worker.receive()
                if isinstance(message, Ended):
                    self.stop(task)
                yield task, message

    def silence(self, task: Task) -> float:
        """For how long a running worker has had nothing to say."""
        worker = self._workers.get(task)
        return time.monotonic() - worker.last_heard if worker and not worker.messages.poll() else 0

    def close(self) -> None:
        for task in list(self._workers):
            self.stop(task)
