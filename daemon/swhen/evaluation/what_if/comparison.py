"""Replays of one log on several sites, side by side. The first is of today's, as Slurm runs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from swhen.evaluation.simulation.comparison import Comparison
from swhen.evaluation.simulation.results import Figures, ReplayResult, Tally, Waits
from swhen.evaluation.simulation.scenario import SiteScenario
from swhen.evaluation.simulation.trace import Trace
from swhen.evaluation.what_if.match import Match
from swhen.evaluation.what_if.runner import SiteSchedule
from swhen.evaluation.what_if.site import ModelledSite
from swhen.evaluation.what_if.workload import Workload
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Request
from swhen.sched.engine import Ints
from swhen.sched.problem import NEVER

NO_GPU, ANY_GPU = "none", "any"


@dataclass(frozen=True)
class SiteFigures(Figures):
    """Jobs are grouped by what the log says of them, so a group is the same on every site.

    Utilisation is of what is in service, from the log's first arrival to its last end.
    """

    gpu_utilisation: float | None
    by_gpu_type: dict[str, Waits]
    by_user: dict[str, Waits]
    cannot_run: dict[str, int]
    preempted: int


@dataclass(frozen=True)
class Size:
    """What a site has in service."""

    nodes: int
    cpus: int
    gpus: int

    @classmethod
    def of(cls, modelled: ModelledSite) -> Self:
        nodes = [node for node in modelled.site.named_nodes if node.is_in_service]
        gpus = sum(node.gres.get("gpu", 0) for node in nodes)
        return cls(len(nodes), sum(node.cpus for node in nodes), gpus)


@dataclass(frozen=True)
class SiteComparison(Comparison):
    """Its trace has the jobs that ran in every replay."""

    sites: Mapping[str, ModelledSite]
    figures: list[SiteFigures]
    match: Match
    without_options: int
    elsewhere: dict[str, int]
    """For each site, how many jobs had a partition that it lacks."""

    @classmethod
    def of(
        cls,
        log: str,
        workload: Workload,
        sites: Mapping[str, ModelledSite],
        schedules: Sequence[SiteSchedule],
    ) -> Self:
        ran = np.all([each.start < NEVER for each in schedules], axis=0)
        if not ran.any():
            worst = max(schedules, key=lambda each: sum(each.cannot_run.values()))
            why = next(iter(worst.cannot_run))
            raise SwhenError(f"no job runs on every site; on {worst.scenario.site}, {why}")
        trace = Trace(list(compress(workload.arrivals, ran)), (), False, workload.left_out)
        outcomes = [_outcome(workload, trace, ran, sites[s.scenario.site], s) for s in schedules]
        return cls(
            log,
            trace,
            [ReplayResult(s.scenario, *each) for s, each in zip(schedules, outcomes, strict=True)],
            sites,
            [figures for figures, _ in outcomes],
            match_of(workload, schedules[0]),
            workload.without_options,
            {name: _elsewhere(workload, each) for name, each in sites.items()},
        )

    @cached_property
    def labels(self) -> list[str]:
        """The site's name, and what dispatch does there."""
        labels = []
        for outcome, policy in zip(self.outcomes, self.policy_labels(), strict=True):
            scenario = outcome.scenario
            assert isinstance(scenario, SiteScenario)
            labels.append(
                f"{scenario.site}, {policy}" if scenario.uses_dispatcher else scenario.site
            )
        return labels

    def to_dict(self) -> dict[str, Any]:
        sites = {
            name: asdict(Size.of(each))
            | {"unmodelled": each.unmodelled, "jobs_of_other_partitions": self.elsewhere[name]}
            for name, each in self.sites.items()
        }
        return {
            "log": self.log,
            "match": {"is_good": self.match.is_good, **asdict(self.match)},
            "left_out": self.trace.left_out,
            "jobs_without_options": self.without_options,
            "sites": sites,
            **self.runs_as_dict(),
        }


def _outcome(
    workload: Workload,
    trace: Trace,
    ran: NDArray[np.bool_],
    modelled: ModelledSite,
    schedule: SiteSchedule,
) -> tuple[SiteFigures, Ints]:
    (origin, last), size = workload.span, Size.of(modelled)
    tally = Tally(trace.arrivals, schedule.waits[ran], (schedule.end - schedule.start)[ran])
    seconds = np.minimum(schedule.end, last - origin) - np.minimum(schedule.start, last - origin)

    def use(held: Ints, capacity: int) -> float:
        return float(held.astype(float) @ seconds) / capacity / (last - origin)

    def by(name_of: Callable[[Request], str]) -> dict[str, Waits]:
        return tally.by([name_of(each.request) for each in trace.arrivals])

    figures = tally.figures(
        schedule.scenario,
        use(schedule.cpus, size.cpus),
        schedule.clamped,
        by(lambda r: r.partition),
    )
    more = SiteFigures(
        **vars(figures),
        gpu_utilisation=use(schedule.gpus, size.gpus) if size.gpus else None,
        by_gpu_type=by(lambda r: (r.gpu_type or ANY_GPU) if r.gpus else NO_GPU),
        by_user=by(lambda r: r.user),
        cannot_run=schedule.cannot_run,
        preempted=schedule.preempted,
    )
    return more, tally.waits


def match_of(workload: Workload, today: SiteSchedule) -> Match:
    ran, times = today.start < NEVER, workload.times
    partitions = [each.request.partition for each in compress(workload.arrivals, ran)]
    work = np.array([each.cpus * each.run_time for each in workload.arrivals], float)
    real = np.maximum(0, workload.logged_starts - times)[ran]
    lost = float(work[~ran].sum() / work.sum())
    return Match.of(real, today.waits[ran], partitions, lost)


def _elsewhere(workload: Workload, modelled: ModelledSite) -> int:
    """None count on a site with only one partition, where there is no choice to make."""
    site, jobs = modelled.site, np.bincount(workload.kind_of)
    lists = (kind.submission.partition.split(",") for kind in workload.kinds)
    is_unknown = [not any(map(site.partition, names)) for names in lists]
    return int(jobs[is_unknown].sum()) if len(site.partitions) > 1 else 0
