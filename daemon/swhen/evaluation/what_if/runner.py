"""Playing a workload on one site under one scenario."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from swhen.evaluation.simulation.scenario import SiteScenario
from swhen.evaluation.what_if.cluster import SimulatedCluster
from swhen.evaluation.what_if.policies import SlurmAlone, WithDispatch
from swhen.evaluation.what_if.site import ModelledSite
from swhen.evaluation.what_if.site_problem import SiteProblem
from swhen.evaluation.what_if.workload import Workload
from swhen.sched.engine import Ints
from swhen.sched.problem import NEVER

NEVER_STARTED = "it was still pending when nothing was left to happen"


@dataclass(frozen=True)
class SiteSchedule:
    """What became of each job of a workload. Times are from the first arrival."""

    scenario: SiteScenario
    eligible: Ints
    start: Ints
    """NEVER for a job that did not run, like its end."""
    end: Ints
    cpus: Ints
    gpus: Ints
    cannot_run: dict[str, int]
    """How many jobs, by the reason, the commonest first."""
    preempted: int
    clamped: int

    @property
    def waits(self) -> Ints:
        return self.start - self.eligible


def run_on_site(
    workload: Workload,
    sites: Mapping[str, ModelledSite],
    scenario: SiteScenario,
    progress: Callable[[int], object] = int,
) -> SiteSchedule:
    problem = SiteProblem(workload, sites[scenario.site])
    cluster = SimulatedCluster(problem, workload)
    policy = WithDispatch(cluster, scenario) if scenario.uses_dispatcher else SlurmAlone(cluster)
    cluster.run(policy, progress)
    reasons = problem.cannot_run
    reasons[NEVER_STARTED] = int(np.sum(cluster.start == NEVER)) - reasons.total()
    return SiteSchedule(
        *(scenario, cluster.eligible, cluster.start, cluster.end, cluster.cpus, cluster.gpus),
        cannot_run=dict((+reasons).most_common()),
        preempted=cluster.preempted,
        clamped=policy.clamped,
    )
