"""The earliest time at which one more job fits, beside given allocations and held nodes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from swhen.sched.problem import NEVER, Charge, Part, Probe, Problem
from swhen.sched.reference.fit import fit


class Allocation(NamedTuple):
    entry: int
    task: int
    start: int
    end: int
    grace: int
    parts: Sequence[Part]


class Held(NamedTuple):
    """A `Hold`, with its nodes."""

    owner: int
    since: int
    begins: int
    until: int
    nodes: Sequence[int]


def earliest(
    problem: Problem,
    probe: Probe,
    allocations: Sequence[Allocation],
    reserved: Sequence[Held],
    planned: Sequence[Held] = (),
) -> tuple[int, list[Part]]:
    """The time and the job's parts, or NEVER and none.

    Of a roll-out's allocations, those of jobs behind it count only if they began before it could.
    `planned` is what each backfill pass of that roll-out kept, which binds only the jobs behind.
    """
    counted = [
        each
        for each in allocations
        if not probe.rank <= each.entry < problem.settings.queued or each.start < probe.not_before
    ]
    in_the_way = [each for each in counted if not can_preempt(problem, probe, each)]
    holds = [hold for hold in reserved if hold.owner != probe.reservation or hold.owner >= 0]
    plans = [
        hold
        for hold in planned
        if hold.owner < probe.rank
        if hold.begins <= max(hold.since, probe.not_before) + probe.limit
    ]
    changes = {each.end for each in counted} | {hold.until for hold in (*holds, *plans)}
    steps = sorted({probe.not_before} | changes | {each.start for each in counted})
    for step, until in pairwise([*steps, NEVER]):
        if (
            step
            < (allowed := allowed_from(problem, probe.charges, _running_at(step, counted)))
            <= until
        ):
            changes.add(allowed)
    for time in sorted({probe.not_before} | {t for t in changes if t > probe.not_before}):
        if time > probe.not_after or time >= NEVER:
            break
        if allowed_from(problem, probe.charges, _running_at(time, counted)) > time:
            continue
        free = free_beside(problem, _running_at(time, in_the_way))
        binding = [hold for hold in holds if hold.begins <= time + probe.limit]
        for hold in binding + [hold for hold in plans if hold.since <= time]:
            for node in hold.nodes if time < hold.until else ():
                free[node] = [-1] * len(free[node])
        if parts := fit(probe.shape, probe.mask, problem.nodes, free):
            return time, parts
    return NEVER, []


def can_preempt(problem: Problem, probe: Probe, other: Allocation) -> bool:
    rule = problem.preemption[probe.preemption_class][problem.entries[other.entry].preemption_class]
    return other.start + rule.exempt_time <= probe.not_before or rule.exempt_time == 0


def allowed_from(problem: Problem, charges: Sequence[Charge], running: Sequence[Allocation]) -> int:
    """From when these charges fit under their caps, if no job starts or ends."""
    times = [0]
    for own in charges:
        excess, decay = own.amount - own.cap, 0
        for each in running:
            entry = problem.entries[each.entry]
            for other in problem.charges[entry.first_charge : entry.end_charge]:
                if other.counter == own.counter:
                    excess += other.amount + other.decay * each.start
                    decay += other.decay
        if excess > 0:
            times.append(min(NEVER, -(-excess // decay)) if decay else NEVER)
    return max(times)


def free_beside(problem: Problem, running: Sequence[Allocation]) -> list[list[int]]:
    free = [list(node.capacity) for node in problem.nodes]
    for each in running:
        for node, amounts in each.parts:
            free[node] = [left - taken for left, taken in zip(free[node], amounts, strict=True)]
    return free


def _running_at(time: int, allocations: Sequence[Allocation]) -> list[Allocation]:
    return [each for each in allocations if each.start <= time < each.end]
