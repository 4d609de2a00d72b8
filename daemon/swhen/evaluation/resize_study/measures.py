"""The MPI malleability study's measures of a trial, and their means. Times are the testbed's."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swhen.evaluation.resize_study.trial import Ran, Trial, TrialRecord
from swhen.jobs.units import HOUR

_RESAMPLES = 10_000


class Measures(NamedTuple):
    allocation_rate: float
    """From the end of the warm-up until the last job ends."""
    others_wait: float
    """The mean over the traditional users' jobs that were submitted after the warm-up."""
    others_max_wait: float
    makespan: float | None = None
    """From the generative user's first submission to their last end. All below are that user's."""
    met_deadline: bool | None = None
    wait: float | None = None
    node_hours: float | None = None
    """For one job, as is the wait. The others are totals."""
    resizes: int | None = None
    resize_seconds: float | None = None
    timed_out: int | None = None

    @classmethod
    def of(cls, trial: Trial, record: TrialRecord) -> Self:
        others, user = record
        span = max(0, record.end - trial.warm_up)
        rate = _node_seconds(others + user, trial.warm_up) / (trial.nodes * span) if span else 0
        pairs = zip(trial.rigid, others, strict=True)
        waits = [ran.wait for job, ran in pairs if job.submit >= trial.warm_up] or [0]
        if not user:
            return cls(rate, fmean(waits), max(waits))
        makespan, timed_out = user[-1].end - user[0].submit, sum(job.timed_out for job in user)
        return cls(
            rate,
            fmean(waits),
            max(waits),
            makespan,
            met_deadline=makespan <= trial.deadline and not timed_out,
            wait=fmean(job.wait for job in user),
            node_hours=_node_seconds(user, 0) / HOUR / len(user),
            resizes=sum(len(job.sizes) - 1 for job in user),
            resize_seconds=sum(job.resize_seconds for job in user),
            timed_out=timed_out,
        )


class Mean(NamedTuple):
    """A mean with its 95% interval, by the percentile bootstrap over samples."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        drawn = np.random.default_rng(0).choice(np.array(values, float), (_RESAMPLES, len(values)))
        return cls(fmean(values), *np.quantile(drawn.mean(axis=1), [0.025, 0.975]).tolist())


def nodes_held(jobs: Iterable[Ran], times: NDArray[np.float64]) -> NDArray[np.int64]:
    """At each of some times, which are in order."""
    changes = np.zeros(len(times) + 1, np.int64)
    for job in jobs:
        for since, until, nodes in job.allocations():
            changes[times.searchsorted(since)] += nodes
            changes[times.searchsorted(until)] -= nodes
    return changes[:-1].cumsum()


def _node_seconds(jobs: Iterable[Ran], after: float) -> float:
    held = (allocation for job in jobs for allocation in job.allocations())
    return sum(nodes * max(0, until - max(since, after)) for since, until, nodes in held)
