"""Calls to an engine as values, so that they can be batched, and put to two engines alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch.engine import Assignment, Engine, Release, Slot
from swhen.forest import FixedForest


class Load(NamedTuple):
    forest: FixedForest
    codes: Sequence[int]


class Dispatch(NamedTuple):
    job: int
    weight: int
    features: NDArray[np.int32]
    scales: Sequence[int]
    mask: int


class Submit(NamedTuple):
    job: int
    weight: int
    times: Sequence[int]
    mask: int


class Advance(NamedTuple):
    ticks: int


class Cancel(NamedTuple):
    job: int


class Schedules(NamedTuple):
    pass


Call = Load | Dispatch | Submit | Advance | Cancel | Schedules
"""Each is named for its method, and holds that method's arguments."""
Answer = Assignment | list[Release] | bool | list[list[Slot]] | None


def method_of(call: Call) -> str:
    return type(call).__name__.lower()


def ask(engine: Engine, call: Call) -> Answer:
    answer: Answer = getattr(engine, method_of(call))(*call)
    return answer
