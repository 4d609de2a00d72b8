"""Fitting a log to a small testbed by drawing whole users, so that each keeps their pattern."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from swhen.evaluation.resize_study.config import Study
from swhen.evaluation.simulation.trace import Trace
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.jobs.units import DAY, MINUTE

_MARGIN = 0.05
_WEEK, _FIRST_MONDAY = 7 * DAY, 4 * DAY


class Rigid(NamedTuple):
    """A job of fixed size, from the log."""

    submit: float
    user: str
    nodes: int
    run_time: float
    limit: float


class Sample(NamedTuple):
    seed: int
    begins: int
    """In the log, as Unix seconds."""
    load: float
    jobs: list[Rigid]
    """In order, and in the testbed's time: seconds from its start, after the speed-up."""


class Population:
    """The jobs of a log that fit the testbed. Each takes whole nodes."""

    def __init__(self, jobs: Sequence[Job], site: Site, study: Study) -> None:
        self._study = study
        trace = Trace.of(jobs, site)
        per_node = study.cpus_per_node or site.cpus_per_node or 1
        self.jobs, self.left_out = list[Rigid](), Counter(trace.left_out)
        for each in trace.arrivals:
            stated = None if study.cpus_per_node else each.request.nodes
            nodes = stated or math.ceil(each.cpus / per_node)
            if nodes > study.nodes:
                self.left_out["larger than the testbed"] += 1
            else:
                user = each.request.user
                self.jobs.append(Rigid(each.time, user, nodes, each.run_time, each.limit))
        first, last = trace.arrivals[0].time, trace.arrivals[-1].time
        monday = first + (_FIRST_MONDAY - first) % _WEEK
        self._beginnings = list(range(monday, last - study.span, _WEEK)) or [first]

    def sample(self, seed: int) -> Sample:
        """A span from some Monday, UTC, and users from it until their load is near the target."""
        study, random, nearest = self._study, Random(seed), 0.0
        for begins in random.sample(self._beginnings, len(self._beginnings)):
            first, last = (
                bisect_left(self.jobs, float(time), key=lambda job: job.submit)
                for time in (begins, begins + study.span)
            )
            jobs = self.jobs[first:last]
            users, load = self._draw_users(jobs, random)
            if load >= (1 - _MARGIN) * study.load:
                kept = [self._scaled(job, begins) for job in jobs if job.user in users]
                return Sample(seed, begins, load, kept)
            nearest = max(nearest, load)
        raise SwhenError(
            f"no users were found in the log who load {study.nodes} nodes to {study.load:.0%} "
            f"for {study.span / DAY:g} days; the nearest below was {nearest:.0%}"
        )

    def _draw_users(self, jobs: Sequence[Rigid], random: Random) -> tuple[set[str], float]:
        study, loads = self._study, dict[str, float]()
        for job in jobs:
            share = job.nodes * job.run_time / (study.nodes * study.span)
            loads[job.user] = loads.get(job.user, 0) + share
        users, load = set(), 0.0
        for user in random.sample(sorted(loads), len(loads)):
            if load + loads[user] <= (1 + _MARGIN) * study.load:
                users.add(user)
                if (load := load + loads[user]) >= (1 - _MARGIN) * study.load:
                    break
        return users, load

    def _scaled(self, job: Rigid, begins: int) -> Rigid:
        speed_up = self._study.speed_up
        return job._replace(
            submit=(job.submit - begins) / speed_up,
            run_time=job.run_time / speed_up,
            limit=whole_minutes(job.limit / speed_up),
        )


def whole_minutes(limit: float) -> int:
    """As Slurm rounds a limit."""
    return math.ceil(limit / MINUTE) * MINUTE
