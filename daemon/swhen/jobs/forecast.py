"""The answer to "when will this job start and finish?"."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from swhen.jobs.curve import WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Request

BOOT_TIME = "the time that nodes take to boot"
"""In the caveat of a job that will likely be given nodes that are powered down."""


class Status(Enum):
    """Every status but OK comes with a sentence. Only OK, DEFERRED and BLOCKED can have odds."""

    UNSPECIFIED = auto()
    """One that a later version of the daemon has added."""
    OK = auto()
    TOO_LITTLE_HISTORY = auto()
    STALE = auto()
    """The queue has not been read lately, or not yet."""
    PARTIAL_VIEW = auto()
    """Slurm hides some jobs from the daemon."""
    CANNOT_RUN = auto()
    DEFERRED = auto()
    """The job would not compete for nodes yet: it has a hold, a dependency or a begin time."""
    BLOCKED = auto()
    """A limit, a reservation, maintenance or nodes out of service stand in the job's way."""
    NOT_WAITING = auto()


class NoStartError(SwhenError):
    """No start time can be given for a job."""

    def __init__(self, status: Status, why: str, help: str = "") -> None:
        super().__init__(why)
        self.status, self.help = status, help


class RunTime(NamedTuple):
    median: int
    upper_bound: int
    """A time limit that the job is unlikely to reach."""


class Range(NamedTuple):
    """One job in ten falls below it, and one in ten above."""

    low: int
    high: int | None = None
    """None if that is too far off to say."""


def expected_run_time(predictions: Sequence[float], elapsed: float, limit: float) -> float:
    """Of a running job: the first prediction that it has not outrun, and then its limit.

    With an infinite limit, a job that has outrun them all is given as long again.
    """
    last_resort = 2 * elapsed if predictions and limit == math.inf else limit
    return max(elapsed, min(limit, next((t for t in predictions if t > elapsed), last_resort)))


@dataclass(frozen=True)
class Forecast:
    status: Status
    as_of: int
    """The moment of submission that it is for."""
    reason: str = ""
    request: Request | None = None
    """What was asked, with the site's defaults filled in and one partition chosen."""
    wait: WaitCurve | None = None
    run_time: RunTime | None = None
    model: str = ""
    snapshot_age: float = 0.0
    """Seconds since the queue was read."""
    caveat: str = ""
    """What the odds leave out, if anything."""
    run_time_range: Range | None = None
    finish_range: Range | None = None
    """In Unix seconds."""
