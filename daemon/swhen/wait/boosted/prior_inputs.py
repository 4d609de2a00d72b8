"""What the pre-trained trees see: only what means the same at every site.

So there are no names and no clock, and CPUs are shares of the fortnight's peak in use.
"""

import numpy as np
from numpy.typing import NDArray

from swhen.features.backlog import Backlog
from swhen.features.recent_waits import RecentWaits
from swhen.jobs.curve import HORIZONS
from swhen.wait.boosted.inputs import FEATURES, TIMES_FROM_NOW, WHOLE_WAITS
from swhen.wait.samples import Floats, Indexes

_PLAIN = (
    *("waited", "time_requested", "user_jobs_running", "user_jobs_queued", "user_share"),
    *("user_jobs_room_day", "user_jobs_room_weeks", "own_run_time", "own_turn"),
    *("scarce_left", "scarce_left_after_queue", "scarce_need", "scarce_fits"),
    *("limits_fit", "guesses_fit", "limits_window", "guesses_window"),
    *(name for name in RecentWaits.names if name.endswith(("few_waits", "since_start"))),
    *(name for name in Backlog.names if name.endswith(("ahead", "youngest_age", "oldest_age"))),
)
_IN_CPUS = (
    *("tasks_requested", "cpu_time_requested", "sys_tasks_queued", "sys_cpu_time_queued"),
    *("user_tasks_running", "user_tasks_queued", "user_cpu_time_queued"),
    *(f"{scope}_cpus_room_{span}" for scope in ("sys", "class") for span in ("hour", "day")),
    *("sys_cpus_room_weeks", "user_cpus_room_day", "user_cpus_room_weeks"),
)
_FROM_NOW = (
    *(name for name in TIMES_FROM_NOW if name != "clash_ends_in"),
    *("limits_drain_narrower", "guesses_drain_narrower", "own_run_time", "time_requested"),
    *("all_start_gap", "shape_start_gap", "twin_start_gap", "user_since_start"),
)
_WAITS = (
    *WHOLE_WAITS,
    *("all_many_waits", "class_few_waits", "length_few_waits", "size_many_waits"),
    *("shape_last_wait", "shape_many_waits", "user_last_wait", "user_many_waits"),
    *("class_median_age", "narrower_median_age", "larger_oldest_age"),
)
_QUEUES = {"class": "class", "smaller": "shape", "user": "user", "twin": "twin"}
"""For a group of the jobs ahead, the group whose pace of starts tells how fast it clears."""
PRIOR_INPUTS = (
    *_PLAIN,
    *(f"{name}/peak" for name in _IN_CPUS),
    *(f"{name}/horizon" for name in _FROM_NOW),
    *(f"{name}_clears/horizon" for name in _QUEUES),
    *(f"{name}/horizon" for name in _WAITS),
    "horizon",
)


def _at(*names: str) -> Indexes:
    return np.array([FEATURES.index(name) for name in names])


_GAPS = tuple(f"{group}_start_gap" for group in _QUEUES.values())
_SOURCES = _at(*_PLAIN, *_IN_CPUS, *_FROM_NOW, *_GAPS, *_WAITS, "waited")
_AHEAD = _at(*(f"{group}_ahead" for group in _QUEUES))
_PARTS_OF_THE_PEAK = _at("sys_cpus_room_weeks", "sys_tasks_running", "tasks_requested")
_CPUS = slice(len(_PLAIN), len(_PLAIN) + len(_IN_CPUS))
_TIMES = slice(_CPUS.stop, -1 - len(_WAITS))
_CLEARS = slice(_TIMES.stop - len(_QUEUES), _TIMES.stop)
_HORIZONS = np.array(HORIZONS, np.float32)


def prior_inputs_of(features: Floats, rows: Indexes, intervals: Indexes) -> NDArray[np.float32]:
    """A row of `PRIOR_INPUTS` for each pair of a row of `features` and an interval."""
    own = features.take(rows, axis=0)
    inputs = own.take(_SOURCES, axis=1).astype(np.float32)
    horizon, column = _HORIZONS.take(intervals), inputs.T
    column[_CPUS] /= np.maximum(own[:, _PARTS_OF_THE_PEAK].sum(axis=1), column[_CPUS.start].clip(1))
    column[_CLEARS] *= 1 + own[:, _AHEAD].T
    column[_TIMES] /= horizon
    column[_TIMES.stop : -1] /= column[-1] + horizon
    column[-1] = horizon
    return inputs
