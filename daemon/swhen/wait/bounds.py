"""Waits at given odds, for many curves at once."""

import numpy as np

from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.wait.samples import Floats

BEYOND_THE_CURVE = 2 * HORIZONS[-1]
"""Stands for the wait at odds that a curve never reaches."""


def waits_at(certainty: float, curves: Floats, beyond: float = BEYOND_THE_CURVE) -> Floats:
    """The wait at which each curve reaches these odds."""
    waits = (WaitCurve(tuple(odds)).wait_at(certainty) for odds in curves.tolist())
    return np.array([wait or beyond for wait in waits], float)
