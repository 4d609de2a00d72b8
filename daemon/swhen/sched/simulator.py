"""The event loop: jobs wait in pools, start and end. It knows nothing of logs or policies."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from swhen.sched.pending_queue import QueueEntry, Rank
from swhen.sched.pool import Pool


class PoolRequest(NamedTuple):
    """How a job would run in one pool."""

    pool: int
    demand: int
    """From that pool's packing."""
    run_time: int
    """At most the limit."""
    limit: int
    plan: int
    """What backfilling counts on. A job that outruns it is then expected to reach its limit."""
    larger: tuple[int, ...] = ()
    """The demands that a moldable job would rather start with, largest first."""


Listener = Callable[[int, PoolRequest], object]
"""Is told a job's number, and the option that it took."""


_ACTION, _END = range(2)
"""The order within a second, so that an arrival learns of no end or start in its own."""


class Simulator:
    """The event loop. Give it actions with `at`, then `run` it. Listeners may add more."""

    def __init__(
        self, pools: Sequence[Pool], on_start: Listener, on_end: Listener | None = None
    ) -> None:
        self.pools = pools
        self.now = 0
        self._on_start, self._on_end = on_start, on_end
        self._events: list[tuple[int, int, int, Callable[[int], object], int]] = []
        self._serial = count()
        self._pending: dict[int, Sequence[PoolRequest]] = {}
        self._running: dict[int, PoolRequest] = {}
        self._changed: set[int] = set()

    def at(self, time: int, action: Callable[[int], object], job: int) -> None:
        """Call `action(job)` at a time that has not passed."""
        heappush(self._events, (time, _ACTION, next(self._serial), action, job))

    def submit(self, job: int, rank: Rank, options: Sequence[PoolRequest]) -> None:
        """It waits in each of these pools, and takes the first that can start it."""
        self._pending[job] = options
        for option in options:
            entry = QueueEntry(rank, job, option.demand, option.plan, option.larger)
            self.pools[option.pool].waiting.add(entry)
            self._changed.add(option.pool)

    def rerank(self, job: int, rank: Rank, options: Sequence[PoolRequest] = ()) -> None:
        """With other options, if any are given. A job that has started is left alone."""
        if old := self._pending.get(job):
            for option in old:
                self._withdraw(job, option)
            self.submit(job, rank, options or old)

    def resize(self, job: int, demand: int) -> None:
        """A running job keeps its limit. The caller sees to it that there is room."""
        pool = self._running[job].pool
        self.pools[pool].resize(job, demand)
        self._changed.add(pool)

    def end(self, job: int) -> None:
        """For a job whose run time was not known at its start. One that is over is left alone."""
        if option := self._running.pop(job, None):
            self.pools[option.pool].release(job)
            self._changed.add(option.pool)
            if self._on_end:
                self._on_end(job, option)

    def run(self) -> None:
        """Until nothing is left to happen."""
        events, changed = self._events, self._changed
        while events:
            self.now, _, _, action, job = heappop(events)
            action(job)
            if events and events[0][0] == self.now:
                continue
            while changed:
                changed.remove(pool := min(changed))
                for job in self.pools[pool].start_jobs(self.now):
                    self._start(job, pool)

    def _withdraw(self, job: int, option: PoolRequest) -> None:
        self.pools[option.pool].waiting.remove(job)
        self._changed.add(option.pool)

    def _start(self, job: int, pool: int) -> None:
        for option in self._pending.pop(job):
            if option.pool == pool:
                self._running[job] = option
            else:
                self._withdraw(job, option)
        option = self._running[job]
        end = self.now + option.run_time
        heappush(self._events, (end, _END, next(self._serial), self.end, job))
        if option.plan < option.run_time:
            self.at(self.now + option.plan, self._outrun, job)
        self._on_start(job, option)

    def _outrun(self, job: int) -> None:
        if option := self._running.get(job):
            pool = self.pools[option.pool]
            pool.hold(job, pool.release(job), self.now - option.plan + option.limit)
            self._changed.add(option.pool)
