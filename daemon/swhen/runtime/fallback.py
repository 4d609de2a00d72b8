"""Finding the users whom the last-two rule has lately served better than the trees."""

import numpy as np

from swhen.runtime.estimates import from_trees
from swhen.runtime.model import RunTimeModel
from swhen.runtime.samples import Samples

_FEWEST_JOBS = 30
_CLEARLY = 0.7
"""The rule's error must be under this share of the trees': a narrow lead seldom lasts."""


def last_two_users(model: RunTimeModel, lately: Samples) -> tuple[str, ...]:
    lately = lately[~np.isnan(lately.last_two) & ~lately.interrupted]
    users, whose, jobs = np.unique(lately.user, return_inverse=True, return_counts=True)
    of_rule, of_trees = (
        np.bincount(whose, np.abs(predicted - lately.run_time))
        for predicted in (lately.last_two, from_trees(model, lately))
    )
    return tuple(users[(jobs >= _FEWEST_JOBS) & (of_rule < _CLEARLY * of_trees)])
