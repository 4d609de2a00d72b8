"""What active dispatch would have gained or lost on a cluster's last days."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from swhen.evaluation.simulation.comparison import NOTICEABLE
from swhen.evaluation.simulation.results import Tally
from swhen.evaluation.simulation.scenario import (
    OrderingPolicy,
    PlacementPolicy,
    RunTimeSource,
    SiteScenario,
)
from swhen.evaluation.what_if.comparison import match_of
from swhen.evaluation.what_if.runner import run_on_site
from swhen.evaluation.what_if.site import ModelledSite
from swhen.evaluation.what_if.workload import Workload
from swhen.jobs.dispatching import DispatchReview, ReplayedWaits
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.sched.engine import Ints
from swhen.sched.problem import NEVER


def review(
    jobs: Sequence[Job], site: ModelledSite, active: SiteScenario, since: int, now: int
) -> DispatchReview:
    """Replays the jobs with Slurm alone and under `active`. Those that came before `since` only
    fill the cluster, and teach fair share and the predictor. One that still runs ends `now`."""
    over = [job._replace(end=now) if job.start and not job.end else job for job in jobs]
    workload = Workload.of(over, site)
    alone = replace(
        active,
        policy=OrderingPolicy.SLURM,
        run_times=RunTimeSource.LIMITS,
        placement=PlacementPolicy.FIRST,
    )
    runs = [run_on_site(workload, {active.site: site}, each) for each in (alone, active)]
    counts = (workload.times >= since) & (runs[0].start < NEVER) & (runs[1].start < NEVER)
    if not counts.any():
        raise SwhenError("no job of the last days has started")

    def summed_up(waits: Ints) -> ReplayedWaits:
        found = Tally(workload.arrivals, waits, workload.run_times).among(counts)
        return ReplayedWaits(found.mean_wait, found.max_wait, found.mean_bounded_slowdown)

    real = np.maximum(0, workload.logged_starts - workload.times)
    gain = (runs[0].waits - runs[1].waits)[counts]
    return DispatchReview(
        made=now,
        since=since,
        jobs=len(gain),
        real_mean_wait=float(real[counts].mean()),
        is_like_reality=match_of(workload, runs[0]).is_good,
        slurm_alone=summed_up(runs[0].waits),
        active=summed_up(runs[1].waits),
        winners=int((gain >= NOTICEABLE).sum()),
        losers=int((gain <= -NOTICEABLE).sum()),
    )
