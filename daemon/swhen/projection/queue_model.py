"""One poll of the cluster as a problem for the scheduler model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple, TypeVar

from swhen.jobs.caps import Cap, preemption_of
from swhen.jobs.forecast import NoStartError, Status
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.job import Job
from swhen.jobs.left_out import NOT_MODELLED, omissions
from swhen.jobs.priority import Priority, priority_of
from swhen.jobs.queue_details import QueueDetails
from swhen.jobs.reasons import (
    CHANGE_IT,
    hold_on,
    is_at_a_shared_limit,
    is_waiting_its_turn,
    unfollowed_reason,
)
from swhen.jobs.submission import Submission
from swhen.projection import reservations
from swhen.projection.effort import settings_for
from swhen.projection.groups import Group, Links, dependencies_of, pending_groups
from swhen.projection.preemption import PreemptionClasses
from swhen.projection.queue_order import EXPEDITED, Order, Promotions, order_of
from swhen.projection.reserved_licenses import spells
from swhen.projection.resolver import NO_LIMIT, Claims, Resolved, Resolver, claim, submission_of
from swhen.projection.running import Holding, holdings
from swhen.sched.problem import (
    MEMORY,
    NEVER,
    Charge,
    Dependency,
    Entry,
    Hold,
    JobRow,
    Part,
    Probe,
    Problem,
    Run,
    Shape,
)

_Key = TypeVar("_Key", bound=Hashable)
THROTTLE = "ArrayTaskThrottle"
_MOST_WINDOWS = 3


class Place(NamedTuple):
    """A group's place in the queue of one partition."""

    order: Order
    group: int
    resolved: Resolved
    priority: Priority
    mask: bytes
    not_before: int
    not_after: int
    components: int = 1

    def shares_nodes_with(self, other: "Place") -> bool:
        return _overlap(self.mask, other.mask)


