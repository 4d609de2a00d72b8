"""What every scheduling engine offers. `reference.py` defines the answers, to the bit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from swhen.forest import FixedForest

ONE = 1 << 16
"""Alpha, scales, priorities and costs have 16 fraction bits."""
MAX_MACHINES = MAX_DEPTH = 256
MAX_WEIGHT = 2**8 - 1
MAX_TIME = 2**16 - 1
MAX_JOB = MAX_SCALE = MAX_TICKS = 2**32 - 1


class Assignment(NamedTuple):
    machine: int | None
    """None if no machine in the mask has room. The job is then not listed."""
    cost: int
    """On that machine, or 0."""
    times: tuple[int, ...]
    """The job's expected processing time on every machine, in ticks."""


class Release(NamedTuple):
    """A job's leaving the head of a virtual schedule."""

    tick: int
    """Which tick of the advance it came on, from 1."""
    machine: int
    job: int


class Slot(NamedTuple):
    """One job in a machine's virtual schedule."""

    job: int
    weight: int
    time: int
    work: int
    """The ticks that it has spent at the head of the list."""


class Engine(Protocol):
    """One virtual schedule for each machine, fed one job at a time.

    A mask has bit m set if the job may use machine m. A number out of range raises ValueError, as
    does the id of a job that is still listed, and a call that raises changes nothing.
    """

    def load(self, forest: FixedForest, codes: Sequence[int]) -> None:
        """Predict with `forest` from the next job on. Its last feature is the machine's code."""

    def dispatch(
        self, job: int, weight: int, features: NDArray[np.int32], scales: Sequence[int], mask: int
    ) -> Assignment:
        """Predict a job's times from one row of features and a scale per machine, and submit it."""

    def submit(self, job: int, weight: int, times: Sequence[int], mask: int) -> Assignment:
        """List a job on the cheapest machine that it may use and that has room."""

    def advance(self, ticks: int) -> list[Release]:
        """Let time pass. Releases come in order of tick, and then of machine."""

    def cancel(self, job: int) -> bool:
        """Take a job off its list. False if it was on none."""

    def schedules(self) -> list[list[Slot]]:
        """Each machine's list, head first."""


EngineType = Callable[[int, int, int], Engine]
"""Makes an empty engine from the number of machines, the depth of a list, and alpha."""


def priority(weight: int, time: int) -> int:
    """T, by which a list is sorted."""
    return weight * ONE // time


def check_range(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")


def check_count(name: str, values: Sequence[int], machines: int) -> None:
    if len(values) != machines:
        raise ValueError(f"{name} must number {machines}, one for each machine, not {len(values)}")


def check_shape(machines: int, depth: int, alpha: int) -> None:
    check_range("machines", machines, 1, MAX_MACHINES)
    check_range("depth", depth, 1, MAX_DEPTH)
    check_range("alpha", alpha, 0, ONE)


def check_job(job: int, weight: int, mask: int, machines: int) -> None:
    check_range("a job's id", job, 0, MAX_JOB)
    check_range("a weight", weight, 1, MAX_WEIGHT)
    if mask >> machines:
        raise ValueError(f"a mask must have at most {machines} bits, not be {mask}")
