"""Finding where the last-two rule has lately done better than the trees."""

from collections import defaultdict

import numpy as np

from swhen.jobs.units import MINUTE
from swhen.runtime.estimates import from_trees, user_limits
from swhen.runtime.model import RunTimeModel, UserLimit
from swhen.runtime.samples import RunTimeSamples

_FEWEST_JOBS = 30
_CLEARLY = 0.5
"""The rule's error must be under this share of the trees': a narrow lead seldom lasts."""
_SLACK = MINUTE
"""Nor is a gain of seconds worth it, when one long run can put the rule out by hours."""


def last_two_habits(model: RunTimeModel, lately: RunTimeSamples) -> tuple[UserLimit, ...]:
    """By limit as well as by user: the rule is at its worst when a user turns to other work."""
    lately = lately[~np.isnan(lately.last_two) & ~lately.interrupted]
    of_rule = np.abs(lately.last_two - lately.run_time)
    of_trees = np.abs(from_trees(model, lately) - lately.run_time)
    rows_of: defaultdict[UserLimit, list[int]] = defaultdict(list)
    for row, key in enumerate(user_limits(lately)):
        rows_of[key].append(row)
    return tuple(
        key
        for key, rows in rows_of.items()
        if len(rows) >= _FEWEST_JOBS
        and of_rule[rows].mean() + _SLACK < _CLEARLY * of_trees[rows].mean()
    )
