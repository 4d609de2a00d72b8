"""EASY backfilling (Lifka, 1995), simulated over counted resources.

Jobs start in order of arrival. When the first in line does not fit, it is promised the earliest
time that running jobs' limits guarantee, and later jobs may start if they cannot break the promise.
"""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Resources = Mapping[str, int]


class Task(NamedTuple):
    submit: int
    limit: int
    run_time: int
    """At most the limit."""
    demand: Resources


def schedule(tasks: Sequence[Task], capacity: Resources) -> list[int]:
    """The start time of each task. They come in order of submission, and each fits on its own."""
    if too_big := next((task for task in tasks if not _fits(task.demand, capacity)), None):
        raise ValueError(f"a task must fit in {dict(capacity)}, not need {dict(too_big.demand)}")
    machine = _Machine(tasks, capacity)
    arrived = 0
    while arrived < len(tasks) or machine.waiting:
        next_arrival = [tasks[arrived].submit] if arrived < len(tasks) else []
        now = min(next_arrival + [end for end, _ in machine.running[:1]])
        while arrived < len(tasks) and tasks[arrived].submit == now:
            machine.waiting.append(arrived)
            arrived += 1
        machine.finish(now)
        machine.dispatch(now)
    return machine.starts


class _Machine:
    def __init__(self, tasks: Sequence[Task], capacity: Resources) -> None:
        self.tasks = tasks
        self.free = Counter(capacity)
        self.starts = [0] * len(tasks)
        self.waiting: list[int] = []
        self.running: list[tuple[int, int]] = []
        """A heap of (end, task)."""

    def finish(self, now: int) -> None:
        while self.running and self.running[0][0] <= now:
            self.free.update(self.tasks[heapq.heappop(self.running)[1]].demand)

    def dispatch(self, now: int) -> None:
        while self.waiting and _fits(self.tasks[self.waiting[0]].demand, self.free):
            self._start(self.waiting.pop(0), now)
        if len(self.waiting) < 2:
            return
        promised, spare = self._promise(self.tasks[self.waiting[0]].demand)
        for index in self.waiting[1:]:
            task = self.tasks[index]
            ends_in_time = now + task.limit <= promised
            if _fits(task.demand, self.free) and (ends_in_time or _fits(task.demand, spare)):
                self.waiting.remove(index)
                self._start(index, now)
                if not ends_in_time:
                    spare.subtract(task.demand)

    def _promise(self, demand: Resources) -> tuple[int, Counter[str]]:
        """When `demand` is sure to fit, and what will be free beside it then."""
        free, promised = self.free.copy(), 0
        for deadline, index in sorted(
            (self.starts[index] + self.tasks[index].limit, index) for _, index in self.running
        ):
            if deadline > promised and _fits(demand, free):
                break
            free.update(self.tasks[index].demand)
            promised = deadline
        free.subtract(demand)
        return promised, free

    def _start(self, index: int, now: int) -> None:
        self.starts[index] = now
        self.free.subtract(self.tasks[index].demand)
        heapq.heappush(self.running, (now + self.tasks[index].run_time, index))


def _fits(demand: Resources, free: Resources) -> bool:
    return all(amount <= free.get(name, 0) for name, amount in demand.items())
