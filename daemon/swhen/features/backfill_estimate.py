"""The backfill estimate: when a job would fit if all jobs ran to their limits, or as guessed.

The schedule is of the one resource that is scarcest for the job: CPUs, GPUs or memory.
"""

import math
from typing import NamedTuple

from swhen.features import _scans
from swhen.features.extractor import UNKNOWN, FeatureExtractor, QueuedJob, code_of
from swhen.features.job_columns import JobColumns
from swhen.features.last_two import LastTwoByLimit, user_limit_key
from swhen.features.pools import RESOURCES, NodeRequirements, Pools, Resource, demand
from swhen.jobs.job import State
from swhen.jobs.site import Site
from swhen.jobs.units import HOUR
from swhen.sched.pooled import POLICIES, Group, pooled_starts

_AMOUNTS = tuple(resource.name for resource in RESOURCES)
_COLUMNS = ("since", "placement", *_AMOUNTS, "limit", "user", "group", "guess", "expires")
_LARGEST_POOL = 2**40
ROLL_OUTS = tuple(f"start_{name}" for name in POLICIES)


class _Pool(NamedTuple):
    """One resource, as a job finds it."""

    resource: Resource
    capacity: float
    free: float
    need: int
    asked: float
    """By all waiting jobs."""

    @property
    def spare(self) -> float:
        return self.free - self.need

    @property
    def left(self) -> float:
        return self.spare / self.capacity

    @property
    def plenty(self) -> tuple[bool, float]:
        return self.free >= self.need, self.left - self.asked / self.capacity

    def stretched(self, wait: float, amount: float) -> float:
        """To free twice the pool takes twice as long as all of it."""
        return wait * max(1, amount / self.capacity)


class BackfillEstimate(FeatureExtractor):
    """What is `left` is the part of the pool that would be free with the job running. A job can
    `fit` at once, after the last hour's arrivals or after the whole queue. To `drain` is to work
    off all jobs, or the queued ones that are no wider. The `window` ends when the first job ahead
    that does not fit yet will, and is in units of this job's limit: from 1 up, it can backfill.
    Its `turn` is when it would start if its user could run no more jobs at once than now.
    Each `start` is from a roll-out of the jobs ahead, under one of several likely policies."""

    names = (
        *("cpus_left", "gpus_left", "memory_left"),
        *("scarce_left", "scarce_left_after_queue", "scarce_need", "scarce_fits"),
        *("own_run_time", "own_turn"),
        *(
            f"{basis}_{name}"
            for basis in ("limits", "guesses")
            for name in ("fit", "fit_fresh", "fit_queue", "drain", "drain_narrower", "window")
        ),
        *ROLL_OUTS,
    )

    def __init__(self, site: Site) -> None:
        self._pools = Pools()
        self._guesses = LastTwoByLimit()
        self._queue = JobColumns(*_COLUMNS)
        self._running = JobColumns(*_COLUMNS)
        super().__init__(site)

    def described(self, site: Site) -> None:
        super().described(site)
        self._pools.describe(site.nodes)

    def queued(self, entry: QueuedJob) -> None:
        self._enter(self._queue, entry, entry.queued or 0)
        self._pools.ask(entry, +1)

    def dequeued(self, entry: QueuedJob) -> None:
        self._queue.remove(entry)
        self._pools.ask(entry, -1)

    def started(self, entry: QueuedJob) -> None:
        self._enter(self._running, entry, entry.start)
        self._pools.hold(entry, +1, entry.start)

    def ended(self, entry: QueuedJob, now: int, state: State) -> None:
        self._running.remove(entry)
        self._pools.hold(entry, -1, now)
        if state.is_over and not entry.is_companion:
            self._guesses.learn(entry, now)
            guess, expires = self._guesses.guess(entry, now)
            for columns in self._queue, self._running:
                columns.update("group", user_limit_key(entry), guess=guess, expires=expires)

    def read(self, entry: QueuedJob, now: int) -> list[float]:
        needs = NodeRequirements.of(entry)
        left, pool = self._scarcest(entry, needs, now)
        amount, overlaps = _AMOUNTS[pool.resource], self._pools.overlaps(needs, pool.resource)
        user, run_time = code_of(entry.request.user), self._guesses.guess(entry, now).run_time
        scanned = "since", "placement", amount, "user", "limit", "guess", "expires"
        ahead = self._queue.columns(scanned), self._queue.count_ahead(entry), overlaps, now
        started = self._running.columns(scanned), len(self._running), overlaps, now
        wanted, fresh, blocked, own_ahead, queued_work = _scans.demand(
            *ahead, now - entry.waited(now) - HOUR, pool.free, pool.need, user
        )
        amounts = pool.need, pool.need + fresh, pool.need + wanted, blocked
        lacks = -pool.spare, fresh - pool.spare, wanted - pool.spare, blocked - pool.free
        own, first_turn, running = _scans.supply(*started, lacks, user, own_ahead)
        values = [
            *(*left, pool.left, pool.left - wanted / pool.capacity),
            *(pool.need / pool.capacity, pool.free / pool.need),
            *(run_time, first_turn + own_ahead // own * run_time if own else UNKNOWN),
        ]
        for (work, narrower), (work_left, waits) in zip(queued_work, running, strict=True):
            *fits, window = map(pool.stretched, waits, amounts)
            drains = (work + work_left) / pool.capacity, narrower / pool.capacity
            values += *fits, *drains, window / entry.limit
        if wanted <= pool.spare:
            return values + [0] * len(ROLL_OUTS)
        capacity = min(math.ceil(pool.capacity), _LARGEST_POOL)
        groups = _scans.groups(*started, capacity, True), _scans.groups(*ahead, capacity, False)
        job = Group(1, min(pool.need, capacity), entry.limit, run_time, entry.waited(now))
        return values + pooled_starts(capacity, *groups, job)

    def _enter(self, columns: JobColumns, entry: QueuedJob, since: int) -> None:
        needs = self._pools.number(NodeRequirements.of(entry))
        owner = code_of(entry.request.user), user_limit_key(entry)
        guess = self._guesses.guess(entry, since)
        columns.add(entry, since, (since, needs, *demand(entry), entry.limit, *owner, *guess))

    def _scarcest(
        self, entry: QueuedJob, needs: NodeRequirements, now: int
    ) -> tuple[list[float], _Pool]:
        """What is left of each resource, and the scarcest of them."""
        left, binding = [1.0] * len(RESOURCES), []
        for resource, need in zip(RESOURCES, demand(entry), strict=True):
            if not need:
                continue
            held, asked = self._pools.load(needs, resource)
            capacity = max(self._pools.capacity(needs, resource, now), held, need)
            pool = _Pool(resource, capacity, capacity - held, need, asked)
            left[resource] = pool.left
            if resource is not Resource.MEMORY or self._pools.rations_memory(needs, now):
                binding.append(pool)
        return left, min(binding, key=lambda pool: pool.plenty)
