"""Where a job is sure to fit, and where it would fit right now."""

from collections import Counter
from collections.abc import Iterable
from copy import copy

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.constraints import has_counts
from swhen.jobs.demand import CannotRunError
from swhen.jobs.job import Job, Request
from swhen.jobs.layout import layout_of
from swhen.jobs.permissions import missing_right
from swhen.jobs.resolve import resolve
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.jobs.totals import least_submission
from swhen.sched.feasibility import as_accepted, check, needs_absent_nodes
from swhen.sched.nodes import node_table


def surely_fits(request: Request, shape: Submission, site: Site) -> bool:
    """Whether its tasks can be laid out on the partition's nodes that are in service.

    A forecast may doubt nothing until it is proved impossible. A job that is confined to a
    partition could be refused or stranded there, so this doubts everything that it cannot prove.
    """
    rules = site.partition(request.partition)
    if rules is None or rules.is_restricted or rules.has_other_limits or not rules.takes_jobs:
        return False
    if shape.unmodelled or shape.components or has_counts(shape.constraint):
        return False
    table = node_table(site)
    fit = table.fit(layout_of(shape, rules, site))
    return bool(fit and all(table.nodes[part.node].is_in_service for part in fit.parts))


def can_run(job: Job, partition: str, site: Site, limits: AccountingLimits) -> bool:
    """Whether nothing is known against a pending job in a partition, but that partition's state."""
    request, table = job.request, node_table(site)
    asked = job.submission or least_submission(request)
    asked = asked._replace(user=request.user, account=request.account, qos=request.qos)
    try:
        asked = as_accepted(asked, partition, table, limits)
        demand = resolve(asked, partition, site, limits)
        check(asked, demand, table, limits, is_queued=True)
    except CannotRunError:
        return False
    return not (missing_right(demand, site, limits) or needs_absent_nodes(demand, table))


class FreeCapacity:
    """The CPUs and GPUs that no running or queued job has a claim on, by partition.

    Which nodes a job has is not known, so it counts against every partition that shares any.
    """

    def __init__(self, site: Site, jobs: Iterable[Job]) -> None:
        self._sharing = {
            each.name: {name for group in site.nodes_of(each.name) for name in group.partitions}
            for each in site.partitions
        }
        self._cpus: Counter[str] = Counter()
        self._gpus: Counter[str] = Counter()
        for group in site.nodes:
            for name in group.partitions:
                self._cpus[name] += (group.count - group.unavailable) * group.cpus
                self._gpus[name] += (group.count - group.unavailable) * group.gpus_of("")
        self._claim(
            job.request._replace(cpus=job.allocation.cpus or job.request.cpus)
            for job in jobs
            if not job.state.is_over and (job.start or job.queued_at)
        )

    def after(self, requests: Iterable[Request]) -> "FreeCapacity":
        """What is left when these have taken theirs too."""
        room = copy(self)
        room._cpus, room._gpus = self._cpus.copy(), self._gpus.copy()
        room._claim(requests)
        return room

    def holds(self, request: Request) -> bool:
        name = request.partition
        has_gpus = not request.gpus or request.gpus <= self._gpus[name]
        return has_gpus and (request.cpus or 1) <= self._cpus[name]

    def _claim(self, requests: Iterable[Request]) -> None:
        claims = Counter((each.partition, each.cpus or 1, each.gpus or 0) for each in requests)
        for (listed, cpus, gpus), count in claims.items():
            for name in set().union(*(self._sharing.get(each, ()) for each in listed.split(","))):
                self._cpus[name] -= cpus * count
                self._gpus[name] -= gpus * count
