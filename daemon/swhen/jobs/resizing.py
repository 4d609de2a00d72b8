"""What passes between a malleable job and the daemon. resize.proto explains each field."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

OPT_IN = "swhen:malleable"
"""In a job's `--comment`, alone or as `swhen:malleable=2-64`."""
EXPANDER_NAME = "swhen-expander"
"""The daemon cancels an expander of this name that outlives its grant."""
NO_LIMITS = "UNLIMITED", "365-00:00:00"
"""As squeue shows a running job that has none: backfill turns the first into the second."""
COMPANION_NAME = "swhen-companion"
"""Of a job that holds further nodes for a malleable one."""
COMPANION_MARK = "swhen:companion"
"""As `swhen:companion=JOB`: in a companion's `--comment`, and once granted in its AdminComment."""
COMPANION_SPARE_SECONDS = 180
"""By how much a companion's time limit may exceed what its main job has left."""

_RANGE_MARK = re.compile(r"swhen:malleable=(\d+)-(\d+)")
_EXPANDER_MARK = re.compile(r"swhen:expands=(\d+)")
_COMPANION_MARK = re.compile(rf"(?:^| ){COMPANION_MARK}=([0-9]{{1,10}})(?![^ ])")
GRANTED_MARK = "swhen:granted"
"""The plugin adds these to a job's AdminComment, which its owner cannot edit."""


def registered_range(admin_comment: str) -> tuple[int, int] | None:
    """The fewest and the most nodes of a malleable job; None for any other."""
    marks = _RANGE_MARK.findall(admin_comment)
    return (int(marks[-1][0]), int(marks[-1][1])) if marks else None


def expanded_job(admin_comment: str) -> int | None:
    """The job that an expander was submitted for; None if it is no expander."""
    marks = _EXPANDER_MARK.findall(admin_comment)
    return int(marks[-1]) if marks else None


def companion_comment(job_id: int) -> str:
    return f"{COMPANION_MARK}={job_id}"


def main_job(admin_comment: str) -> int | None:
    """The job that a companion was granted to; None if it is no companion."""
    marks = _COMPANION_MARK.findall(admin_comment)
    return int(marks[-1]) if marks else None


class Action(Enum):
    UNSPECIFIED = auto()
    STAY = auto()
    EXPAND = auto()
    SHRINK = auto()


class SyncPoint(NamedTuple):
    """A malleable job's report, with measures since its last resize, or else its start."""

    job_id: int
    nodes: int
    efficiency: float
    iterations: int
    seconds: float
    iterations_left: int | None = None
    min_nodes: int | None = None
    max_nodes: int | None = None
    sizes: tuple[int, ...] = ()
    takes_companions: bool = False
    companions: tuple[int, ...] = ()


class Verdict(NamedTuple):
    """The daemon's answer to a malleable job: stay, expand or shrink."""

    action: Action
    nodes: int
    """The size to have afterwards."""
    reason: str
    quiet_seconds: float = 0.0
    valid_seconds: float = 0.0
    cannot_grow: str = ""
    by_companion: bool = False
    hosts: tuple[str, ...] = ()


class ResizeOutcome(NamedTuple):
    job_id: int
    nodes: int
    seconds: float
    failure: str = ""


class Size(NamedTuple):
    since: int
    nodes: int
    efficiency: float | None = None
    seconds: float | None = None
    reason: str = ""
    until: int | None = None


def node_seconds(sizes: Sequence[Size]) -> int:
    """Without the last size, if it is not known when the job ended."""
    return sum(size.nodes * (size.until - size.since) for size in sizes if size.until)
