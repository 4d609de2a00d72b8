"""What the dispatcher is told of a job's run time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swhen.jobs.job import Request
from swhen.jobs.units import HOUR
from swhen.runtime.features import read
from swhen.runtime.memory import Memory
from swhen.runtime.model import RunTimeModel

_WITH_NOTHING_TO_GO_ON = HOUR


class Estimate(NamedTuple):
    seconds: float
    features: NDArray[np.int32] | None = None
    """If given, the engine's forest turns them into a multiple of `seconds` for each partition."""


def estimate(memory: Memory, model: RunTimeModel | None, request: Request, now: int) -> Estimate:
    """Leaves the trees to the engine, and falls back on rules where the predictor would."""
    if (reading := read(memory, request, now)) is None:
        return Estimate(_WITH_NOTHING_TO_GO_ON)
    habit = request.user, request.time_limit or 0
    if reading.last_two is not None and (model is None or habit in model.last_two_habits):
        return Estimate(reading.last_two)
    if model is None:
        return Estimate(reading.reference)
    return Estimate(reading.reference, np.array(reading.features, np.int32))
