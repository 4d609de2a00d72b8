"""The event loop of a replay on the scheduler model. It knows nothing of policies."""

from collections import defaultdict
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count, pairwise
from typing import Any, Protocol

import numpy as np

from swhen.evaluation.what_if.priority_queue import PriorityQueue
from swhen.evaluation.what_if.site_problem import SiteProblem
from swhen.evaluation.what_if.workload import Workload
from swhen.projection.reservations import owner_of
from swhen.sched.controller import Controller, Started
from swhen.sched.problem import CPU, NEVER, Entry

_ACTION, _END = range(2)
"""The order within a second, so that an arrival learns of no end or start in its own."""
_JOBS_PER_REPORT = 1000


class Policy(Protocol):
    """What stands beside Slurm's scheduler. Times are from the first arrival."""

    def arrived(self, group: int) -> None:
        """It must queue those of the group's entries that the group may start by."""

    def started(self, job: int, entry: int) -> int:
        """Returns how long the job will run there."""

    def ended(self, job: int) -> None: ...


class SimulatedCluster:
    """As in a roll-out, each change sets off a main pass, and backfill at its next interval."""

    def __init__(self, problem: SiteProblem, workload: Workload) -> None:
        self.problem, self.workload = problem, workload
        self.controller = Controller(problem.tables)
        self.queue = PriorityQueue(problem, workload)
        self.now = 0
        self.start, self.end = np.full((2, len(workload.arrivals)), NEVER)
        self.eligible = workload.times - problem.origin
        self.cpus, self.gpus = np.zeros((2, len(workload.arrivals)), np.int64)
        """What each job was given."""
        self.preempted = 0
        resources = problem.model.table.resources
        self._gpu_column = 1 + resources.index("gpu") if "gpu" in resources else None
        self._interval = problem.model.problem.settings.interval
        self._events: list[tuple[int, int, int, Callable[[int], object], int]] = []
        self._serial = count()
        self._running: dict[int, int] = {}
        """The entry of each running job."""
        self._backfill_due, self._backfilled = NEVER, -1
        self._followers = defaultdict[int, list[int]](list)
        """By the job whose end they wait for. One that cannot run holds up none."""
        self._deferred = set[int]()
        for group, job in workload.predecessors.items():
            if problem.entries_of(int(workload.firsts.searchsorted(job, "right")) - 1):
                self._followers[job].append(group)
                self._deferred.add(group)

    def at(self, time: int, action: Callable[[int], object], number: int) -> None:
        """Call `action(number)` at a time that has not passed. A main pass follows."""
        heappush(self._events, (time, _ACTION, next(self._serial), action, number))

    def is_pending(self, group: int) -> bool:
        return bool(self.start[self.workload.firsts[group + 1] - 1] == NEVER)

    def run(self, policy: Policy, progress: Callable[[int], object] = int) -> None:
        """Until nothing is left to happen. A job that has not started by then never would."""
        self._policy, self._progress = policy, progress
        self._follow_reservations()
        self.at(0, self._reach, 0)
        events, queue = self._events, self.queue
        while (now := min(events[0][0] if events else NEVER, self._backfill_due)) < NEVER:
            if queue.period and len(queue.in_order()):
                now = min(now, self.now - self.now % queue.period + queue.period)
            self.now, is_reordered, has_changed = now, queue.recalculate(now), False
            while events and events[0][0] == now:
                *_, action, number = heappop(events)
                action(number)
                has_changed = True
            if not len(queue.in_order()):
                self._backfill_due = NEVER
                continue
            if has_changed or is_reordered:
                self._backfill_due = min(self._backfill_due, self._next_backfill(now))
            if has_changed or now == self._backfill_due:
                self._schedule(backfills=now == self._backfill_due)

    def _schedule(self, backfills: bool) -> None:
        started, running, wake = self.controller.schedule(
            self.now, self.queue.in_order(), backfills
        )
        for each in started:
            self._start(each)
        if running < len(self._running):
            for job in sorted(self._running.keys() - {r.task for r in self.controller.running()}):
                self.preempted += 1
                self._finish(job)
        if backfills:
            self._backfilled = self.now
            self._backfill_due = self._next_backfill(self.now if started else wake)

    def _next_backfill(self, time: int) -> int:
        time = max(time, self._backfilled + 1)
        return min(NEVER, time + -time % self._interval)

    def _arrive(self, group: int) -> None:
        if entries := self.problem.entries_of(group):
            self.eligible[self.workload.firsts[group] : self.workload.firsts[group + 1]] = self.now
            self.queue.begin_ageing(entries, self.now)
            self._policy.arrived(group)

    def _reach(self, group: int) -> None:
        """The log has come to the time at which it became eligible."""
        first, end = self.workload.firsts[group : group + 2].tolist()
        if group not in self._deferred:
            self._arrive(group)
        if end < len(self.workload.arrivals):
            self.at(self.workload.arrivals[end].time - self.problem.origin, self._reach, group + 1)
        if reports := end // _JOBS_PER_REPORT - first // _JOBS_PER_REPORT:
            self._progress(reports * _JOBS_PER_REPORT)

    def _start(self, run: Started) -> None:
        job, entry, group = run.task, run.entry, self.problem.group_of[run.entry]
        self.start[job], self._running[job] = self.now + run.grace, entry
        held = run.parts.sum(axis=0)
        self.cpus[job] = held[1 + CPU]
        self.gpus[job] = held[self._gpu_column] if self._gpu_column else 0
        self.queue.charge(entry, 1, self.now)
        if not self.is_pending(group):
            self.queue.remove(self.problem.entries_of(group))
        end = self.now + run.grace + self._policy.started(job, entry)
        heappush(self._events, (end, _END, next(self._serial), self._finish, job))

    def _finish(self, job: int) -> None:
        """One that has been preempted is left alone."""
        if (entry := self._running.pop(job, None)) is not None:
            self.end[job] = max(self.now, self.start[job])
            self.controller.end(job)
            self.queue.charge(entry, -1, self.now)
            self._policy.ended(job)
            for group in self._followers.pop(job, ()):
                submit = self.workload.submits[self.workload.firsts[group]] - self.problem.origin
                self.at(max(self.now, int(submit)), self._arrive, group)

    def _follow_reservations(self) -> None:
        """When a turn of one ends, the jobs in it may start in the next."""
        site, origin = self.problem.modelled.site, self.problem.origin
        entries: Any = Entry(*self.problem.tables.entries.T)

        def move_to(turn: int) -> None:
            reservation = site.reservations[turn]
            own = entries.reservation == owner_of(site, reservation.name)
            entries.not_before[own] = reservation.start - origin
            entries.not_after[own] = reservation.end - origin

        used = set(np.unique(entries.reservation).tolist())
        for turn, (ending, later) in enumerate(pairwise(site.reservations), 1):
            is_next = later.name == ending.name and "FLEX" not in later.flags
            if is_next and owner_of(site, later.name) in used:
                self.at(ending.end - origin, move_to, turn)
