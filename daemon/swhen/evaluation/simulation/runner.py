"""Playing a trace through the simulator under one scenario."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch.decision import Decision
from swhen.dispatch.dispatcher import Dispatcher
from swhen.dispatch.engine import MAX_TIME
from swhen.dispatch.estimates import Estimate
from swhen.evaluation.simulation.outlooks import Outlooks
from swhen.evaluation.simulation.run_times import Exact, LastTwoRuns, TimeLimits
from swhen.evaluation.simulation.scenario import (
    OrderingPolicy,
    PlacementPolicy,
    RunTimeSource,
    Scenario,
)
from swhen.evaluation.simulation.trace import Trace, TraceJob
from swhen.runtime.model import RunTimeModel
from swhen.sched.pending_queue import Rank
from swhen.sched.pool import Pool
from swhen.sched.simulator import PoolRequest, Simulator

_JOBS_PER_REPORT = 1000


@dataclass(frozen=True)
class SimulatedSchedule:
    """What became of each job of a trace."""

    start: NDArray[np.int64]
    run_time: NDArray[np.int64]
    machine: NDArray[np.int64]
    clamped: int
    """How many processing times were at an end of the engine's range."""


def run_trace(
    trace: Trace, scenario: Scenario, progress: Callable[[int], object] = int
) -> SimulatedSchedule:
    """`progress` is told now and then how many more jobs have arrived."""
    return _TraceRunner(trace, scenario, progress).run_trace()


def run_time_source(trace: Trace, scenario: Scenario) -> TimeLimits:
    if scenario.run_times is RunTimeSource.PREDICTED:
        from swhen.evaluation.simulation import online_predictor  # The others need no XGBoost.

        return online_predictor.OnlinePredictor(trace, scenario.retrain_every)
    sources = {
        RunTimeSource.LIMITS: TimeLimits,
        RunTimeSource.LAST_TWO: LastTwoRuns,
        RunTimeSource.EXACT: Exact,
    }
    return sources[scenario.run_times](trace)


class _TraceRunner:
    def __init__(self, trace: Trace, scenario: Scenario, progress: Callable[[int], object]) -> None:
        self._arrivals, self._machines = trace.arrivals, trace.machines
        self._scenario, self._progress = scenario, progress
        self._source = run_time_source(trace, scenario)
        backfill = scenario.policy is not OrderingPolicy.FCFS
        self._pools = [Pool({"cpus": each.cpus}, backfill=backfill) for each in trace.machines]
        self._simulator = Simulator(self._pools, self._started, self._ended)
        self._dispatcher = Dispatcher[int](trace.machines, scenario.settings)
        self._served: RunTimeModel | None = None
        self._decisions: dict[int, Decision] = {}
        self._turn = 0
        self._clamped = 0
        self._start, self._run_time, self._machine = ([0] * len(trace.arrivals) for _ in range(3))
        self._takes_turns = scenario.placement is PlacementPolicy.ROUND_ROBIN
        self._dispatches = scenario.uses_dispatcher
        has_choices = scenario.placement is PlacementPolicy.FINISH and len(trace.machines) > 1
        self._outlooks = Outlooks(trace, self._pools) if has_choices else None
        self._own_lists: dict[int, list[PoolRequest]] = {}
        self._plans_by_estimate = (
            scenario.policy is OrderingPolicy.EASY
            and scenario.run_times is not RunTimeSource.LIMITS
        )

    def run_trace(self) -> SimulatedSchedule:
        self._simulator.at(self._arrivals[0].time, self._arrive, 0)
        self._simulator.run()
        start, run_time, machine = np.array([self._start, self._run_time, self._machine], np.int64)
        return SimulatedSchedule(start, run_time, machine, self._clamped)

    def _arrive(self, job: int) -> None:
        arrival, scenario = self._arrivals[job], self._scenario
        estimate = self._source.queued(job, arrival.time)
        machines: Sequence[int] = arrival.machines
        rank: Rank = 0, arrival.time
        if self._takes_turns:
            machines = [next((each for each in machines if each >= self._turn), machines[0])]
            self._turn = machines[0] + 1
        if self._dispatches:
            decision = self._decide(job, estimate, machines)
            if self._outlooks and decision.partitions != decision.allowed:
                self._own_lists[job] = [self._option(arrival, estimate, m) for m in machines]
                self._simulator.at(decision.confined_until, self._widen, job)
            if scenario.placement.uses_dispatcher:
                machines = [m for m in machines if self._machines[m].name in decision.partitions]
            if scenario.policy is OrderingPolicy.WSPT:
                rank, self._decisions[job] = decision.rank(arrival.time), decision
                self._simulator.at(decision.overdue_at, self._overdue, job)
        self._simulator.submit(job, rank, [self._option(arrival, estimate, m) for m in machines])

        if job + 1 < len(self._arrivals):
            self._simulator.at(self._arrivals[job + 1].time, self._arrive, job + 1)
        if (job + 1) % _JOBS_PER_REPORT == 0:
            self._progress(_JOBS_PER_REPORT)

    def _decide(self, job: int, estimate: Estimate, machines: Sequence[int]) -> Decision:
        arrival, model, tick = self._arrivals[job], self._source.model, self._dispatcher.tick
        if model and model is not self._served:
            self._dispatcher.load(model)
            self._served = model
        names = {self._machines[machine].name: self._pools[machine] for machine in machines}
        idle = [name for name, pool in names.items() if pool.has_room(arrival.cpus)]
        place = partial(
            self._dispatcher.place, job, arrival.request, estimate, arrival.time, allowed=[*names]
        )
        decision = place(idle=idle)
        if outlooks := self._outlooks:
            outlooks.arrived(
                job, self._source.on_each(estimate, [self._machines[m] for m in machines])
            )
            if len(machines) > 1:  # The first decision was only to learn its rank.
                rank = self._rank(job, decision)
                decision = place(outlooks=outlooks.of(job, rank, arrival.time))
        self._clamped += not tick < decision.processing_time < MAX_TIME * tick
        return decision

    def _option(self, arrival: TraceJob, estimate: Estimate, machine: int) -> PoolRequest:
        """Limits stretch with run times, so that a slow partition kills no job."""
        speed = self._machines[machine].speed
        plan = limit = math.ceil(arrival.limit / speed)
        if self._plans_by_estimate:
            expected = estimate.on(self._machines[machine], self._source.model)
            plan = max(1, min(math.ceil(expected), limit))
        return PoolRequest(machine, arrival.cpus, math.ceil(arrival.run_time / speed), limit, plan)

    def _rank(self, job: int, decision: Decision | None) -> Rank:
        if decision and self._scenario.policy is OrderingPolicy.WSPT:
            return decision.rank(self._simulator.now)
        return 0, self._arrivals[job].time

    def _widen(self, job: int) -> None:
        rank = self._rank(job, self._decisions.get(job))
        self._simulator.rerank(job, rank, self._own_lists.pop(job))

    def _overdue(self, job: int) -> None:
        if decision := self._decisions.get(job):
            self._simulator.rerank(job, decision.rank(self._simulator.now))

    def _started(self, job: int, option: PoolRequest) -> None:
        now = self._start[job] = self._simulator.now
        self._run_time[job], self._machine[job] = option.run_time, option.pool
        self._decisions.pop(job, None)
        if self._outlooks:
            self._outlooks.started(job, now)
        self._source.started(job, self._machines[option.pool].name, now)

    def _ended(self, job: int, _: PoolRequest) -> None:
        if self._dispatches:
            self._dispatcher.withdraw(job)
        if self._outlooks:
            self._outlooks.ended(job)
        self._source.ended(job, self._simulator.now)
