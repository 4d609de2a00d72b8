"""A workload on one site, as tables for the scheduler model. Times are from the first arrival."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from swhen.evaluation.what_if.site import ModelledSite
from swhen.evaluation.what_if.submissions import on_site
from swhen.evaluation.what_if.workload import Workload
from swhen.jobs.job import Job
from swhen.jobs.queue_details import QueueDetails
from swhen.projection.queue_model import Place, QueueModel
from swhen.projection.resolver import Resolver
from swhen.sched.engine import Ints, Tables
from swhen.sched.problem import NEVER, Entry, JobRow

_PLANS_TIMES_NODES, _FEWEST_PLANS = 300_000, 40
"""A backfill pass keeps nodes for fewer jobs on a larger site, as it does in a forecast. Up to 600
nodes that is no fewer than Slurm tests by default. Later jobs can only start at once."""


class SiteProblem:
    """One job of each kind is modelled as in a poll. Each group then gets a copy of its entries."""

    def __init__(self, workload: Workload, modelled: ModelledSite) -> None:
        self.origin, last = workload.span
        modelled = modelled.during(self.origin, last)
        self.model = _model_of_kinds(workload, modelled, self.origin)
        self.modelled = replace(modelled, limits=self.model.resolver.limits)
        self.places: list[Place] = self.model.places
        kinds = workload.kind_of[workload.firsts[:-1]]
        of_places = np.array([place.group for place in self.places], np.int64)
        by_kind = of_places.argsort(kind="stable")
        counts = np.bincount(of_places, minlength=len(workload.kinds))
        self.first_entries: Ints = np.append(0, counts[kinds].cumsum())
        """Of each group, and then the number of entries. A group that cannot run has none."""
        self.group_of: Ints = np.repeat(np.arange(len(kinds)), counts[kinds])
        """For each entry, like `place_of`."""
        nth = np.arange(len(self.group_of)) - self.first_entries[self.group_of]
        self.place_of: Ints = by_kind[(counts.cumsum() - counts)[kinds[self.group_of]] + nth]
        self.tables = self._tables(workload, kinds)
        self.cannot_run = Counter[str]()
        """How many jobs, by the reason."""
        jobs = np.bincount(workload.kind_of).tolist()
        for kind in np.flatnonzero(counts == 0).tolist():
            why = self.model.left_out.get(kind, "its reservation is over")
            self.cannot_run[str(why).removeprefix("it can never start: ")] += jobs[kind]

    def entries_of(self, group: int) -> range:
        return range(self.first_entries[group], self.first_entries[group + 1])

    def place(self, entry: int) -> Place:
        place: Place = self.places[self.place_of[entry]]
        return place

    def _tables(self, workload: Workload, kinds: Ints) -> Tables:
        problem = self.model.problem
        plans = max(_FEWEST_PLANS, _PLANS_TIMES_NODES // len(problem.nodes))
        settings = problem.settings._replace(queued=0, most_plans=plans, most_starts=NEVER)
        tables = Tables.of(problem._replace(settings=settings))
        tables = tables._replace(entries=tables.entries[self.place_of], jobs=tables.jobs[kinds])
        entries: Any = Entry(*tables.entries.T)
        jobs: Any = JobRow(*tables.jobs.T)
        entries.job[:] = self.group_of
        jobs.first_task[:], jobs.end_task[:] = workload.firsts[:-1], workload.firsts[1:]
        return tables


def _model_of_kinds(workload: Workload, modelled: ModelledSite, origin: int) -> QueueModel:
    """Which jobs are too low in priority for a plan is left to the replay, where that changes."""
    site = replace(modelled.site, config=modelled.site.config._replace(bf_min_prio_reserve=0))
    jobs = [
        Job(number, origin, request, eligible=origin, submission=on_site(submission, site))
        for number, (request, submission) in enumerate(workload.kinds)
    ]
    owners = {
        (asked.user, asked.account, partition): None
        for job in jobs
        if (asked := job.submission)
        for partition in asked.partition.split(",")
    }
    resolver = Resolver(site, modelled.with_users(owners).limits)
    return QueueModel(jobs, resolver, QueueDetails(), origin)
