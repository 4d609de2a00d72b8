"""How a job would fare in each simulated pool, by the scheduler model and predicted run times."""

import math
from collections.abc import Sequence

from swhen.dispatch.outlook import Outlook
from swhen.evaluation.simulation.trace import Trace
from swhen.sched.pending_queue import Rank
from swhen.sched.pool import Pool
from swhen.sched.pooled import Group, Policy, packed, pooled_starts

_DEEPEST = 100
"""A job that is behind more than so many has no start in sight."""


class Outlooks:
    """Must be told of every job's run times as it arrives, and of its start and end."""

    def __init__(self, trace: Trace, pools: Sequence[Pool]) -> None:
        self._arrivals, self._machines, self._pools = trace.arrivals, trace.machines, pools
        self._run_times: dict[int, dict[int, float]] = {}
        self._starts: dict[int, int] = {}

    def arrived(self, job: int, run_times: Sequence[float]) -> None:
        """One for each machine that it may use."""
        self._run_times[job] = dict(zip(self._arrivals[job].machines, run_times, strict=True))

    def started(self, job: int, now: int) -> None:
        self._starts[job] = now

    def ended(self, job: int) -> None:
        del self._run_times[job], self._starts[job]

    def of(self, job: int, rank: Rank, now: int) -> dict[str, Outlook]:
        return {
            self._machines[machine].name: self._in(machine, job, rank, now)
            for machine in self._run_times[job]
        }

    def _in(self, machine: int, job: int, rank: Rank, now: int) -> Outlook:
        def whole(number: int) -> Group:
            arrival = self._arrivals[number]
            limit = math.ceil(arrival.limit / self._machines[machine].speed)
            return Group(
                1, arrival.cpus, limit, min(int(self._run_times[number][machine]), limit), 0
            )

        def rest(end: float, number: int) -> Group:
            """One that has outrun its prediction is given half as long again."""
            group, ran, most = whole(number), now - self._starts[number], int(end) - now
            return group._replace(
                limit=most, run_time=min(max(group.run_time - ran, ran // 2), most)
            )

        pool, own, wait = self._pools[machine], whole(job), math.inf
        ahead = [entry for entry in pool.waiting if entry.rank <= rank]
        if len(ahead) <= _DEEPEST:
            running = packed(rest(*each) for each in pool.planned_ends())
            queue = packed(whole(entry.job) for entry in sorted(ahead))
            (wait,) = pooled_starts(self._machines[machine].cpus, running, queue, own, [Policy()])
        return Outlook(wait, own.run_time, len(pool.waiting))
