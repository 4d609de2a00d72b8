"""The tasks that slurmctld keeps in one record, at a cost that does not grow with their number.

Only the first of them are jobs of their own, which polls compare, features count and the store
keeps. The last of those lists the rest in `later_tasks`, and they move up as earlier ones start.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

from swhen.jobs.job import Job

MAX_FOLLOWED = 1024
"""More than Slurm's default MaxArraySize."""


def followed_tasks(array: Job, indexes: Sequence[int]) -> list[Job]:
    """`array` has all that its tasks have in common."""
    tasks = [array._replace(array_task=index) for index in indexes[:MAX_FOLLOWED]]
    if later := tuple(indexes[MAX_FOLLOWED:]):
        tasks[-1] = tasks[-1]._replace(later_tasks=later)
    return tasks


def later_task(last_followed: Job, index: int) -> Job:
    return last_followed._replace(array_task=index, later_tasks=())


def count_tasks(jobs: Iterable[Job]) -> int:
    return sum(1 + len(job.later_tasks) for job in jobs)


class AllTasks(Sequence[Job]):
    """The followed tasks of one record in order, and then the later ones, made when asked for."""

    def __init__(self, followed: Sequence[Job]) -> None:
        self._followed, later = followed, followed[-1].later_tasks
        self.indexes = (*(task.array_task or 0 for task in followed), *later)

    def __len__(self) -> int:
        return len(self.indexes)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at := range(len(self))[at], range):
            return [self[each] for each in at]
        if at < len(self._followed):
            return self._followed[at]
        return later_task(self._followed[-1], self.indexes[at])


def place_among(tasks: Sequence[Job], job: Job) -> int:
    """Of one of the tasks of a record, which are in order."""
    if isinstance(tasks, AllTasks):
        return bisect_left(tasks.indexes, job.array_task or 0)
    return bisect_left(tasks, job.array_task or 0, key=lambda task: task.array_task or 0)
