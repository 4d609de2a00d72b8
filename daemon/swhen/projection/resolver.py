"""A submission as the scheduler model takes it, in each partition where it can run."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.caps import Cap, caps_on, spent_allowance
from swhen.jobs.demand import CannotRunError, Demand
from swhen.jobs.forecast import NoStartError, Status
from swhen.jobs.job import Job
from swhen.jobs.resolve import Defaults
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.jobs.totals import least_submission, partitions_for
from swhen.jobs.units import DAY, MINUTE
from swhen.sched.feasibility import as_accepted, check, needs_absent_nodes, tres_of
from swhen.sched.nodes import node_table
from swhen.sched.problem import NEVER, Shape

NO_LIMIT = 365 * DAY
"""What backfill plans with for a job that has no time limit."""
_SHARES_OF_A_NODE = 1024


class Claim(NamedTuple):
    """What a job counts against one cap, in units in which that cap is `most`."""

    cap: Cap
    amount: int
    most: int
    decay: int = 0


Claims = tuple[Claim, ...]


def claim(cap: Cap, amount: int, units: int = 1, decay: int = 0) -> Claim:
    most = NEVER if cap.most is None else min(cap.most * units, NEVER)
    return Claim(cap, min(amount, 2**48), most, min(decay, 2**32))


class Resolved(NamedTuple):
    """A job in one partition."""

    demand: Demand
    shape: Shape
    masks: tuple[bytes, ...]
    claims: Claims

    @property
    def partition(self) -> str:
        return self.demand.layout.partition

    @property
    def limit(self) -> int:
        return min(self.demand.time_limit or NO_LIMIT, NO_LIMIT)

    @property
    def least_limit(self) -> int:
        return min(self.demand.time_min or NO_LIMIT, self.limit)


class Resolver:
    """Remembers its answers, so it serves only while the site and its limits stay the same."""

    def __init__(self, site: Site, limits: AccountingLimits) -> None:
        self.site, self.limits, self.table = site, limits, node_table(site)
        self._magnetic = [each.name for each in site.reservations if "MAGNETIC" in each.flags]
        self.demand = lru_cache(65536)(Defaults(site, limits).resolve)
        self._of_queued = lru_cache(65536)(self._in_each_partition)
        self._of_new = lru_cache(4096)(self._in_each_partition)
        self._caps = lru_cache(16384)(partial(caps_on, site=site, limits=limits))
        self._tres = lru_cache(65536)(partial(tres_of, table=self.table))

    def updated(self, site: Site, limits: AccountingLimits) -> "Resolver":
        """For a later poll. What is known of queued jobs is kept if only usage has changed."""
        if site == self.site and limits == self.limits:
            return self
        if site != self.site or limits.without_usage() != self.limits.without_usage():
            return Resolver(site, limits)
        later = copy(self)
        later.limits, later._of_new = limits, lru_cache(4096)(later._in_each_partition)
        return later

    def resolved(
        self, submission: Submission, is_queued: bool = False, competes: bool = False
    ) -> tuple[Resolved, ...]:
        """Raises NoStartError if it can run nowhere.

        Slurm has checked the rights of a job that `is_queued`. If it lets one compete, the job has
        a way round its limits, such as an administrator's edit.
        """
        found = (self._of_queued if is_queued else self._of_new)(submission, is_queued, competes)
        if isinstance(found, NoStartError):
            raise NoStartError(found.status, str(found))
        return found

    def tres(self, demand: Demand) -> Mapping[str, int]:
        """What it counts against limits."""
        return self._tres(demand._replace(user="", account="", time_limit=None))

    def is_capped(self, demand: Demand) -> bool:
        return bool(self._caps(demand.user, demand.account, demand.qos, demand.layout.partition))

    def claims(self, demand: Demand, tres: Mapping[str, int], limit: int) -> Claims:
        """Slurm counts a node once however many of the jobs share it, and packs them where nodes
        are capped. So a job counts for the part of its nodes that it takes."""
        claims, partition = [], demand.layout.partition
        for cap in self._caps(demand.user, demand.account, demand.qos, partition):
            amount = tres.get(cap.tres, 0)
            if cap.is_in_run_minutes:
                rate = round(amount * cap.usage_factor)
                claims.append(claim(cap, rate * limit, MINUTE, decay=rate))
            elif cap.tres == "node":
                cpus = min((each.cpus for each in self.site.nodes_of(partition)), default=1)
                nodes = min(amount, tres.get("cpu", 0) / max(1, cpus))
                claims.append(claim(cap, int(nodes * _SHARES_OF_A_NODE), _SHARES_OF_A_NODE))
            else:
                claims.append(claim(cap, amount))
        for name, count in demand.licenses:
            cap = Cap(("licenses",), name, self.site.licenses.get(name), "the cluster", "Licenses")
            claims.append(claim(cap, count))
        return tuple(each for each in claims if each.amount)

    def _in_each_partition(
        self, submission: Submission, is_queued: bool, competes: bool
    ) -> tuple[Resolved, ...] | NoStartError:
        names = partitions_for(submission, self.site)
        # Slurm passes over a partition that is too small, but refuses a list with an unknown one.
        unknown = [] if is_queued else [name for name in names if not self.site.partition(name)]
        found, errors = [], []
        for name in unknown or names:
            try:
                found.append(self._in_partition(submission, name, is_queued, competes))
            except CannotRunError as error:
                errors.append((Status.CANNOT_RUN, str(error)))
            except NoStartError as error:
                errors.append((error.status, str(error)))
        if found:
            return (*found, *self._in_magnetic_reservations(submission, found))
        errors = [each for each in errors if each[0] is Status.BLOCKED] or errors
        return NoStartError(errors[0][0], "; ".join(dict.fromkeys(why for _, why in errors)))

    def _in_magnetic_reservations(
        self, submission: Submission, found: list[Resolved]
    ) -> Iterator[Resolved]:
        """Slurm also queues a job in each one that it may use, unless it names a reservation."""
        if submission.reservation or submission.is_heterogeneous:
            return
        for name, each in product(self._magnetic, found):
            with suppress(CannotRunError, NoStartError):
                asked = submission._replace(reservation=name)
                yield self._in_partition(asked, each.partition, is_queued=False, competes=False)

    def _in_partition(
        self, submission: Submission, partition: str, is_queued: bool, competes: bool
    ) -> Resolved:
        site, limits, table = self.site, self.limits, self.table
        demand = self.demand(submission, partition)
        if is_queued and "," not in submission.partition and not table.fit(demand.layout):
            submission = as_accepted(submission, partition, table, limits)
            demand = self.demand(submission, partition)
        layout, rules = demand.layout, site.partition(partition)
        fits = table.fit(layout) is not None
        if not (competes and fits):
            check(submission, demand, table, limits, is_queued)
        if rules and not rules.is_up:
            raise NoStartError(Status.BLOCKED, f"partition {partition} is not up")
        if not fits:
            raise NoStartError(Status.BLOCKED, needs_absent_nodes(demand, table))
        tres, owner = self.tres(demand), (demand.user, demand.account, demand.qos, partition)
        if not is_queued and (
            why := spent_allowance(*owner, tres, demand.time_limit, site, limits)
        ):
            raise NoStartError(Status.BLOCKED, why)
        claims = self.claims(demand, tres, min(demand.time_limit or NO_LIMIT, NO_LIMIT))
        return Resolved(demand, table.shape(layout), table.masks(layout), claims)


def submission_of(job: Job) -> Submission:
    """Where its options could not be read, its totals stand in for them."""
    if job.submission:
        return job.submission
    asked = job.request
    return least_submission(asked)._replace(
        memory_per_node_mb=(asked.memory_mb or 0) // (asked.nodes or 1) or None,
        reservation=job.waiting.reservation,
        has_constraints=True,
    )
