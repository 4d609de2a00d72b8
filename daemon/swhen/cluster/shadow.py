"""A shadow schedule: when a job would fit if all jobs ran to their limits, or as guessed.

The schedule is of the one resource that is scarcest for the job: CPUs, GPUs or memory.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swhen.cluster import _scans
from swhen.cluster.gauge import UNKNOWN, Entry, Gauge, code_of
from swhen.cluster.guesses import Guesses, habit_of
from swhen.cluster.ledger import Column, Ledger, Rows
from swhen.cluster.pools import RESOURCES, Placement, Pools, Resource, demand
from swhen.jobs.job import State
from swhen.jobs.site import Site
from swhen.jobs.units import HOUR

_AMOUNTS = tuple(resource.name for resource in RESOURCES)
_COLUMNS = ("since", "placement", *_AMOUNTS, "limit", "user", "habit", "guess", "expires")


class _Pool(NamedTuple):
    """One resource, as a job finds it."""

    resource: Resource
    capacity: float
    free: float
    need: int
    asked: float
    """By all waiting jobs."""

    @property
    def left(self) -> float:
        return (self.free - self.need) / self.capacity

    @property
    def plenty(self) -> tuple[bool, float]:
        return self.free >= self.need, self.left - self.asked / self.capacity


class Shadow(Gauge):
    """What is `left` is the part of the pool that would be free with the job running. A job can
    `fit` at once, after the last hour's arrivals or after the whole queue. To `drain` is to work
    off all jobs, or the queued ones that are no wider. The `window` ends when the first job ahead
    that does not fit yet will, and is in units of this job's limit: from 1 up, it can backfill."""

    names = (
        *("cpus_left", "gpus_left", "memory_left"),
        *("scarce_left", "scarce_left_after_queue", "scarce_need", "scarce_fits"),
        *("own_run_time", "own_turn"),
        *(
            f"{basis}_{name}"
            for basis in ("limits", "guesses")
            for name in ("fit", "fit_fresh", "fit_queue", "drain", "drain_narrower", "window")
        ),
    )

    def __init__(self, site: Site) -> None:
        self._pools = Pools()
        self._guesses = Guesses()
        self._queue = Ledger(*_COLUMNS)
        self._running = Ledger(*_COLUMNS)
        super().__init__(site)

    def described(self, site: Site) -> None:
        super().described(site)
        self._pools.describe(site.nodes)

    def queued(self, entry: Entry) -> None:
        self._enter(self._queue, entry, entry.queued or 0)
        self._pools.ask(entry, +1)

    def dequeued(self, entry: Entry) -> None:
        self._queue.remove(entry)
        self._pools.ask(entry, -1)

    def started(self, entry: Entry) -> None:
        self._enter(self._running, entry, entry.start)
        self._pools.hold(entry, +1, entry.start)

    def ended(self, entry: Entry, now: int, state: State) -> None:
        self._running.remove(entry)
        self._pools.hold(entry, -1, now)
        if state.is_over:
            self._guesses.learn(entry, now)
            guess, expires = self._guesses.guess(entry, now)
            for ledger in self._queue, self._running:
                ledger.update("habit", habit_of(entry), guess=guess, expires=expires)

    def read(self, entry: Entry, now: int) -> list[float]:
        placement = Placement.of(entry)
        left, pool = self._survey(entry, placement, now)
        amount, overlaps = _AMOUNTS[pool.resource], self._pools.overlaps(placement, pool.resource)
        user, run_time = code_of(entry.request.user), self._guesses.guess(entry, now).run_time
        wanted, fresh, blocked, own_ahead, queued_work = _scans.demand(
            self._queue.columns(
                ("since", "placement", amount, "user", "limit", "guess", "expires")
            ),
            self._queue.count_ahead(entry),
            *(overlaps, now, now - entry.waited(now) - HOUR, pool.free, pool.need, user),
        )
        amounts = pool.need, pool.need + fresh, pool.need + wanted, blocked

        running = self._running.rows()
        held = running[amount] * overlaps.take(running["placement"].astype(np.intp))
        by_limits, by_guesses = _remaining(running, now)
        values = [
            *(*left, pool.left, pool.left - wanted / pool.capacity),
            *(pool.need / pool.capacity, pool.free / pool.need),
            *(run_time, _turn(by_guesses[running["user"] == user], own_ahead, run_time)),
        ]
        for remaining, (work, narrower) in zip((by_limits, by_guesses), queued_work, strict=True):
            *fits, window = _times_to_free(amounts, pool, held, remaining)
            work += _dot(held, remaining)
            values += *fits, work / pool.capacity, narrower / pool.capacity, window / entry.limit
        return values

    def _enter(self, ledger: Ledger, entry: Entry, since: int) -> None:
        placement = self._pools.number(Placement.of(entry))
        owner = code_of(entry.request.user), habit_of(entry)
        guess = self._guesses.guess(entry, since)
        ledger.add(entry, since, (since, placement, *demand(entry), entry.limit, *owner, *guess))

    def _survey(self, entry: Entry, placement: Placement, now: int) -> tuple[list[float], _Pool]:
        """What is left of each resource, and the scarcest of them."""
        left, binding = [1.0] * len(RESOURCES), []
        for resource, need in zip(RESOURCES, demand(entry), strict=True):
            if not need:
                continue
            held, asked = self._pools.load(placement, resource)
            capacity = max(self._pools.capacity(placement, resource, now), held, need)
            pool = _Pool(resource, capacity, capacity - held, need, asked)
            left[resource] = pool.left
            if resource is not Resource.MEMORY or self._pools.rations_memory(placement, now):
                binding.append(pool)
        return left, min(binding, key=lambda pool: pool.plenty)


def _remaining(running: Rows, now: int) -> tuple[Column, Column]:
    """By limits and by guesses. A job is guessed to go on for at least half as long as it has."""
    elapsed = now - running["since"]
    by_limits = np.maximum(running["limit"] - elapsed, 1)
    guessed = np.where(running["expires"] > now, running["guess"], running["limit"])
    by_guesses = np.maximum(guessed - elapsed, elapsed / 2)
    return by_limits, np.minimum(by_guesses, by_limits)


def _turn(remaining: Column, ahead: int, run_time: int) -> float:
    """When a job would start if its user could run no more jobs at once than now."""
    if not len(remaining):
        return UNKNOWN
    rounds, place = divmod(ahead, len(remaining))
    return float(np.sort(remaining)[place]) + rounds * run_time


def _times_to_free(
    amounts: Sequence[float], pool: _Pool, held: Column, remaining: Column
) -> list[float]:
    """For each amount, how long until that much is free. Twice the pool takes twice as long as
    all of it."""
    if max(amounts) <= pool.free or not len(held):
        return [0.0] * len(amounts)
    order = remaining.argsort()
    freed = held.take(order).cumsum()
    most = freed.item(-1)
    lacking = [min(amount - pool.free, most) for amount in amounts]
    ends = remaining.take(order.take(freed.searchsorted(lacking))).tolist()
    return [
        end * max(1, amount / pool.capacity) if lack > 0 else 0
        for amount, lack, end in zip(amounts, lacking, ends, strict=True)
    ]


def _dot(one: Column, other: Column) -> float:
    """Not `@`, for which BLAS would wake its threads."""
    return float(np.einsum("i,i", one, other))
