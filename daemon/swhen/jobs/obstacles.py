"""Requests that a log, where it is all that is known of a site, cannot speak for."""

from swhen.jobs.job import Request
from swhen.jobs.site import Site
from swhen.jobs.units import format_duration

_MAX_STRETCH = 2


def beyond_the_history(request: Request, site: Site) -> str:
    """The sentence that says why; empty if the log has jobs that are like it."""
    largest, cpus, limit = site.largest_request, request.cpus or 1, request.time_limit or 0
    if largest is None:
        return ""
    if request.gpus and not largest.gpus:
        return "no job in the history asked for GPUs"
    if largest.cpus and cpus > _MAX_STRETCH * largest.cpus:
        return f"the largest job in the history has {largest.cpus:,} CPUs, far from {cpus:,}"
    if largest.time_limit and limit > _MAX_STRETCH * largest.time_limit:
        return (
            f"the longest time limit in the history is only {format_duration(largest.time_limit)}"
        )
    return ""
