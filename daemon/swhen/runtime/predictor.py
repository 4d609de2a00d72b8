"""Run times for requests, as the daemon serves them."""

import math

import numpy as np

from swhen.forest import FixedForest
from swhen.jobs.events import Event
from swhen.jobs.forecast import RunTime
from swhen.jobs.job import Request
from swhen.jobs.units import MINUTE
from swhen.runtime.estimates import HEADROOM, safe_limits
from swhen.runtime.features import FeatureRow, read
from swhen.runtime.model import RunTimeModel
from swhen.runtime.user_history import UserHistory

_UNTRAINED_HEADROOM = 10
"""For a job with no limit while there is no model, and so no measure of how run times spread."""


class RunTimePredictor:
    """Predicts a request's run time. Feed it every event, starting with the last 35 days'.

    To serve a new model, assign it to `model`: what has been learnt from events stays.
    """

    def __init__(self, model: RunTimeModel | None) -> None:
        self.model = model
        self.history = UserHistory()

    def apply(self, event: Event) -> None:
        self.history.apply(event)

    def predict(self, request: Request, now: int) -> RunTime | None:
        """For a request with one partition. None if there is nothing to go on."""
        model, limit = self.model, request.time_limit
        if (inputs := read(self.history, request, now, bool(model and model.pooled))) is None:
            return None
        if model is None:
            return _by_rule(inputs, limit)

        known = request.partition in model.partitions
        place = model.partitions.index(request.partition) if known else 0
        row = np.array([[*inputs.features, place]], np.int32)
        if inputs.last_two is not None and (request.user, limit or 0) in model.last_two_habits:
            median = inputs.last_two
        else:
            median = round(model.forest.predict(row).item() / FixedForest.ONE * inputs.reference)
        median = _within(median, limit)
        doublings = model.bound_forest.predict(row).item() / FixedForest.ONE + model.margin
        seconds = max(2**doublings * inputs.reference, HEADROOM * median)
        bound = safe_limits(seconds, row[0], inputs.reference, limit or math.inf)
        return RunTime(median, int(bound))


def _by_rule(inputs: FeatureRow, limit: int | None) -> RunTime | None:
    if inputs.last_two is None:
        return None
    median = _within(inputs.last_two, limit)
    return RunTime(median, limit or _whole_minutes(_UNTRAINED_HEADROOM * median))


def _within(seconds: int, limit: int | None) -> int:
    return max(1, min(seconds, limit or seconds))


def _whole_minutes(seconds: float) -> int:
    return math.ceil(seconds / MINUTE) * MINUTE