class QueueModel:
    """Running jobs are the first groups. Pending ones follow in order of their ids."""

    def __init__(
        self, jobs: Sequence[Job], resolver: Resolver, details: QueueDetails, moment: int
    ) -> None:
        self.resolver, self.details, self.moment = resolver, details, moment
        self.site, self.table = resolver.site, resolver.table
        self.preemption = PreemptionClasses(self.site, resolver.limits)
        self.closures = list(reservations.closures(self.table, moment))
        started = [job for job in jobs if job.start is not None and not job.state.is_over]
        self.holdings = list(holdings(started, resolver, details.cpus_in_use))
        pending = sorted(pending_groups(jobs), key=lambda group: group[0].job_id)
        self.groups: list[Group] = [*([each.job] for each in self.holdings), *pending]
        self.links = Links(self.groups, jobs)
        self.left_out: dict[int, NoStartError] = {}
        """The pending groups that the model does not start, and why."""
        self._fair_shares = _fair_shares(pending, details)
        self._promotions = Promotions({})
        self.places = self._in_order(list(self._places()))
        self.in_use: Counter[int] = Counter()
        """What the running jobs count against each counter."""
        self.holders: defaultdict[int, dict[int, int]] = defaultdict(dict)
        """The same, for each of those jobs."""
        self.counters: dict[Hashable, int] = {}
        self._throttles = _throttles(started, pending)
        self.problem, self.roll_outs = self._problem()

    def place(
        self, job: Job, submission: Submission, resolved: Resolved, group: int
    ) -> Iterator[Place]:
        """One for each choice of nodes, and for each of the next turns of its reservation."""
        demand, site = resolved.demand, self.site
        priority = self.details.priorities.get((job.job_id, resolved.partition))
        if priority is None:
            request = job.request._replace(
                partition=resolved.partition, account=demand.account, qos=demand.qos
            )
            priority = priority_of(request, submission.nice or 0, site, self.resolver.limits)
            share = self._fair_shares.get((demand.user, demand.account), priority.fair_share)
            total = priority.total + share - priority.fair_share
            priority = priority._replace(total=total, fair_share=share)
        reservation = site.reservation(demand.layout.reservation)
        standing = self.standing(resolved.partition, priority, bool(reservation))
        if job.waiting.is_expedited:
            standing = (EXPEDITED, *standing[1:])
        order = self._promotions.moved_up(demand.qos, order_of(standing, job.key))
        delayed = self.links.delayed_until(dependencies_of(job)) if job.waiting.dependency else 0
        begin = max(self.moment, job.waiting.begin or 0, delayed) - self.moment
        latest = (
            submission.deadline - self.moment - resolved.least_limit
            if submission.deadline
            else NEVER
        )
        windows = [(0, NEVER)]
        if reservation and "FLEX" not in reservation.flags:
            windows = reservations.windows(reservation, self.moment)[:_MOST_WINDOWS]
        for opens, closes in windows:
            for first, last, capped in spells(resolved, site, self.moment):
                times = max(begin, opens, first), min(latest, closes, last)
                for mask in resolved.masks:
                    yield Place(order, group, capped, priority, mask, *times)

    def standing(self, partition: str, priority: Priority, is_reserved: bool) -> Order:
        """All of the order but preemption and the ties, which go to the older job."""
        rules = self.site.partition(partition)
        tier = rules.priority_tier if rules else 1
        return not is_reserved, -tier, -priority.total

    def probe(self, place: Place, rank: int) -> Probe:
        resolved, layout = place.resolved, place.resolved.demand.layout
        return Probe(
            *(
                resolved.shape,
                place.mask,
                rank,
                resolved.least_limit,
                place.not_before,
                place.not_after,
            ),
            reservations.owner_of(self.site, layout.reservation),
            self.preemption.class_of(layout.partition, resolved.demand.qos),
            tuple(Charge(self.counter_of(cap), *terms) for cap, *terms in resolved.claims),
        )

    def competing(self, partition: str = "") -> Iterator[Place]:
        """The places in its queue, or in all, in order, of the jobs that wait only for nodes."""
        for place, entry in zip(self.places, self.problem.entries, strict=False):
            job = self.problem.jobs[place.group]
            if partition in ("", place.resolved.partition) and not place.not_before:
                charges = self.problem.charges[entry.first_charge : entry.end_charge]
                is_capped = any(self.in_use[n] + amount > cap for n, amount, cap, _ in charges)
                if job.first_dependency == job.end_dependency and not is_capped:
                    yield place

    def claims_of(self, place: Place, job: Job) -> Claims:
        return place.resolved.claims + self._throttle_on(job)

    def counter_of(self, cap: Cap) -> int:
        """-1 for one that no job in the queue counts against."""
        return self.counters.get(_counter_key(cap), -1)

    def _in_order(self, places: list[Place]) -> list[Place]:
        """The components of a heterogeneous job stay together, where they are."""
        queued = ((place.resolved.demand.qos, place.order) for place in places)
        self._promotions = Promotions(self.preemption.by_qos, queued)
        for at, place in enumerate(places if self.preemption.by_qos else ()):
            if place.components == 1:
                order = self._promotions.moved_up(place.resolved.demand.qos, place.order)
                places[at] = place._replace(order=order)
        return sorted(places, key=lambda place: place.order)

    def _places(self) -> Iterator[Place]:
        components: defaultdict[int, dict[int, list[Place]]] = defaultdict(dict)
        for number in range(len(self.holdings), len(self.groups)):
            job = self.groups[number][0]
            submission, places = submission_of(job), list[Place]()
            try:
                for resolved in self._resolve(job, submission):
                    places += self.place(job, submission, resolved, number)
            except NoStartError as error:
                error.__traceback__ = error.__context__ = None  # Their frames hold this model.
                self.left_out[number] = error
            except Exception as error:
                omissions.add("job", job.key.base_id, "modelled", error)
                self.left_out[number], places = NoStartError(Status.BLOCKED, NOT_MODELLED), []
            if job.waiting.het_job_id:
                components[job.waiting.het_job_id][number] = places
            else:
                yield from places
        for parts in components.values():
            if stuck := next((self.left_out[n] for n in parts if n in self.left_out), None):
                self.left_out |= {n: stuck for n in parts if n not in self.left_out}
            elif all(parts.values()):
                first, *others = (places[0] for places in parts.values())
                yield first._replace(components=len(parts))
                yield from (each._replace(order=first.order, components=0) for each in others)

    def _resolve(self, job: Job, submission: Submission) -> tuple[Resolved, ...]:
        """Our own finding goes first where it is the more exact, and Slurm's reason otherwise."""
        if held := hold_on(job):
            raise held
        slurms = unfollowed_reason(job)
        try:
            found = self.resolver.resolved(
                submission, True, is_waiting_its_turn(job) or is_at_a_shared_limit(job)
            )
        except NoStartError as error:
            if error.status is Status.CANNOT_RUN:
                raise NoStartError(
                    error.status, f"it can never start: {error}", CHANGE_IT
                ) from None
            raise slurms if slurms and slurms.status is Status.CANNOT_RUN else error from None
        if slurms:
            raise slurms
        if is_at_a_shared_limit(job) and not any(each.claims for each in found):
            why = f"it is at a limit that Slurm does not show to swhen ({job.waiting.reason})"
            raise NoStartError(Status.BLOCKED, why, "other jobs under that limit must end first")
        return found

    def _problem(self) -> tuple[Problem, int]:
        self._masks: dict[bytes, int] = {}
        self._shapes = dict[Shape, int]()
        self._charges: list[Charge] = []
        closed_by = lru_cache(None)(self._closed_by)
        jobs, dependencies = self._jobs()
        entries = [self._entry(place, closed_by) for place in self.places]
        runs, parts = [], list[Part]()
        for number, holding in enumerate(self.holdings):
            start = min(-1, (holding.job.start or 0) - self.moment)
            runs.append(
                Run(len(entries), number, start, 0, 0, len(parts), len(parts) + len(holding.parts))
            )
            parts += holding.parts
            entries.append(self._running_entry(number, holding, start))
        holds, held_nodes = [], list[int]()
        for owner, begins, until, nodes, _ in self.closures:
            holds.append(
                Hold(owner, 0, begins, until, len(held_nodes), len(held_nodes) + len(nodes))
            )
            held_nodes += nodes
        tasks = (jobs[-1].end_task if jobs else 0) - len(runs)
        sizes = len(self.table.nodes), len(runs), len(self.places), tasks
        settings, roll_outs = settings_for(self.site.config, self.moment, *sizes)
        problem = Problem(
            *(settings, self.table.rows, list(self._masks), list(self._shapes), self._charges),
            dependencies=dependencies,
            jobs=jobs,
            entries=entries,
            preemption=self.preemption.rules,
            runs=runs,
            parts=parts,
            holds=holds,
            held_nodes=held_nodes,
        )
        return problem, roll_outs

    def _jobs(self) -> tuple[list[JobRow], list[Dependency]]:
        config, limits = self.site.config, self.resolver.limits
        keeps_nodes = lru_cache(None)(lambda qos: preemption_of(qos, limits).keeps_nodes)
        unplanned = {p.group for p in self.places if p.priority.total < config.bf_min_prio_reserve}
        jobs, dependencies, task = [], list[Dependency](), 0
        for number, group in enumerate(self.groups):
            job, first, needs_any = group[0], len(dependencies), False
            if job.waiting.dependency:
                dependencies += self.links.waited_for(job, terms := dependencies_of(job))
                needs_any = terms.needs_any
            plans = min(config.bf_max_job_array_resv, job.waiting.tasks_at_once or NEVER)
            plans = max(1, plans) * (number not in unplanned and keeps_nodes(job.request.qos))
            jobs.append(JobRow(task, task + len(group), first, len(dependencies), needs_any, plans))
            task += len(group)
        return jobs, dependencies

    def _entry(self, place: Place, closed_by: Callable[[str, str], int]) -> Entry:
        resolved, layout = place.resolved, place.resolved.demand.layout
        first = len(self._charges)
        end = self._charge(self.claims_of(place, self.groups[place.group][0]))
        return Entry(
            place.group,
            closed_by(layout.partition, layout.reservation),
            _number(self._shapes, resolved.shape),
            _number(self._masks, place.mask),
            *(resolved.limit, resolved.least_limit, place.not_before, place.not_after),
            reservations.owner_of(self.site, layout.reservation) if layout.reservation else 0,
            self.preemption.class_of(layout.partition, resolved.demand.qos),
            *(place.components, first, end, self._charge(self._test_caps(resolved))),
        )

    def _running_entry(self, number: int, holding: Holding, start: int) -> Entry:
        job, demand, _ = holding
        limit = min(job.request.time_limit or NO_LIMIT, NO_LIMIT - start)
        tres = self._tres_held(holding) if self.resolver.is_capped(demand) else {}
        first = len(self._charges)
        end = self._charge(self.resolver.claims(demand, tres, limit) + self._throttle_on(job))
        for charge in self._charges[first:]:
            self.in_use[charge.counter] += (held := charge.amount + charge.decay * start)
            self.holders[charge.counter][number] = held
        preemption = self.preemption.class_of(demand.layout.partition, demand.qos)
        return Entry(number, 0, 0, 0, limit, limit, 0, 0, 0, preemption, 1, first, end, end)

    def _tres_held(self, holding: Holding) -> dict[str, int]:
        given, parts = holding.job.allocation, holding.parts
        memory = sum(part.amounts[MEMORY] for part in parts)
        gpus = self.table.gpus_in(parts)
        held = {"cpu": given.cpus, "node": given.nodes, "mem": memory, "gres/gpu": gpus}
        if given.gpu_type:
            held[f"gres/gpu:{given.gpu_type}"] = gpus
        return {**self.resolver.tres(holding.demand), **{name: n for name, n in held.items() if n}}

    def _charge(self, claims: Claims) -> int:
        for cap, *terms in claims:
            self._charges.append(Charge(_number(self.counters, _counter_key(cap)), *terms))
        return len(self._charges)

    def _throttle_on(self, job: Job) -> Claims:
        if job.array_id and (most := self._throttles.get(job.array_id)):
            return (claim(Cap((str(job.array_id),), "tasks", most, "its array", THROTTLE), 1),)
        return ()

    def _test_caps(self, resolved: Resolved) -> Claims:
        config, user, partition = self.site.config, resolved.demand.user, resolved.partition
        if not (
            config.bf_max_job_assoc
            or config.bf_max_job_user
            or config.bf_max_job_part
            or config.bf_max_job_user_part
        ):
            return ()
        caps = (
            ((user, resolved.demand.account, ""), config.bf_max_job_assoc),
            ((user, "", ""), 0 if config.bf_max_job_assoc else config.bf_max_job_user),
            (("", "", partition), config.bf_max_job_part),
            ((user, "", partition), config.bf_max_job_user_part),
        )
        return tuple(claim(Cap(key, "tests", most, "", ""), 1) for key, most in caps if most)

    def _closed_by(self, partition: str, reservation: str) -> int:
        """A job that lacks nodes stops the main scheduler in its reservation, or its partition."""
        if found := self.site.reservation(reservation):
            return _number(self._masks, self.table.mask_of(expand_hosts(found.node_list)))
        names = (node.name for node in self.table.nodes if partition in node.partitions)
        return _number(self._masks, self.table.mask_of(names))


