"""A job's priority, and the one that a new job would get."""

from typing import NamedTuple

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.job import Request
from swhen.jobs.site import Site


class Priority(NamedTuple):
    """With its factors as sprio weighs them. They are zero where they are not known."""

    total: int
    age: int = 0
    association: int = 0
    fair_share: int = 0
    job_size: int = 0
    partition: int = 0
    qos: int = 0
    tres: int = 0
    site: int = 0
    nice: int = 0
    """What `--nice` adds, which is negative for a nicer job."""


def priority_of(request: Request, nice: int, site: Site, limits: AccountingLimits) -> Priority:
    """What a job would get on submission to the request's one partition."""
    return Priority(1)
