"""What slurmctld checks of a new job against the jobs that it has."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from swhen.jobs.arrays import parse_tasks
from swhen.jobs.caps import submit_limit
from swhen.jobs.dependencies import Dependencies, parse_dependencies
from swhen.jobs.forecast import NoStartError, Status
from swhen.jobs.job import Job, State
from swhen.jobs.job_index import JobIndex
from swhen.projection.queue_model import QueueModel
from swhen.projection.resolver import submission_of

_FAILS_ITS_DEPENDANT = {"afterok": False, "aftercorr": False, "afternotok": True}
"""By whether the job that is waited for has completed."""


class Admission:
    """Each check raises NoStartError."""

    def __init__(self, job_index: JobIndex, model: QueueModel) -> None:
        self._job_index, self._model = job_index, model

    def dependencies(self, job: Job, may_see: Callable[[str], bool]) -> Dependencies:
        """Those of a new job, which may name jobs that are over or unknown."""
        try:
            dependencies = parse_dependencies(job.waiting.dependency)
        except ValueError as error:
            raise NoStartError(Status.CANNOT_RUN, str(error)) from None
        possible = []
        for on in dependencies.conditions:
            tasks = self._job_index.find(on.job_id, on.task)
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

    def check_submit_limits(self, job: Job) -> None:
        resolver = self._model.resolver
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
        resolver, owners = self._model.resolver, Counter[tuple[str, str, str, str]]()
        for group in self._model.groups:
            asked = group[0].request
            owners[asked.user, asked.account, asked.qos, asked.partitions[0]] += len(group)
        counts = Counter[tuple[str, ...]]()
        for owner, count in owners.items():
            counts.update(
                {cap.counter: count for cap in submit_limit(*owner, resolver.site, resolver.limits)}
            )
        return counts
