"""The rest of the wait of a job that is already in the queue."""

import numpy as np

from swhen.features.extractor import QueuedJob
from swhen.features.state import QueueState
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.wait.model import WaitModel


def remaining_wait(model: WaitModel, state: QueueState, entry: QueuedJob, now: int) -> WaitCurve:
    """The odds that one of `state.pending` starts within each horizon, counted from `now`."""
    curve = WaitCurve(tuple(model.predict(np.array([state.features_of(entry, now)]))[0].tolist()))
    return curve if model.learns_from_waiting else renormalised(curve, entry.waited(now))


def renormalised(curve: WaitCurve, waited: float) -> WaitCurve:
    """What a curve says of the rest of a wait, given that it has lasted `waited` so far."""
    gone = curve.probability_within(waited)
    if gone >= 1:
        return curve
    later = (curve.probability_within(waited + horizon) for horizon in HORIZONS)
    return WaitCurve(tuple((odds - gone) / (1 - gone) for odds in later))
