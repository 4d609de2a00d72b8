"""A log made ready for the scheduler model: its jobs, in the few kinds that their requests make."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from swhen.evaluation.simulation.trace import TraceJob, describe_left_out
from swhen.evaluation.what_if.predecessors import find_predecessors
from swhen.evaluation.what_if.site import ModelledSite
from swhen.evaluation.what_if.submissions import Given, Spreading, inferred_submission
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job, Request
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.projection.resolver import NO_LIMIT, Resolver
from swhen.sched.engine import Ints


class Kind(NamedTuple):
    """What jobs have in common that the scheduler cannot tell apart."""

    request: Request
    submission: Submission


@dataclass(frozen=True)
class Workload:
    arrivals: list[TraceJob]
    """In order of time. A job's number is its place here, and its run time is the log's."""
    logged_starts: Ints
    submits: Ints
    kinds: list[Kind]
    kind_of: Ints
    """For each job."""
    firsts: Ints
    """The first job of each group, and then the number of jobs. Like tasks of an array that arrive
    together are one group, as they are one record in slurmctld. Any other job is one by itself."""
    predecessors: dict[int, int]
    """For a group that had to wait for the end of another job, that job."""
    left_out: dict[str, int]
    without_options: int
    """How many jobs have lost options, since those name what today's site lacks."""

    @classmethod
    def of(cls, jobs: Sequence[Job], today: ModelledSite, default_limit: int | None = None) -> Self:
        ran, left_out = _that_ran(jobs)
        first, last = _arrival(ran[0]), max(job.end or 0 for job in ran)
        site = today.during(first, last).site
        resolver, numbers = Resolver(site, today.limits), dict[Kind, int]()

        @cache
        def kind(request: Request, given: Given, told: Submission | None) -> tuple[int, bool]:
            submission, has_lost = inferred_submission(request, given, told, resolver)
            return numbers.setdefault(Kind(request, submission), len(numbers)), has_lost

        arrivals, kinds, firsts, without_options = [], [], [], 0
        record: tuple[object, ...] = ()
        follows, spreading = find_predecessors(ran), Spreading(ran)
        for number, job in enumerate(ran):
            request, cpus = job.request, job.request.cpus or job.allocation.cpus or 0
            limit = request.time_limit or default_limit
            if (request.cpus, request.time_limit) != (cpus, limit):
                request = request._replace(cpus=cpus, time_limit=limit)
            time, run_time = _arrival(job), job.run_time or 0
            arrivals.append(
                TraceJob(time, request, cpus, limit or NO_LIMIT, run_time, job.state, ())
            )
            told, is_unreserved = _told(job, site)
            given = spreading.given_to(job)
            own, has_lost = kind(request._replace(name="", work_dir=""), given, told)
            kinds.append(own)
            without_options += has_lost or is_unreserved
            before, record = record, (time, *job.key[:2], own, follows.get(number))
            if record != before or not job.array_id:
                firsts.append(number)
        starts, submits = (_ints([job.start for job in ran]), _ints([job.submit for job in ran]))
        groups = _ints([*firsts, len(ran)])
        return cls(
            arrivals,
            starts,
            submits,
            list(numbers),
            _ints(kinds),
            groups,
            {group: follows[job] for group, job in enumerate(firsts) if job in follows},
            left_out,
            without_options,
        )

    @property
    def times(self) -> Ints:
        return _ints([each.time for each in self.arrivals])

    @property
    def run_times(self) -> Ints:
        return _ints([each.run_time for each in self.arrivals])

    @property
    def span(self) -> tuple[int, int]:
        """From the first arrival to the last end in the log."""
        return self.arrivals[0].time, int((self.logged_starts + self.run_times).max())


def first_arrival(jobs: Sequence[Job]) -> int:
    """The moment that a site file's `now` stands for."""
    return max(1, min(map(_arrival, jobs), default=0))


def _that_ran(jobs: Sequence[Job]) -> tuple[list[Job], dict[str, int]]:
    ran, left_out = [], Counter[str]()
    for job in jobs:
        if not job.run_time or job.run_time < 0:
            left_out["with no run time"] += 1
        elif not (job.request.cpus or job.allocation.cpus):
            left_out["with no size"] += 1
        else:
            ran.append(job)
    if not ran:
        raise SwhenError(f"no job can be replayed: {describe_left_out(left_out) or 'none found'}")
    ran.sort(key=lambda job: (_arrival(job), job.key))
    return ran, dict(left_out)


def _arrival(job: Job) -> int:
    return job.eligible or job.submit


def _told(job: Job, site: Site) -> tuple[Submission | None, bool]:
    """What its command line says of its needs, and whether its reservation is not the site's."""
    if job.submission is None:
        return None, False
    told = job.submission._replace(name="", work_dir="", dependency="", array="")
    turns = (each for each in site.reservations if each.name == told.reservation)
    if told.reservation and not any(each.start <= (job.start or 0) < each.end for each in turns):
        return told._replace(reservation=""), True
    return told, False


def _ints(values: Sequence[int | None]) -> Ints:
    return np.array(values, np.int64)
