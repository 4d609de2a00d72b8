"""When each pending job starts in the roll-outs of one poll, and when one more would."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from swhen.jobs.array_tasks import place_among
from swhen.jobs.forecast import NoStartError, Status
from swhen.jobs.job import Job, JobKey, Request
from swhen.jobs.job_index import JobIndex
from swhen.jobs.units import MINUTE
from swhen.projection.admission import Admission
from swhen.projection.futures import Floats, Futures
from swhen.projection.insertion import Insertion
from swhen.projection.overtaking import Overtaking
from swhen.projection.queue_model import Place, QueueModel
from swhen.projection.resolver import submission_of
from swhen.projection.unmodelled import Unmodelled
from swhen.runtime.draws import RunTimeDraws
from swhen.sched.engine import Timeline
from swhen.sched.problem import Dependency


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
    arrivals: float
    """How many later jobs could set it back."""
    unmodelled: tuple[str, ...]
    """What bears on its start and is left out."""
    is_overdue: bool = False
    """Whether Slurm has long left it waiting although the model would start it at once."""
    is_rough: bool = False
    """Whether it starts after the roll-outs stop."""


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
        self._admission, self._insertion = (
            Admission(job_index, model),
            Insertion(model, self.futures),
        )
        self._unmodelled = Unmodelled(model, self.futures)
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
        place = place_among(self.model.groups[number], job)
        return number, self.model.problem.jobs[number].first_task + place

    def of_job(self, job: Job) -> Prospect:
        """Of a pending job of this poll. Raises NoStartError."""
        model, (number, task) = self.model, self.task_of(job)
        if error := model.left_out.get(number):
            raise NoStartError(error.status, str(error), error.help)
        if job.is_completing:  # Slurm sets the pause after a requeue only once this is over.
            raise NoStartError(Status.DEFERRED, "it is being requeued, and still holds its nodes")
        if number not in self._ranks:
            raise NoStartError(Status.CANNOT_RUN, "it can never start: its reservation is over")
        runs = [each.runs.entry[each.runs.task == task] for each in self.futures.timelines]
        taken = Counter(np.concatenate(runs).tolist()).most_common(1)
        rank = taken[0][0] if taken else self._ranks[number][0]
        place, starts = model.places[rank], self.futures.starts[:, task]
        if not taken:
            starts = np.maximum(
                starts, self._insertion.beside_running_jobs(model.probe(place, rank))
            )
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
        self._admission.check_submit_limits(first)
        dependencies = self._admission.dependencies(first, may_see)
        waited_for = self.model.links.waited_for(first, dependencies)
        ready = self.ready(waited_for, dependencies.needs_any)[: len(timelines)]
        places = self._places(first)
        by_place = np.array([self._insertion.starts(each, timelines, ready) for each in places])
        place, starts = (
            places[int(np.bincount(by_place.argmin(axis=0)).argmax())],
            by_place.min(axis=0),
        )
        for before, job in pairwise(components):
            timelines = self.with_job(before, timelines)
            starts = self._insertion.starts(self._places(job)[0], timelines, starts)
        floor = self._floor_after(waited_for, dependencies.needs_any)
        floor = max(floor, min(map(self._insertion.opening, places)))
        return self._prospect(first, place, waited_for, starts, floor)

    def last_end(self, jobs: Iterable[Job]) -> Floats:
        """Of unfinished jobs of this poll, in each roll-out."""
        is_asked = np.zeros(self.futures.ends.shape[1], bool)
        for job in jobs:
            task = self.task_of(job)[1]
            is_asked[task : task + 1 + len(job.later_tasks)] = True
        ends: Floats = self.futures.ends[:, is_asked].max(axis=1)
        return ends

    def overtaking_of(self, job: Job, wait: float) -> float:
        places = [self.model.places[rank] for rank in self._ranks.get(self.task_of(job)[0], ())]
        shares = (self._overtaking.share(p.resolved.partition, p.order, wait) for p in places)
        return min(shares, default=0)

    def with_job(self, job: Job, timelines: Sequence[Timeline]) -> list[Timeline]:
        """The timelines as they would be with a new job in them."""
        seconds = max(1, round(self._draws.mean(job.request)))
        return self._insertion.with_job(self._places(job)[0], seconds, timelines)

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

    def _prospect(
        self, job: Job, place: Place, waited_for: Sequence[Dependency], starts: Floats, floor: float
    ) -> Prospect:
        partition = place.resolved.partition
        unmodelled = tuple(self._unmodelled.of(job, place, starts.min()))
        floor = min(floor, starts.min())
        wait = median_low(starts.tolist()) - floor if floor < np.inf else 0
        overtaking = self._overtaking.share(partition, place.order, wait)
        follows_running = waited_for and max(on.job for on in waited_for) < len(self.model.holdings)
        arrivals = 0 if follows_running else self._overtaking.arrivals(partition, wait)
        prospect = Prospect(job, place, waited_for, starts, floor, overtaking, arrivals, unmodelled)
        horizon = self.futures.timelines[0].horizon
        return prospect._replace(is_rough=bool(max(floor, horizon) < starts[0] < np.inf))
