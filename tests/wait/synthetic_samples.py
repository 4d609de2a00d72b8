"""Samples whose true odds are known."""

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.wait.samples import Samples

NEVER = np.inf


def samples_of(seen, start, abandoned=None, features=None):
    size = len(seen)
    return Samples(
        features=np.zeros((size, 1)) if features is None else features,
        job=np.arange(size),
        waited=np.zeros(size),
        seen=np.array(seen, float),
        start=np.array(start, float),
        abandoned=np.full(size, NEVER) if abandoned is None else np.array(abandoned, float),
        weight=np.ones(size),
        lot=np.random.default_rng(0).random(size),
    )


def two_speeds(names, days, jobs, means=(200, 20_000), seed=0):
    """Exponential waits, of one mean for jobs of 1 CPU and of another for jobs of 2."""
    random = np.random.default_rng(seed)
    seen = np.sort(random.integers(0, days * 86_400, jobs))
    wide = random.integers(0, 2, jobs)
    start = seen + random.exponential(np.take(means, wide))
    return samples_of(seen, start, features=rows_for(names, 1 + wide))


def rows_for(names, cpus):
    rows = np.zeros((len(cpus), len(names)))
    rows[:, names.index("tasks_requested")] = cpus
    return rows


def true_curves(means=(200, 20_000)):
    return 1 - np.exp(-np.array(HORIZONS) / np.array(means)[:, None])
