"""Which jobs to learn from, when a history has more than are needed.

A thousand jobs sent in one go teach little more than a few do, and old jobs less than new ones.
Nothing here depends on a job's outcome or on later jobs, so a draw can be repeated.
"""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from swhen.jobs.job import Job
from swhen.jobs.units import DAY, HOUR
from swhen.wait.samples import Floats, Indexes

_FULL_WEIGHT_JOBS = 4
_HALF_WEIGHT_AGE = 30 * DAY


def burst_weight(jobs: Sequence[Job]) -> Floats:
    """A weight for each job, which falls as its user submits more within the hour."""
    submissions: defaultdict[str, deque[int]] = defaultdict(deque)
    weights = np.empty(len(jobs))
    for position, job in enumerate(jobs):
        burst = submissions[job.request.user]
        burst.append(job.submit)
        while burst[0] < job.submit - HOUR:
            burst.popleft()
        weights[position] = min(1, math.sqrt(_FULL_WEIGHT_JOBS / len(burst)))
    return weights


def recency(ages: Floats) -> Floats:
    return np.reciprocal(1 + ages / _HALF_WEIGHT_AGE)


def stable_random(job: Job, purpose: str) -> float:
    """A number between 0 and 1 that is as good as random, and always the same for one job."""
    digest = blake2b(repr((*job.key, purpose)).encode(), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48


def draw(weights: Floats, lots: Floats, at_most: int) -> tuple[Indexes, Floats]:
    """Priority sampling: the rows drawn, and weights that let them stand for all the rest."""
    priorities = weights / lots
    bar = np.partition(priorities, -at_most - 1)[-at_most - 1] if len(lots) > at_most else 0
    rows = np.flatnonzero(priorities > bar)
    return rows, np.maximum(weights[rows], bar)
