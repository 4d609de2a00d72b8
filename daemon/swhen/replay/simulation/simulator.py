"""The event loop: jobs wait in pools, start and end. It knows nothing of logs or policies."""

import heapq
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import count
from typing import NamedTuple

from swhen.replay.simulation.pool import Pool
from swhen.replay.simulation.waiting import Entry, Rank


class Option(NamedTuple):
    """How a job would run in one pool."""

    pool: int
    demand: int
    """From that pool's packing."""
    run_time: int
    """At most the limit."""
    limit: int
    plan: int
    """What backfilling counts on. A job that outruns it is then expected to reach its limit."""


Listener = Callable[[int, Option], object]
"""Is told a job's number, and the option that it took."""


class _Phase(IntEnum):
    """Within a second, so that an arrival learns of no end or start in its own."""

    ACTION = 0
    END = 1


class Simulator:
    """Give it actions with `at`, which `submit` jobs, and then `run` it. Listeners may add more."""

    def __init__(
        self, pools: Sequence[Pool], on_start: Listener, on_end: Listener | None = None
    ) -> None:
        self.pools = pools
        self.now = 0
        self._on_start, self._on_end = on_start, on_end
        self._events: list[tuple[int, _Phase, int, Callable[[int], object], int]] = []
        self._serial = count()
        self._pending: dict[int, Sequence[Option]] = {}
        self._running: dict[int, Option] = {}
        self._changed: set[int] = set()

    def at(self, time: int, action: Callable[[int], object], job: int) -> None:
        """Call `action(job)` at a time that has not passed."""
        self._push(time, _Phase.ACTION, action, job)

    def submit(self, job: int, rank: Rank, options: Sequence[Option]) -> None:
        """It waits in each of these pools, and takes the first that can start it."""
        self._pending[job] = options
        for option in options:
            self.pools[option.pool].waiting.add(Entry(rank, job, option.demand, option.plan))
            self._changed.add(option.pool)

    def rerank(self, job: int, rank: Rank) -> None:
        """A job that has started is left alone."""
        if options := self._pending.get(job):
            self._withdraw(job)
            self.submit(job, rank, options)

    def run(self) -> None:
        """Until nothing is left to happen."""
        events = self._events
        while events:
            self.now = events[0][0]
            while events and events[0][0] == self.now:
                _, _, _, action, job = heapq.heappop(events)
                action(job)
            while self._changed:
                self._changed.remove(pool := min(self._changed))
                for job in self.pools[pool].start_jobs(self.now):
                    self._start(job, pool)

    def _push(self, time: int, phase: _Phase, action: Callable[[int], object], job: int) -> None:
        heapq.heappush(self._events, (time, phase, next(self._serial), action, job))

    def _withdraw(self, job: int, but: int | None = None) -> None:
        for option in self._pending.pop(job):
            if option.pool != but:
                self.pools[option.pool].waiting.remove(job)
                self._changed.add(option.pool)

    def _start(self, job: int, pool: int) -> None:
        option = self._running[job] = next(each for each in self._pending[job] if each.pool == pool)
        self._withdraw(job, but=pool)
        self._push(self.now + option.run_time, _Phase.END, self._end, job)
        if option.plan < option.run_time:
            self.at(self.now + option.plan, self._outrun, job)
        self._on_start(job, option)

    def _outrun(self, job: int) -> None:
        option = self._running[job]
        pool = self.pools[option.pool]
        pool.hold(job, pool.release(job), self.now - option.plan + option.limit)
        self._changed.add(option.pool)

    def _end(self, job: int) -> None:
        option = self._running.pop(job)
        self.pools[option.pool].release(job)
        self._changed.add(option.pool)
        if self._on_end:
            self._on_end(job, option)
