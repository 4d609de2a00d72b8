"""What the dispatcher is told of a job's run time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch.machines import Machine
from swhen.jobs.job import Request
from swhen.jobs.units import HOUR
from swhen.runtime.features import NAMES, UNKNOWN, FeatureRow, read
from swhen.runtime.log_scale import STEPS_PER_DOUBLING
from swhen.runtime.model import RunTimeModel
from swhen.runtime.speeds import PartitionSpeeds
from swhen.runtime.user_history import UserHistory

_WITH_NOTHING_TO_GO_ON = HOUR
_SHORT_RUNS = NAMES.index("same_request.last"), NAMES.index("same_limit.lower_quartile")


class Estimate(NamedTuple):
    seconds: float
    features: NDArray[np.int32] | None = None
    """If given, the engine's forest turns them into a multiple of `seconds` for each partition."""
    shortest: float | None = None
    """How soon it may well end, going by like jobs that failed or were brief. Else `seconds`."""

    def on(self, machine: Machine, model: RunTimeModel | None) -> float:
        """The run time there, worked out without an engine."""
        if self.features is None or model is None:
            return self.seconds / machine.speed
        code = np.array([code_of(machine, model)], np.int32)
        total: int = model.forest.sweep(self.features[None], code).item()
        return self.seconds * total / model.forest.ONE


def run_times_on(
    machines: Sequence[Machine],
    estimate: Estimate,
    model: RunTimeModel | None,
    speeds: PartitionSpeeds,
) -> list[float]:
    """The forest tells jobs apart well, but partitions too faintly to choose between them."""
    first = machines[0]
    seconds = estimate.on(first._replace(speed=1), model)
    return [seconds * speeds.stretch(first.name, each.name) for each in machines]


def code_of(machine: Machine, model: RunTimeModel) -> int:
    """The forest's last feature. A partition that is new to it counts as the first."""
    return model.partitions.index(machine.name) if machine.name in model.partitions else 0


def estimate(
    memory: UserHistory, model: RunTimeModel | None, request: Request, now: int
) -> Estimate:
    """Leaves the trees to the engine, and falls back on rules where the predictor would."""
    return estimate_from(read(memory, request, now, bool(model and model.pooled)), model, request)


def estimate_from(row: FeatureRow | None, model: RunTimeModel | None, request: Request) -> Estimate:
    if row is None:
        return Estimate(_WITH_NOTHING_TO_GO_ON)
    user_limit = request.user, request.time_limit or 0
    if row.last_two is not None and (model is None or user_limit in model.last_two_habits):
        return Estimate(row.last_two)
    if model is None:
        return Estimate(request.time_limit or row.reference)
    return Estimate(row.reference, np.array(row.features, np.int32), _shortest(row))


def _shortest(row: FeatureRow) -> float:
    levels = (row.features[index] for index in _SHORT_RUNS)
    lowest = min(0 if level == UNKNOWN else level for level in levels)
    return row.reference * 2 ** (lowest / STEPS_PER_DOUBLING)
