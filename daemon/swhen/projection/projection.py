"""When each pending job starts in the roll-outs of one poll, and when one more would."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from swhen.jobs.arrays import parse_tasks
from swhen.jobs.caps import submit_limit
from swhen.jobs.constraints import has_counts
from swhen.jobs.dependencies import Dependencies, parse_dependencies
from swhen.jobs.forecast import NoStartError, Status
from swhen.jobs.job import Job, JobKey, Request, State
from swhen.jobs.job_index import JobIndex
from swhen.jobs.submission import UNTOLD_CONSTRAINTS, has_untold_constraints
from swhen.jobs.units import MINUTE
from swhen.projection.futures import Floats, Futures
from swhen.projection.overtaking import Overtaking
from swhen.projection.queue_model import Place, QueueModel
from swhen.projection.resolver import submission_of
from swhen.runtime.draws import RunTimeDraws
from swhen.sched.engine import Timeline
from swhen.sched.problem import NEVER, Dependency

_FAILS_ITS_DEPENDANT = {"afterok": False, "aftercorr": False, "afternotok": True}
"""By whether the job that is waited for has completed."""


class Prospect(NamedTuple):
    """One job's starts. Times are from the poll."""

    job: Job
    place: Place
    """In the partition where it most often starts."""
    waited_for: Sequence[Dependency]
    starts: Floats
    floor: float
    """It cannot start before, however early other jobs end."""
    overtaking: float
    unmodelled: tuple[str, ...]
    """What bears on its start and is left out."""
    is_overdue: bool = False
    """Whether Slurm has long left it waiting although the model would start it at once."""


