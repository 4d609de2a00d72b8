"""What the trees see of a job in one interval of its wait.

Trees compare an input with a constant, never with another input. So the durations that matter most
are also given as fractions of the horizon, and one split then serves every interval.
"""

import numpy as np
from numpy.typing import NDArray

from swhen.features.backfill_estimate import ROLL_OUTS, BackfillEstimate
from swhen.features.backlog import Backlog
from swhen.features.clock import Clock
from swhen.features.extractor import FeatureExtractor
from swhen.features.fair_share import FairShare
from swhen.features.headroom import Headroom
from swhen.features.load import LoadFeatures
from swhen.features.priority import Priority
from swhen.features.recent_waits import RecentWaits
from swhen.features.request import RequestFeatures
from swhen.features.reservations import Reservations
from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import HOUR
from swhen.wait.samples import Floats, Indexes

EXTRACTORS: tuple[type[FeatureExtractor], ...] = (
    *(LoadFeatures, RequestFeatures, Clock, RecentWaits, Backlog, Headroom, BackfillEstimate),
    *(FairShare, Priority, Reservations),
)
FEATURES = tuple(name for extractor in EXTRACTORS for name in extractor.names)

_PLAIN = tuple(name for name in FEATURES if name not in ("site", "when_submitted", *ROLL_OUTS))
TIMES_FROM_NOW = (
    *("limits_fit", "limits_fit_fresh", "limits_fit_queue", "limits_drain"),
    *("guesses_fit", "guesses_fit_fresh", "guesses_fit_queue", "guesses_drain"),
    *("own_turn", "clash_ends_in", *ROLL_OUTS),
)
WHOLE_WAITS = (
    *("size_few_waits", "shape_few_waits", "user_few_waits", "twin_few_waits", "twin_last_wait"),
    *("smaller_oldest_age", "smaller_median_age", "user_oldest_age", "twin_oldest_age"),
)
INPUTS = (
    *_PLAIN,
    *(f"{name}/horizon" for name in (*TIMES_FROM_NOW, *WHOLE_WAITS)),
    *("lacks_processors", "hour_at_horizon", "horizon"),
)

_SOURCES = *_PLAIN, *TIMES_FROM_NOW, *WHOLE_WAITS, "cpus_left", "hour_of_day", "gpus_left"
"""For each input, the feature that it is made from in place."""
_SOURCES_AT = np.array([FEATURES.index(name) for name in _SOURCES])
_TIMES = slice(len(_PLAIN), len(_PLAIN) + len(TIMES_FROM_NOW))
_WAITS = slice(_TIMES.stop, -3)
_WAITED_AT = INPUTS.index("waited")
_HORIZONS = np.array(HORIZONS, np.float32)


def inputs_of(features: Floats, rows: Indexes, intervals: Indexes) -> NDArray[np.float32]:
    """A row of `INPUTS` for each pair of a row of `features` and an interval."""
    inputs = features.take(rows, axis=0).take(_SOURCES_AT, axis=1).astype(np.float32)
    horizon, column = _HORIZONS.take(intervals), inputs.T
    column[_TIMES] /= horizon
    column[_WAITS] /= column[_WAITED_AT] + horizon
    column[-3] = np.minimum(column[-3], column[-1]) < 0
    column[-2] = (column[-2] + horizon / HOUR) % 24
    column[-1] = horizon
    return inputs
