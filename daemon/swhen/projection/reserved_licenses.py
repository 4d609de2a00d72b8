"""Licences that reservations keep from the jobs outside them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from swhen.jobs.site import Site
from swhen.projection.reservations import windows
from swhen.projection.resolver import Resolved
from swhen.sched.problem import NEVER

_MOST_TURNS = 3


class Reserved(NamedTuple):
    """So many of a licence are kept from a job that starts in this time, from the poll."""

    license: str
    number: int
    begins: int
    until: int


def reserved_from(job: Resolved, site: Site, moment: int) -> list[Reserved]:
    needed = dict(job.demand.licenses)
    return [
        Reserved(name, number, max(0, begins - job.limit + 1), until)
        for each in (site.reservations if needed else ())
        if each.name != job.demand.layout.reservation
        for name, number in each.licenses
        if name in needed
        for begins, until in windows(each, moment)[:_MOST_TURNS]
    ]


def spells(job: Resolved, site: Site, moment: int) -> Iterator[tuple[int, int, Resolved]]:
    """The first and last start of each time in which enough are left, and the job's caps then."""
    if not (reserved := reserved_from(job, site, moment)):
        yield 0, NEVER, job
        return
    times = {0, NEVER + 1, *(time for each in reserved for time in (each.begins, each.until))}
    for first, end in pairwise(sorted(times)):
        current = [each for each in reserved if each.begins <= first < each.until]
        claims = tuple(
            claim._replace(
                most=claim.most - sum(r.number for r in current if r.license == claim.cap.tres)
            )
            for claim in job.claims
        )
        if end > NEVER or all(claim.amount <= claim.most for claim in claims):
            yield first, end - 1, job._replace(claims=claims)