class Projection:
    """Immutable once made, so any thread may ask it."""

    def __init__(
        self,
        job_index: JobIndex,
        model: QueueModel,
        draws: RunTimeDraws,
        recent: Iterable[tuple[int, Request]] = (),
        previous: "Projection | None" = None,
    ) -> None:
        self.job_index, self.model, self.moment = job_index, model, model.moment
        self.futures = Futures(model, draws)
        self._draws, self._overtaking = draws, Overtaking(model, recent, draws)
        self._orders = [place.order for place in model.places]
        self._ranks: dict[int, list[int]] = {}
        for rank, place in enumerate(model.places):
            self._ranks.setdefault(place.group, []).append(rank)
        self._groups = {
            group[0].key if len(group) == 1 else group[0].job_id: number
            for number, group in enumerate(model.groups)
        }
        due = self.futures.starts.max(axis=0)[[job.first_task for job in model.problem.jobs]] == 0
        due_before = previous._due_since if previous else {}
        keys = (model.groups[number][0].key for number in np.flatnonzero(due))
        self._due_since: dict[JobKey, int] = {key: due_before.get(key, self.moment) for key in keys}

    def task_of(self, job: Job) -> tuple[int, int]:
        """The group of a pending or running job of this poll, and its number as a task."""
        number = self._groups[job.key] if job.key in self._groups else self._groups[job.job_id]
        tasks = self.model.groups[number]
        place = bisect_left(tasks, job.array_task or 0, key=lambda task: task.array_task or 0)
        return number, self.model.problem.jobs[number].first_task + place

    def of_job(self, job: Job) -> Prospect:
        """Of a pending job of this poll. Raises NoStartError."""
        model, (number, task) = self.model, self.task_of(job)
        if error := model.left_out.get(number):
            raise NoStartError(error.status, str(error), error.help)
        if number not in self._ranks:
            raise NoStartError(Status.CANNOT_RUN, "it can never start: its reservation is over")
        runs = [each.runs.entry[each.runs.task == task] for each in self.futures.timelines]
        taken = Counter(np.concatenate(runs).tolist()).most_common(1)
        rank = taken[0][0] if taken else self._ranks[number][0]
        place, starts = model.places[rank], self.futures.starts[:, task]
        if not taken:  # The fluid estimate knows nothing of the very nodes that it needs.
            fitted = [each.earliest(model.probe(place, rank))[0] for each in self.futures.timelines]
            starts = np.maximum(starts, _times([min(fitted)]))
        row, config = model.problem.jobs[number], model.problem.settings
        waited_for = model.problem.dependencies[row.first_dependency : row.end_dependency]
        is_overdue = (
            self.moment - self._due_since.get(job.key, self.moment) > 3 * config.interval + MINUTE
        )
        prospect = self._prospect(job, place, waited_for, starts, self.futures.floors[number])
        return prospect._replace(is_overdue=is_overdue)

    def of_new_job(
        self,
        components: Sequence[Job],
        timelines: Sequence[Timeline] = (),
        may_see: Callable[[str], bool] = lambda user: True,
    ) -> Prospect:
        """Of a job that would be submitted now, and that has one component unless it is
        heterogeneous. Raises NoStartError."""
        first, timelines = components[0], timelines or self.futures.timelines
        self._check_submit_limits(first)
        dependencies = self._dependencies(first, may_see)
        waited_for = self.model.links.waited_for(first, dependencies)
        ready = self.ready(waited_for, dependencies.needs_any)[: len(timelines)]
        floor = self._floor_after(waited_for, dependencies.needs_any)
        places = self._places(first)
        starts, place = self._starts(places, timelines, ready)
        for before, job in pairwise(components):
            timelines = self.with_job(before, timelines)
            starts = np.maximum(starts, self._starts(self._places(job), timelines, starts)[0])
        opens = min(
            self.futures.idle.earliest(self.model.probe(each, 0))[0]
            if self.model.closures
            else each.not_before
            for each in places
        )
        return self._prospect(
            first, place, waited_for, starts, max(floor, opens if opens < NEVER else 0)
        )

    def last_end(self, jobs: Iterable[Job]) -> Floats:
        """Of unfinished jobs of this poll, in each roll-out."""
        ends: Floats = self.futures.ends[:, [self.task_of(job)[1] for job in jobs]].max(axis=1)
        return ends

    def overtaking_of(self, job: Job, wait: float) -> float:
        places = [self.model.places[rank] for rank in self._ranks.get(self.task_of(job)[0], ())]
        shares = (self._overtaking.share(p.resolved.partition, p.order, wait) for p in places)
        return min(shares, default=0)

    def with_job(self, job: Job, timelines: Sequence[Timeline]) -> list[Timeline]:
        """The timelines as they would be with a new job in them."""
        place, runs, added = self._places(job)[0], round(self._draws.mean(job.request)), []
        probe = self.model.probe(place, bisect_left(self._orders, place.order))
        for each in timelines:
            start, parts = each.earliest(probe)
            added.append(
                each.with_job(probe, start, start + max(1, runs), parts) if start < NEVER else each
            )
        return added

    def ready(self, waited_for: Sequence[Dependency], needs_any: bool) -> Floats:
        """When dependencies are met, in each roll-out."""
        futures, met = self.futures, []
        for job, on_start, delay in waited_for:
            first, end, *_ = self.model.problem.jobs[job]
            met.append(
                (futures.starts if on_start else futures.ends)[:, first:end].max(axis=1) + delay
            )
        if not met:
            return np.zeros(len(futures.starts))
        ready: Floats = (np.min if needs_any else np.max)(met, axis=0)
        return ready.clip(0)

    def _floor_after(self, waited_for: Sequence[Dependency], needs_any: bool) -> float:
        running = len(self.model.holdings)
        met = (self.futures.floors[on.job] + on.delay * (on.job >= running) for on in waited_for)
        return float((min if needs_any else max)(met, default=0))

    def _places(self, job: Job) -> list[Place]:
        submission, age = submission_of(job), max(0, job.submit - self.moment)
        places = [
            place._replace(not_before=max(place.not_before, age))
            for resolved in self.model.resolver.resolved(submission)
            for place in self.model.place(job, submission, resolved, group=-1)
        ]
        if not places:
            raise NoStartError(Status.CANNOT_RUN, "its reservation is over")
        return sorted(places, key=lambda place: place.order)

    def _starts(
        self, places: Sequence[Place], timelines: Sequence[Timeline], ready: Floats
    ) -> tuple[Floats, Place]:
        """The earliest in each timeline, and the place that most often gives it."""
        starts = []
        for place in places:
            probe = self.model.probe(place, rank := bisect_left(self._orders, place.order))
            probes = [
                probe._replace(not_before=int(min(time, NEVER)))
                if time > probe.not_before
                else probe
                for time in ready.tolist()
            ]
            times = _times([t.earliest(p)[0] for t, p in zip(timelines, probes, strict=True)])
            if (is_beyond := times >= [each.horizon for each in timelines]).any():
                times = np.maximum(
                    times, np.where(is_beyond, self._last_start_ahead(place, rank)[: len(times)], 0)
                )
            starts.append(times)
        if len(starts) == 1:
            return starts[0], places[0]
        return np.min(starts, axis=0), places[int(np.bincount(np.argmin(starts, axis=0)).argmax())]

    def _last_start_ahead(self, place: Place, rank: int) -> Floats:
        """Of the last job before it that needs only the same partition's nodes."""
        model, futures = self.model, self.futures
        for other in map(model.places.__getitem__, range(rank - 1, -1, -1)):
            row = model.problem.jobs[other.group]
            is_plain = not (other.not_before or row.end_dependency > row.first_dependency)
            is_plain &= other.resolved.partition == place.resolved.partition
            if is_plain and np.isfinite(last := futures.starts[:, row.end_task - 1]).all():
                return last
        return np.zeros(len(futures.starts))

    def _prospect(
        self, job: Job, place: Place, waited_for: Sequence[Dependency], starts: Floats, floor: float
    ) -> Prospect:
        site, partition, submission = self.model.site, place.resolved.partition, submission_of(job)
        rules = site.partition(partition)
        unmodelled = (
            *submission.unmodelled,
            *site.config.unmodelled,
            *(rules.unmodelled if rules else ()),
        )
        if has_untold_constraints(submission) or has_counts(submission.constraint):
            unmodelled += (UNTOLD_CONSTRAINTS,)
        unmodelled += ("reserved cores",) * any(
            not each.has_whole_nodes for each in site.reservations
        )
        floor = min(floor, starts.min())
        overtaking = self._overtaking.share(
            partition, place.order, starts[0] - floor if floor < np.inf else 0
        )
        return Prospect(job, place, waited_for, starts, floor, overtaking, unmodelled)

    def _dependencies(self, job: Job, may_see: Callable[[str], bool]) -> Dependencies:
        """Those of a new job, which may name jobs that are over or unknown."""
        try:
            dependencies = parse_dependencies(job.waiting.dependency)
        except ValueError as error:
            raise NoStartError(Status.CANNOT_RUN, str(error)) from None
        possible = []
        for on in dependencies.conditions:
            tasks = self.job_index.find(on.job_id, on.task)
            if not tasks or not may_see(tasks[0].request.user):
                why = (
                    f"it depends on job {on.job_id}, which is long over, just submitted, or hidden"
                )
                raise NoStartError(Status.DEFERRED, why)
            completed = all(task.state is State.COMPLETED for task in tasks if task.state.is_over)
            is_decided = not completed or all(task.state.is_over for task in tasks)
            if not (is_decided and _FAILS_ITS_DEPENDANT.get(on.kind) is completed):
                possible.append(on)
            elif not dependencies.needs_any or (on is dependencies.conditions[-1] and not possible):
                raise NoStartError(
                    Status.CANNOT_RUN, f"job {on.job_id} did not end as {on.kind} needs"
                )
        return dependencies._replace(conditions=tuple(possible))

    def _check_submit_limits(self, job: Job) -> None:
        resolver = self.model.resolver
        demand = resolver.resolved(submission_of(job))[0].demand
        owner = demand.user, demand.account, demand.qos, demand.layout.partition
        for cap in submit_limit(*owner, resolver.site, resolver.limits):
            count = self._submitted[cap.counter]
            if (
                cap.most is not None
                and count + max(1, len(parse_tasks(submission_of(job).array))) > cap.most
            ):
                why = f"{cap.owner} allows {cap.most:,} jobs in the queue ({cap.setting})"
                raise NoStartError(
                    Status.CANNOT_RUN, f"Slurm would refuse it for now: {why}, and has {count:,}"
                )

    @cached_property
    def _submitted(self) -> Counter[tuple[str, ...]]:
        resolver, owners = self.model.resolver, Counter[tuple[str, str, str, str]]()
        for group in self.model.groups:
            asked = group[0].request
            owners[asked.user, asked.account, asked.qos, asked.partitions[0]] += len(group)
        counts = Counter[tuple[str, ...]]()
        for owner, count in owners.items():
            counts.update(
                {cap.counter: count for cap in submit_limit(*owner, resolver.site, resolver.limits)}
            )
        return counts


def _times(times: Sequence[int]) -> Floats:
    return np.array([time if time < NEVER else np.inf for time in times], float)
