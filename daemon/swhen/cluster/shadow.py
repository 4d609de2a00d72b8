"""A shadow schedule: when a job would fit if all jobs ran to their limits, or as guessed.

The schedule is of the one resource that is scarcest for the job: CPUs, GPUs or memory.
"""

from typing import NamedTuple

import numpy as np

from swhen.cluster.gauge import UNKNOWN, Entry, Gauge, code_of
from swhen.cluster.guesses import Guesses, habit_of
from swhen.cluster.ledger import Column, Ledger, Rows
from swhen.cluster.pools import Placement, Pools, Resource, demand
from swhen.jobs.job import State
from swhen.jobs.site import Site
from swhen.jobs.units import HOUR

_AMOUNTS = tuple(resource.name for resource in Resource)
_COLUMNS = ("since", "placement", *_AMOUNTS, "limit", "user", "habit", "guess", "expires")


class _Contest(NamedTuple):
    """One resource in a job's pool."""

    capacity: int
    need: int
    free: int
    wanted: int
    """By all of the jobs ahead."""
    held: Column
    """By each running job."""
    asked: Column
    """By each job ahead."""

    @property
    def left(self) -> float:
        return (self.free - self.need) / self.capacity

    @property
    def left_after_queue(self) -> float:
        return self.left - self.wanted / self.capacity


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

    def dequeued(self, entry: Entry) -> None:
        self._queue.remove(entry)

    def started(self, entry: Entry) -> None:
        self._enter(self._running, entry, entry.start)
        self._pools.occupy(entry, +1, entry.start)

    def ended(self, entry: Entry, now: int, state: State) -> None:
        self._running.remove(entry)
        self._pools.occupy(entry, -1, now)
        if state.is_over:
            self._guesses.learn(entry, now)
            guess, expires = self._guesses.guess(entry, now)
            for ledger in self._queue, self._running:
                ledger.update("habit", habit_of(entry), guess=guess, expires=expires)

    def read(self, entry: Entry, now: int) -> list[float]:
        running, ahead = self._running.rows(), self._queue.rows(ahead_of=entry)
        left, scarce = self._contests(entry, now, running, ahead)

        elapsed, ahead_guesses = now - running["since"], _guessed(ahead, now)
        by_limits = np.maximum(running["limit"] - elapsed, 1)
        # A job that outlives its guess is given half as long again.
        by_guesses = np.maximum(_guessed(running, now) - elapsed, elapsed // 2 + 1)
        by_guesses = np.minimum(by_guesses, by_limits)

        user, run_time = code_of(entry.request.user), self._guesses.guess(entry, now).run_time
        own_ahead = int(np.count_nonzero(ahead["user"] == user))
        own_turn = _turn(by_guesses[running["user"] == user], own_ahead, run_time)

        first_fresh = ahead["since"].searchsorted(now - entry.waited(now) - HOUR)
        fresh = int(scarce.asked[first_fresh:].sum())
        return [
            *left,
            *(scarce.left, scarce.left_after_queue),
            *(scarce.need / scarce.capacity, scarce.free / scarce.need, run_time, own_turn),
            *_schedule(scarce, fresh, entry.limit, by_limits, ahead["limit"]),
            *_schedule(scarce, fresh, entry.limit, by_guesses, ahead_guesses),
        ]

    def _enter(self, ledger: Ledger, entry: Entry, since: int) -> None:
        placement = self._pools.number(Placement.of(entry))
        owner = code_of(entry.request.user), habit_of(entry)
        guess = self._guesses.guess(entry, since)
        ledger.add(entry, since, (since, placement, *demand(entry), entry.limit, *owner, *guess))

    def _contests(
        self, entry: Entry, now: int, running: Rows, ahead: Rows
    ) -> tuple[list[float], _Contest]:
        """What is left of each resource, and the contest for the scarcest."""
        placement, left, contests = Placement.of(entry), [1.0] * len(Resource), []
        for resource, need in zip(Resource, demand(entry), strict=True):
            if not need:
                continue
            overlaps = self._pools.overlaps(placement, resource)
            held, asked = (
                (rows[_AMOUNTS[resource]] * overlaps.take(rows["placement"])).astype(np.int64)
                for rows in (running, ahead)
            )
            used = int(held.sum())
            capacity = max(self._pools.capacity(placement, resource, now), used, need)
            contest = _Contest(capacity, need, capacity - used, int(asked.sum()), held, asked)
            left[resource] = contest.left
            # Memory is seldom all taken, so its peak is no sign of how much there is.
            if resource is not Resource.MEMORY or self._pools.is_stated(placement, resource):
                contests.append(contest)
        return left, min(contests, key=lambda each: (each.left >= 0, each.left_after_queue))


def _guessed(rows: Rows, now: int) -> Column:
    return np.where(rows["expires"] > now, rows["guess"], rows["limit"])


def _turn(remaining: Column, ahead: int, run_time: int) -> int:
    """When a job would start if its user could run no more jobs at once than now."""
    if not len(remaining):
        return UNKNOWN
    rounds, place = divmod(ahead, len(remaining))
    return int(np.partition(remaining, place)[place]) + rounds * run_time


def _schedule(
    contest: _Contest, fresh: int, limit: int, remaining: Column, run_times: Column
) -> tuple[float, ...]:
    capacity, need, free, wanted, held, asked = contest
    order = remaining.argsort()
    freed = held.take(order).cumsum()

    def time_to_free(amount: int) -> float:
        """More than the whole pool takes as many times longer than emptying it does."""
        if amount <= free or free == capacity:
            return 0
        last_to_end = order.item(freed.searchsorted(min(amount, capacity) - free))
        return remaining.item(last_to_end) * max(1, amount / capacity)

    blocked = asked.item((asked > free).argmax()) if wanted else 0
    return (
        *(time_to_free(need), time_to_free(need + fresh), time_to_free(need + wanted)),
        (int(remaining @ held) + int(run_times @ asked)) / capacity,
        int(run_times @ (asked * (asked <= need))) / capacity,
        time_to_free(blocked) / limit,
    )