def _fair_shares(pending: Sequence[Group], details: QueueDetails) -> dict[tuple[str, str], int]:
    """By user and account. sprio's are fresher than those that are read with the limits."""
    shares = {}
    for group in pending:
        request = group[0].request
        priority = details.priorities.get((group[0].job_id, request.partitions[0]))
        if priority and priority.fair_share:
            shares[request.user, request.account] = priority.fair_share
    return shares


def _throttles(started: Sequence[Job], pending: Sequence[Group]) -> dict[int | None, int]:
    """By array. squeue shows none for an array's last task, but its reason tells that it is met."""
    running, throttles = Counter(job.array_id for job in started), dict[int | None, int]()
    for job in (group[0] for group in pending):
        if job.waiting.tasks_at_once:
            throttles[job.array_id] = job.waiting.tasks_at_once
        elif job.waiting.reason == "JobArrayTaskLimit":
            throttles.setdefault(job.array_id, running[job.array_id])
    return throttles


@lru_cache(4096)
def _overlap(mask: bytes, other: bytes) -> bool:
    return any(compress(mask, other))


def _counter_key(cap: Cap) -> Hashable:
    return cap.counter, cap.tres, cap.is_in_run_minutes


def _number(numbers: dict[_Key, int], key: _Key) -> int:
    return numbers.setdefault(key, len(numbers))
