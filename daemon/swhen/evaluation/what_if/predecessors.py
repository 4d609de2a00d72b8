"""Which job's end let another become eligible, through a dependency or an array's throttle.

Accounting records neither, but it shows their effect.
"""

from collections import defaultdict
from collections.abc import Sequence

from swhen.jobs.job import Job

_LAG = 10
"""Within so many seconds of an end, slurmctld finds the jobs that waited for it."""


def find_predecessors(jobs: Sequence[Job]) -> dict[int, int]:
    """By their places in `jobs`. It is a job of the same user, submitted no later, that had just
    ended. Each task of an array that ends is taken to let one more of them in."""
    late = [n for n, job in enumerate(jobs) if job.eligible and job.eligible > job.submit + _LAG]
    users, ends = (
        {jobs[n].request.user for n in late},
        defaultdict[tuple[str, int | None], list[int]](list),
    )
    for number, job in enumerate(jobs):
        if job.request.user in users:
            ends[job.request.user, job.end].append(number)
    found, followed, known = {}, set(), dict[tuple[object, ...], tuple[list[int], list[int]]]()
    for number in late:
        job = jobs[number]
        if (key := (job.submit, job.key.base_id, job.eligible)) not in known:
            seconds = range(job.eligible or 0, (job.eligible or 0) - _LAG - 1, -1)
            ended = (n for second in seconds for n in ends.get((job.request.user, second), ()))
            others = [n for n in ended if jobs[n].submit <= job.submit]
            known[key] = others, [n for n in others if _are_of_one_array(jobs[n], job)]
        others, tasks = known[key]
        if others:
            found[number] = next((n for n in tasks if n not in followed), (tasks or others)[0])
            followed.add(found[number])
    return found


def _are_of_one_array(job: Job, other: Job) -> bool:
    return job.array_id is not None and job.key[:2] == other.key[:2]
