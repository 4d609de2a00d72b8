"""slurmctld's main scheduler and its backfill scheduler, run forward with given run times."""

from collections import Counter
from collections.abc import Iterator, Sequence

from swhen.sched.problem import NEVER, REQUIRED, Charge, Entry, Part, Probe, Problem
from swhen.sched.reference.timeline import (
    Allocation,
    Held,
    allowed_from,
    can_preempt,
    earliest,
    free_beside,
)

_FIRST_BATCH = 30


class RollOut:
    """One possible future. `run_times` has each task's, or what is left of it if it runs already.

    Backfill runs at the poll, and then `phase` seconds past each multiple of its interval.
    """

    def __init__(self, problem: Problem, run_times: Sequence[int], phase: int) -> None:
        self._problem, self._settings = problem, problem.settings
        self._run_times, self._phase = run_times, phase
        self.allocations = [
            Allocation(entry, task, start, run_times[task], 0, problem.parts[first:end])
            for entry, task, start, _, _, first, end in problem.runs
        ]
        self.reserved = [Held(*h[:4], problem.held_nodes[h[4] : h[5]]) for h in problem.holds]
        self.planned: list[Held] = []
        """What backfill kept and for how long, as far as that could matter to one more job."""
        self._plans: list[Held] = []
        self._blockers: dict[int, int] = {}
        self._now = self._wake = 0

    def run(self) -> int:
        """Returns the time at which it ran out of passes or starts, and NEVER if it did not."""
        settings, passes, due, rested = self._settings, 0, 0, 0
        while self._now < NEVER and any(map(self._tasks_left, self._queue())):
            now, count = self._now, len(self.allocations)
            if passes >= settings.most_passes or self._is_spent():
                self._retire_plans()
                return now
            due = min(due, self._next_pass(max(now, rested)))
            self._wake = min((h.until for h in self.reserved if h.until > now), default=NEVER)
            if now < due:
                self._main_pass(settings.queue_depth)
            else:
                self._retire_plans()
                self._main_pass(NEVER)
                self._backfill()
                passes, rested = passes + 1, now + 1 + now * settings.coarseness // 1000
                wake = now if len(self.allocations) > count else self._wake
                due = self._next_pass(max(wake, rested))
            next_end = min((each.end for each in self._running()), default=NEVER)
            step = min(now * settings.coarseness // 8000, settings.longest_step)
            self._now = min(due, max(next_end, now + 1 + step))
        self._retire_plans()
        return NEVER

    def _main_pass(self, depth: int) -> None:
        """Jobs start in order. One that lacks nodes closes its partition to all that follow."""
        closed: set[int] = set()
        self._blockers = {}
        for rank, entry in enumerate(self._queue()):
            while depth and entry.partition not in self._blockers and self._is_ready(entry):
                depth -= 1
                if entry.components == 1:
                    held = self._held(entry, self._now, entry.limit, [])
                    time, parts = self._place(rank, self._now, self._now, closed | _nodes_in(held))
                    if time == self._now:
                        self._start(rank, parts)
                        continue
                mask = self._problem.masks[entry.mask]
                nodes = [node for node, use in enumerate(mask) if use == REQUIRED]
                if len(nodes) < self._problem.shapes[entry.shape].min_nodes:
                    if not self._has_unreserved_nodes(entry):
                        break
                    self._blockers[entry.partition], nodes = rank, self._nodes_of(entry.partition)
                closed.update(nodes)
                break

    def _backfill(self) -> None:
        """Each job starts if it can on nodes that are not kept for a job before it. Otherwise whole
        nodes are kept for it, from the earliest time that the running jobs' limits allow."""
        settings, tested = self._settings, Counter[int]()
        kept: list[Held] = []
        depth = settings.backfill_depth
        for rank, entry in enumerate(self._queue()):
            caps = self._problem.charges[entry.end_charge : entry.end_test_charge]
            plans_left = self._problem.jobs[entry.job].most_plans
            planned = 0
            while self._tasks_left(entry) > planned and self._is_ready(entry):
                if not depth:
                    self._close_blocked_partitions(rank)
                    return
                if any(tested[each.counter] >= each.cap for each in caps):
                    break
                tested.update(each.counter for each in caps)
                depth -= 1
                may_plan = planned < plans_left and len(kept) < settings.most_plans
                time = self._start_or_plan(rank, kept, self._now + settings.window * may_plan)
                planned += time > self._now
                if time == NEVER or planned >= max(1, plans_left):
                    break

    def _start_or_plan(self, rank: int, kept: list[Held], latest: int) -> int:
        """The components of a heterogeneous job start together, each on nodes of its own."""
        entries, time = self._problem.entries, self._now
        ranks = range(rank, rank + entries[rank].components)
        if len(ranks) > 1:
            time = max(self._plan(each, time, latest, kept)[0] for each in ranks)
        placed, before = [], len(kept)
        for each in ranks:
            time, parts = self._plan(each, time, latest, kept)
            if time == NEVER:
                del kept[before:]
                return NEVER
            begins, until = self._rounded(time), self._rounded(time + entries[each].least_limit)
            nodes = [part.node for part in parts]
            kept.append(Held(each, self._now, begins, max(until, time + 1), nodes))
            placed.append(parts)
        if time == self._now:
            del kept[before:]
            for each, parts in zip(ranks, placed, strict=True):
                self._start(each, parts)
        for place, hold in enumerate(kept[before:], before):
            earlier = {node for h in kept[:place] if h.begins <= hold.begins for node in h.nodes}
            if not earlier.issuperset(hold.nodes):
                self._plans.append(hold)
        return time

    def _plan(self, rank: int, tried: int, latest: int, kept: list[Held]) -> tuple[int, list[Part]]:
        """Slurm's search, which is not for the earliest start.

        It takes the nodes that nothing holds for a run from the time `tried`, and finds when
        running jobs leave room on those. If a hold ends before then, or the run would meet a plan,
        it tries again from there. Reservations are looked at only for the time tried.
        """
        entry, now = self._problem.entries[rank], self._now
        partition = set(self._nodes_of(entry.partition))
        while tried <= latest:
            held = self._held(entry, tried, entry.least_limit, kept)
            later = min((h.until for h in held if partition & set(h.nodes)), default=NEVER)
            time, parts = self._place(rank, now, min(later, latest), closed := _nodes_in(held))
            if now < time < NEVER:
                time = self._end_of_batch(set(self._nodes_of(entry.mask)) - closed, time)
                time, parts = self._place(rank, time, time, closed)
            time = max(time, tried)
            met = [h for h in kept if h.begins < time + entry.least_limit and h.until > time]
            if time > min(later, latest):
                tried = later
            elif time > tried and _nodes_in(met) & {part.node for part in parts}:
                tried = time
            else:
                return time, parts
        return NEVER, []

    def _end_of_batch(self, nodes: set[int], time: int) -> int:
        """select/cons_tres takes jobs off the nodes in batches, each twice as long as the last,
        and tests only between batches. This is the last end in the batch that holds `time`."""
        ends = [each.end for each in self._by_limits() if nodes & {p.node for p in each.parts}]
        first, width = min(ends, default=time), _FIRST_BATCH
        origin = first + _FIRST_BATCH - (first + self._settings.epoch) % _FIRST_BATCH
        while origin + width < time:
            width *= 2
        return max([time, *(end for end in ends if end <= origin + width)])

    def _held(self, entry: Entry, time: int, limit: int, kept: list[Held]) -> list[Held]:
        holds = [hold for hold in self.reserved if hold.owner != entry.reservation] + kept
        return [hold for hold in holds if hold.begins <= time + limit and time < hold.until]

    def _place(self, rank: int, time: int, latest: int, closed: set[int]) -> tuple[int, list[Part]]:
        """The earliest start on the other nodes. No job is preempted if there is no need."""
        problem, entry = self._problem, self._problem.entries[rank]
        holds = [Held(0, 0, 0, NEVER, list(closed))]
        probe = Probe(problem.shapes[entry.shape], problem.masks[entry.mask], NEVER, 0, time, time)
        found = earliest(problem, probe, self._by_limits(), holds)
        if found[1]:
            return found
        probe = probe._replace(not_after=latest, preemption_class=entry.preemption_class)
        return earliest(problem, probe, self._by_limits(), holds)

    def _by_limits(self) -> list[Allocation]:
        """The running jobs as the scheduler sees them: each will reach its limit."""
        entries, soon = self._problem.entries, self._now + 1
        return [
            each._replace(end=max(soon, each.start + entries[each.entry].limit))
            for each in self._running()
        ]

    def _start(self, rank: int, parts: Sequence[Part]) -> None:
        """The latest jobs that it overlaps are preempted, and are not followed any further."""
        problem, entry, now, grace = self._problem, self._problem.entries[rank], self._now, 0
        task = problem.jobs[entry.job].end_task - self._tasks_left(entry)
        own = Allocation(rank, task, now, NEVER, 0, parts)
        probe = Probe(problem.shapes[entry.shape], b"", 0, 0, now, now, 0, entry.preemption_class)
        for at, other in reversed(list(enumerate(self.allocations))):
            if other.end > now and can_preempt(problem, probe, other):
                free = free_beside(problem, [*self._running(), own])
                shared = {part.node for part in parts} & {part.node for part in other.parts}
                if any(min(free[node]) < 0 for node in shared):
                    self.allocations[at] = other._replace(end=now)
                    victim = problem.entries[other.entry].preemption_class
                    rule = problem.preemption[entry.preemption_class][victim]
                    grace = max(grace, rule.grace_time)
        self.allocations.append(own._replace(end=now + grace + self._run_times[task], grace=grace))

    def _is_ready(self, entry: Entry) -> bool:
        """Whether only nodes stand in its way. If time alone will change that, it sets `_wake`."""
        if not (entry.components and self._tasks_left(entry)) or self._is_spent():
            return False
        job = self._problem.jobs[entry.job]
        dependencies = self._problem.dependencies[job.first_dependency : job.end_dependency]
        met = [min(NEVER, self._done(d.job, d.on_start) + d.delay) for d in dependencies]
        ready = max(entry.not_before, (min if job.needs_any else max)(met, default=0))
        ready = max(ready, allowed_from(self._problem, self._charges(entry), self._running()))
        if ready > self._now:
            self._wake = min(self._wake, ready)
        return ready <= self._now <= entry.not_after

    def _has_unreserved_nodes(self, entry: Entry) -> bool:
        nodes = set(self._nodes_of(entry.mask)) - _nodes_in(
            self._held(entry, self._now, entry.limit, [])
        )
        return len(nodes) >= self._problem.shapes[entry.shape].min_nodes

    def _close_blocked_partitions(self, untested: int) -> None:
        """A job that backfill does not reach has only the main scheduler to start it."""
        for partition, blocker in self._blockers.items():
            owner, nodes = max(blocker, untested - 1), self._nodes_of(partition)
            self._plans.append(Held(owner, self._now, self._now, NEVER, nodes))

    def _retire_plans(self) -> None:
        """A plan stands until the next pass, or until its job starts."""
        for hold in self._plans:
            started = self._done(self._problem.entries[hold.owner].job, on_start=True)
            until = self._now if hold.until == NEVER else min(self._now, started)
            self.planned.append(hold._replace(until=until))
        self._plans = []

    def _done(self, job: int, on_start: int) -> int:
        row, tasks = self._problem.jobs[job], list(self._tasks_of(job))
        if len(tasks) < row.end_task - row.first_task:
            return NEVER
        return max(each.start if on_start else each.end for each in tasks)

    def _tasks_left(self, entry: Entry) -> int:
        job = self._problem.jobs[entry.job]
        return job.end_task - job.first_task - sum(1 for _ in self._tasks_of(entry.job))

    def _tasks_of(self, job: int) -> Iterator[Allocation]:
        return (each for each in self.allocations if self._problem.entries[each.entry].job == job)

    def _is_spent(self) -> bool:
        return len(self.allocations) - len(self._problem.runs) >= self._settings.most_starts

    def _next_pass(self, time: int) -> int:
        return min(NEVER, time + (self._phase - time) % self._settings.interval)

    def _rounded(self, time: int) -> int:
        return time - (time + self._settings.epoch) % self._settings.resolution

    def _queue(self) -> Sequence[Entry]:
        return self._problem.entries[: self._settings.queued]

    def _running(self) -> list[Allocation]:
        return [each for each in self.allocations if each.end > self._now]

    def _charges(self, entry: Entry) -> Sequence[Charge]:
        return self._problem.charges[entry.first_charge : entry.end_charge]

    def _nodes_of(self, mask: int) -> list[int]:
        return [node for node, use in enumerate(self._problem.masks[mask]) if use]


def _nodes_in(holds: Sequence[Held]) -> set[int]:
    return {node for hold in holds for node in hold.nodes}
