"""The queue as groups of like tasks, and the dependencies between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from swhen.jobs.array_tasks import AllTasks
from swhen.jobs.arrays import parse_tasks
from swhen.jobs.dependencies import Condition, Dependencies, parse_dependencies
from swhen.jobs.job import Job, State
from swhen.sched.problem import Dependency

_MAX_SPLIT = 2000
"""A larger array stays one group even if others depend on single tasks of it."""
Group = Sequence[Job]
"""A job, or those pending tasks of an array that slurmctld keeps in one record, in order."""

_parse = lru_cache(65536)(parse_dependencies)


def dependencies_of(job: Job) -> Dependencies:
    with suppress(ValueError):
        return _parse(job.waiting.dependency)
    return Dependencies()


def pending_groups(jobs: Iterable[Job]) -> list[Group]:
    records: defaultdict[int, list[Job]] = defaultdict(list)
    for job in jobs:
        if job.state is State.PENDING:
            records[job.job_id].append(job)
    followed_by_task = set()
    for first, *_ in records.values():
        for on in dependencies_of(first).conditions if first.waiting.dependency else ():
            if on.kind == "aftercorr":
                followed_by_task |= {on.job_id, first.key.base_id}
            elif on.task is not None:
                followed_by_task.add(on.job_id)
    groups: list[Group] = []
    for tasks in records.values():
        tasks.sort(key=lambda job: job.array_task or 0)
        group = AllTasks(tasks) if tasks[-1].later_tasks else tasks
        is_split = tasks[0].key.base_id in followed_by_task and len(group) <= _MAX_SPLIT
        groups += [[task] for task in group] if is_split else [group]
    return groups


class Links:
    """Finds the groups that a job waits for. Groups are numbered as the model's jobs are."""

    def __init__(self, groups: Sequence[Group], jobs: Sequence[Job]) -> None:
        """`jobs` holds those that are over too."""
        self._groups, self._jobs = groups, jobs
        self._by_id: defaultdict[int, list[int]] = defaultdict(list)
        self._by_name: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._by_task: dict[tuple[int, int | None], int] = {}
        for number, group in enumerate(groups):
            job = group[0]
            for job_id in {job.job_id, job.array_id, job.waiting.het_job_id}:
                self._by_id[job_id or 0].append(number)
            self._by_name[job.request.user, job.request.name].append(number)
            if len(group) == 1 and job.array_id:
                self._by_task[job.array_id, job.array_task] = number

    def waited_for(self, job: Job, dependencies: Dependencies) -> list[Dependency]:
        """Those that have done their part are left out. If any one will do, that leaves none."""
        found = [list(self._targets(job, on)) for on in dependencies.conditions]
        if dependencies.is_singleton:
            found.append([Dependency(number, False, 0) for number in self._namesakes(job)])
        if dependencies.needs_any and not all(found):
            return []
        if dependencies.needs_any:
            return [targets[-1] for targets in found]
        every = (each for targets in found for each in targets)
        return [on for on in every if not (on.on_start and self._groups[on.job][0].start)]

    def delayed_until(self, dependencies: Dependencies) -> int:
        """When the last `after:ID+MINUTES` on a job that has started is met; zero for none."""
        ends = [
            start + on.delay
            for on in dependencies.conditions
            if on.kind == "after" and (start := self._starts.get((on.job_id, on.task)))
        ]
        return 0 if dependencies.needs_any else max(ends, default=0)

    @cached_property
    def _starts(self) -> dict[tuple[int | None, int | None], int | None]:
        """By id and task. An array as a whole has the start of its latest task."""
        return {
            key: job.start
            for job in sorted(self._jobs, key=lambda job: job.start or 0)
            for key in ((job.job_id, None), (job.array_id, None), (job.array_id, job.array_task))
        }

    def _targets(self, job: Job, on: Condition) -> Iterator[Dependency]:
        task = _first_task(job) if on.kind == "aftercorr" else on.task
        numbers = self._by_id.get(on.job_id, []) if on.job_id else []
        if task is not None and (on.job_id, task) in self._by_task:
            numbers = [self._by_task[on.job_id, task]]
        elif task is not None and numbers and self._groups[numbers[0]][0].array_id:
            numbers = [n for n in numbers if len(self._groups[n]) > 1]
        return (Dependency(number, on.kind in ("after", "expand"), on.delay) for number in numbers)

    def _namesakes(self, job: Job) -> Iterator[int]:
        """Those that run or are older, back to the last that waits for all before it in turn."""
        for number in reversed(self._by_name.get((job.request.user, job.request.name), [])):
            other = self._groups[number][0]
            if other.start is not None or other.job_id < job.job_id:
                yield number
                if other.start is None and dependencies_of(other).is_singleton:
                    return


def _first_task(job: Job) -> int | None:
    """An array that is not yet submitted is forecast as its first task."""
    if job.array_task is None and job.submission and job.submission.array:
        return min(parse_tasks(job.submission.array), default=None)
    return job.array_task
