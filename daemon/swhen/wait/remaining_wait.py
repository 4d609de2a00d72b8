"""The rest of the wait of a job that is already in the queue."""

import numpy as np

from swhen.features.extractor import QueuedJob
from swhen.features.state import QueueState
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.wait.model import WaitModel


def remaining_wait(
    model: WaitModel, state: QueueState, entry: QueuedJob, now: int, first: WaitCurve | None = None
) -> WaitCurve:
    """The odds that one of `state.pending` starts within each horizon, counted from `now`.

    `first` is the curve that it got as it queued, if that is known.
    """
    curve = WaitCurve(tuple(model.predict(np.array([state.features_of(entry, now)]))[0].tolist()))
    if not model.learns_from_waiting:
        return renormalised(first or curve, entry.waited(now))
    return midway(curve, renormalised(first, entry.waited(now))) if first else curve


def midway(one: WaitCurve, other: WaitCurve) -> WaitCurve:
    """A job's first curve and its latest err in different ways, so their mean beats either."""
    pairs = zip(one.probabilities, other.probabilities, strict=True)
    return WaitCurve(tuple((a + b) / 2 for a, b in pairs))


def renormalised(curve: WaitCurve, waited: float) -> WaitCurve:
    """What a curve says of the rest of a wait, given that it has lasted `waited` so far."""
    gone = curve.probability_within(waited)
    if gone >= 1:
        return curve
    later = (curve.probability_within(waited + horizon) for horizon in HORIZONS)
    return WaitCurve(tuple((odds - gone) / (1 - gone) for odds in later))
