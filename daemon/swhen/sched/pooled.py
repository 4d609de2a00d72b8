"""The scheduler model on one pool of one resource, which is all that a log tells of a cluster.

Nor does a log say how its site ordered the queue, so a job gets a start under each of several
policies, and a wait model learns which to trust.
"""

from array import array
from typing import NamedTuple

import numpy as np

from swhen.sched import _model

LATEST = 10**9
"""No time here is longer, in seconds."""


class Group(NamedTuple):
    """Like jobs. Running ones count as one, and have as their times what is left of them."""

    jobs: int
    amount: int
    """Of each."""
    limit: int
    run_time: int
    waited: int


class Policy(NamedTuple):
    """A job's priority is (wait / limit) ** wait_power * amount ** size_power, as it stands now.
    Equal ones go by arrival."""

    wait_power: int = 0
    size_power: int = 0
    most_plans: int = 1
    """For how many jobs backfill keeps the pool."""
    runs_to_limits: bool = False


POLICIES = {
    "by_arrival": Policy(),
    "by_limits": Policy(runs_to_limits=True),
    "by_expansion": Policy(wait_power=1),
    "by_size": Policy(wait_power=2, size_power=1),
    "by_first_fit": Policy(most_plans=0),
}


def pooled_starts(capacity: int, running: bytes, ahead: bytes, job: Group) -> list[float]:
    """In how long `job` would start under each policy. The bytes are rows of `Group`, in int64."""
    queue = (
        ahead + array("q", [*job[:2], *(min(max(time, 1), LATEST) for time in job[2:])]).tobytes()
    )
    tables = tuple(
        np.frombuffer(rows, np.int64).reshape(-1, len(Group._fields)) for rows in (running, queue)
    )
    return [min(_model.pooled_start(capacity, tables, each), LATEST) for each in POLICIES.values()]
