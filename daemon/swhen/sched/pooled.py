"""The scheduler model on one pool of one resource, which is all that a log tells of a cluster.

Nor does a log say how its site ordered the queue, so a job gets a start under each of several
policies, and a wait model learns which to trust.
"""

from array import array
from collections.abc import Iterable
from itertools import chain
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


def packed(groups: Iterable[Group]) -> bytes:
    rows = ((*each[:2], *(min(max(time, 1), LATEST) for time in each[2:])) for each in groups)
    return array("q", chain.from_iterable(rows)).tobytes()


def pooled_starts(
    capacity: int,
    running: bytes,
    ahead: bytes,
    job: Group,
    policies: Iterable[Policy] = POLICIES.values(),
) -> list[float]:
    """In how long `job` would start under each policy. The bytes are as `packed` gives them."""
    tables = tuple(
        np.frombuffer(rows, np.int64).reshape(-1, len(Group._fields))
        for rows in (running, ahead + packed([job]))
    )
    return [min(_model.pooled_start(capacity, tables, each), LATEST) for each in policies]
