"""What keeps a request from starting for now, however the queue moves."""

import math

from swhen.jobs.job import Request
from swhen.jobs.site import Reservation, Site
from swhen.jobs.units import MINUTE
from swhen.jobs.wording import clock


def outage(request: Request, site: Site, now: int) -> str:
    """A sentence if a partition or its nodes are out of service, or will be too soon."""
    name, rules = request.partition, site.partition(request.partition)
    if rules and not rules.is_up:
        return f"partition {name} is not up"
    groups = site.nodes_of(name)
    if out := sum(group.unavailable for group in groups):
        left = [(group, group.count - group.unavailable) for group in groups]
        kind = request.gpu_type
        needs = [
            (request.nodes, sum(count for _, count in left)),
            (request.cpus, sum(count * group.cpus for group, count in left)),
            (request.gpus, sum(count * group.gpus_of(kind) for group, count in left)),
        ]
        if any((asked or 0) > available for asked, available in needs):
            total = sum(group.count for group in groups)
            return f"the job needs nodes that are down or drained ({out} of {total} in {name})"
    if works := maintenance_in_the_way(request, site, now):
        until = f"so it cannot start before {clock(works.end, now)}"
        if works.start <= now:
            return f"the nodes are under maintenance, {until}"
        return (
            f"the job cannot end before the maintenance at {clock(works.start, now)}, {until}"
            + (
                f", unless its limit is {minutes} min or less"
                if (minutes := room_before(works, now))
                else ""
            )
        )
    return ""


def room_before(works: Reservation, now: int) -> int:
    """The minutes that a job could still run before it, allowing two for getting started."""
    return max(0, (works.start - now) // MINUTE - 2)


def maintenance_in_the_way(request: Request, site: Site, now: int) -> Reservation | None:
    """The first that the job would run into, and that leaves too few nodes wherever it falls."""
    limit_ends = now + (request.time_limit or math.inf)
    in_the_way = (
        works
        for works in site.reservations
        if works.is_maintenance and now < works.end and works.start < limit_ends
        if sum(group.count for group in site.nodes) - works.nodes < (request.nodes or 1)
    )
    return min(in_the_way, key=lambda works: works.start, default=None)


def reserved(name: str, site: Site, now: int) -> str:
    """Why a job in this reservation has no odds. The queue outside says nothing of its wait."""
    begins = next((each.start for each in site.reservations if each.name == name), now)
    if begins > now:
        return f"its reservation {name} begins at {clock(begins, now)}"
    return f"it waits only for other jobs in the reservation {name}, which swhen does not follow"
