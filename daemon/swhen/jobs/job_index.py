"""The jobs that Slurm held at one poll, indexed when first asked."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from swhen.jobs.array_tasks import later_task
from swhen.jobs.job import Job, State


class JobIndex:
    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self.jobs = list(jobs)

    def find(self, job_id: int, task: int | None = None) -> list[Job]:
        """A job, or the followed tasks of an array. A task is also found by its own raw id."""
        jobs = self._by_id.get(job_id, [])
        if task is None:
            return jobs
        later = [later_task(job, task) for job in jobs if task in job.later_tasks]
        return later or [job._replace(later_tasks=()) for job in jobs if job.array_task == task]

    def ids_of(self, user: str, with_running: bool = False) -> list[int]:
        """Of the user's pending jobs, oldest first, with one for a whole array."""
        keys = sorted(
            job.key
            for job in self.of_user(user)
            if job.state is State.PENDING
            or (with_running and not job.state.is_over and not job.companion_of)
        )
        return list(dict.fromkeys(key.base_id for key in keys))

    def of_user(self, user: str) -> list[Job]:
        return self._by_user.get(user, [])

    @cached_property
    def _by_id(self) -> dict[int, list[Job]]:
        index = defaultdict(list)
        for job in self.jobs:
            for job_id in {job.job_id, job.key.base_id}:
                index[job_id].append(job)
        return index

    @cached_property
    def _by_user(self) -> dict[str, list[Job]]:
        index = defaultdict(list)
        for job in self.jobs:
            index[job.request.user].append(job)
        return index
