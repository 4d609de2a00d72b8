"""What a replay on a site puts to the test: Slurm's scheduler alone, or with dispatch beside it."""

from swhen.dispatch.decision import Decision
from swhen.dispatch.dispatcher import Dispatcher
from swhen.dispatch.engine import MAX_TIME
from swhen.dispatch.machines import machines_of
from swhen.evaluation.simulation.runner import run_time_source
from swhen.evaluation.simulation.scenario import OrderingPolicy, PlacementPolicy, SiteScenario
from swhen.evaluation.simulation.trace import Trace
from swhen.evaluation.what_if.cluster import SimulatedCluster
from swhen.runtime.model import RunTimeModel


class SlurmAlone:
    """Each job waits in all of its partitions, and runs for as long as it did in the log."""

    clamped = 0
    """How many processing times were at an end of the engine's range."""

    def __init__(self, cluster: SimulatedCluster) -> None:
        self._cluster, self._problem = cluster, cluster.problem
        self._arrivals, self._firsts = cluster.workload.arrivals, cluster.workload.firsts

    def arrived(self, group: int) -> None:
        self._cluster.queue.add(self._problem.entries_of(group))

    def started(self, job: int, entry: int) -> int:
        return self._arrivals[job].run_time

    def ended(self, job: int) -> None:
        pass


class WithDispatch(SlurmAlone):
    """As the daemon's active mode: it narrows lists and sets site factors."""

    def __init__(self, cluster: SimulatedCluster, scenario: SiteScenario) -> None:
        super().__init__(cluster)
        self._scenario = scenario
        machines = tuple(machines_of(self._problem.modelled.site))
        self._source = run_time_source(Trace(self._arrivals, machines, False, {}), scenario)
        self._dispatcher = Dispatcher[int](machines, scenario.settings)
        self._served: RunTimeModel | None = None

    def arrived(self, group: int) -> None:
        cluster, scenario, entries = self._cluster, self._scenario, self._problem.entries_of(group)
        decision = self._decide(group)
        overdue = decision.overdue_at - self._problem.origin
        if scenario.policy is OrderingPolicy.WSPT and self._is_ordered(decision):
            factor = decision.site_factor(self._now, scenario.site_factor_cap)
            cluster.queue.set_site_factor(entries, factor)
            cluster.at(overdue, self._put_first, group)
        if decision.partitions == decision.allowed or not self._may_narrow(group):
            cluster.queue.add(entries)
            return
        cluster.queue.add(e for e in entries if self._partition(e) in decision.partitions)
        cluster.at(decision.confined_until - self._problem.origin, self._widen, group)

    def started(self, job: int, entry: int) -> int:
        self._source.started(job, self._partition(entry), self._now)
        return super().started(job, entry)

    def ended(self, job: int) -> None:
        self._dispatcher.withdraw(job)
        self._source.ended(job, self._now)

    def _decide(self, group: int) -> Decision:
        """The tasks of an array go as one job, under the number of the last."""
        for job in range(self._firsts[group], self._firsts[group + 1]):
            estimate = self._source.queued(job, self._now)
        if (model := self._source.model) and model is not self._served:
            self._dispatcher.load(model)
            self._served = model
        entries, cluster = self._problem.entries_of(group), self._cluster
        allowed = list(dict.fromkeys(map(self._partition, entries)))
        with_room = (e for e in entries if cluster.controller.has_room(cluster.now, e))
        idle = set(map(self._partition, with_room)) if len(allowed) > 1 else None
        request, tick = self._arrivals[job].request, self._dispatcher.tick
        if self._scenario.placement is PlacementPolicy.FINISH:
            idle = set()  # A job runs as long in every partition here, so none is clearly better.
        decision = self._dispatcher.place(
            job, request, estimate, self._now, allowed=allowed, idle=idle
        )
        self.clamped += not tick < decision.processing_time < MAX_TIME * tick
        return decision

    def _is_ordered(self, decision: Decision) -> bool:
        named = self._scenario.partitions
        return named is None or len(decision.allowed) > 1 or decision.allowed[0] in named

    def _may_narrow(self, group: int) -> bool:
        workload, (first, end) = self._cluster.workload, self._firsts[group : group + 2]
        asked = workload.kinds[workload.kind_of[first]].submission
        is_plain = asked.time_limit and not (asked.has_constraints or asked.reservation)
        return self._scenario.placement is PlacementPolicy.WSPT and bool(
            is_plain and end - first == 1
        )

    def _widen(self, group: int) -> None:
        if self._cluster.is_pending(group):
            super().arrived(group)

    def _put_first(self, group: int) -> None:
        entries = self._problem.entries_of(group)
        self._cluster.queue.set_site_factor(entries, self._scenario.site_factor_cap)

    def _partition(self, entry: int) -> str:
        return self._problem.place(entry).resolved.partition

    @property
    def _now(self) -> int:
        return self._problem.origin + self._cluster.now
