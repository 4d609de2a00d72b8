"""Requests for more than any cluster has. Slurm takes them, and sums of them would overflow."""

from swhen.jobs.job import Job, Request

MAX_TOTAL = 2**40
_TOTALS = ("time_limit", "cpus", "nodes", "gpus", "memory_mb")


def oversized_totals(request: Request) -> list[str]:
    """The names of those fields."""
    return [name for name in _TOTALS if (getattr(request, name) or 0) >= MAX_TOTAL]


def within_bounds(job: Job) -> Job:
    """With each oversized total as unknown."""
    if unknown := dict.fromkeys(oversized_totals(job.request)):
        return job._replace(request=job.request._replace(**unknown))  # type: ignore[arg-type]
    return job
