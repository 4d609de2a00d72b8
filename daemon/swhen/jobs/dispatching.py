"""What the daemon tells of its dispatching, and the mark that it leaves on a job."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from swhen.jobs.job import Job

_MARK = re.compile(r"swhen:chose=(\S+) swhen:of=(\S+)")
"""The plugin adds this to the AdminComment of a job whose partitions it narrows."""


class Narrowing(NamedTuple):
    chosen: str
    listed: list[str]
    """What the job was submitted with."""


def narrowing_of(job: Job) -> Narrowing | None:
    marks = job.waiting.admin_comment and _MARK.findall(job.waiting.admin_comment)
    return (
        Narrowing(marks[-1][0], [name for name in marks[-1][1].split(",") if name])
        if marks
        else None
    )


@dataclass(frozen=True)
class ListedJob:
    job_id: int
    """Zero for one that no poll has shown yet."""
    weight: int
    processing_time: float
    """In seconds of the whole partition, like `work`."""
    work: float


@dataclass(frozen=True)
class Schedule:
    partition: str
    jobs: tuple[ListedJob, ...] = ()


@dataclass(frozen=True)
class JobDecision:
    job_id: int
    user: str
    partition: str
    """Where the policy puts it."""
    site_factor: int
    is_applied: bool
    """Whether Slurm has been seen to have that site factor."""
    reason: str


@dataclass(frozen=True)
class ReplayedWaits:
    mean_wait: float = 0
    max_wait: int = 0
    mean_bounded_slowdown: float = 0


@dataclass(frozen=True)
class DispatchReview:
    """The last days' jobs, replayed on today's cluster without dispatch and with it."""

    made: int
    failure: str = ""
    """Why there are no figures."""
    since: int = 0
    jobs: int = 0
    real_mean_wait: float = 0
    is_like_reality: bool = False
    """Whether the replay without dispatch is close to what really happened."""
    slurm_alone: ReplayedWaits | None = None
    active: ReplayedWaits | None = None
    winners: int = 0
    losers: int = 0


@dataclass(frozen=True)
class DispatchReport:
    mode: str
    schedules: tuple[Schedule, ...] = ()
    decisions: tuple[JobDecision, ...] = ()
    """For pending jobs, in the order in which they should start."""
    omitted: int = 0
    snapshot_age: float = 0.0
    review: DispatchReview | None = None
    """In shadow mode, once it has been made."""
