"""Many jobs at once, in columns: what was known as each queued, and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from swhen.jobs.events import Change, timeline
from swhen.jobs.job import Job, State
from swhen.runtime.features import NAMES, read
from swhen.runtime.user_history import INTERRUPTED, UserHistory

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class RunTimeSamples:
    """One row for each job. A time that is not known is NaN."""

    features: NDArray[np.int16]
    reference: Floats
    """NaN where there was nothing to go on."""
    last_two: Floats
    limit: Floats
    """Infinity for none."""
    user: NDArray[np.object_]
    partition: NDArray[np.object_]
    end: Floats
    run_time: Floats
    timed_out: Mask
    interrupted: Mask

    @classmethod
    def of(cls, jobs: Sequence[Job]) -> Self:
        """Replay jobs, given in order of submission, through the memory that the daemon keeps."""
        features = np.zeros((len(jobs), len(NAMES)), np.int16)
        reference, last_two = np.full((2, len(jobs)), np.nan)
        history = UserHistory()
        for event in timeline(jobs):
            time, change, row, job = event
            if change <= Change.QUEUED and (feature_row := read(history, job.request, time)):
                features[row], reference[row], last_two[row] = feature_row
            history.apply(event)
        limit = np.array([job.request.time_limit or np.inf for job in jobs], float)
        run_time = np.array([job.run_time for job in jobs], float)
        timed_out = np.array([job.state is State.TIMEOUT for job in jobs], bool)
        return cls(
            features,
            reference,
            last_two,
            limit,
            user=np.array([job.request.user for job in jobs], object),
            partition=np.array([job.request.partition for job in jobs], object),
            end=np.array([job.end for job in jobs], float),
            run_time=run_time,
            timed_out=timed_out | (run_time >= limit),
            interrupted=np.array([job.state in INTERRUPTED for job in jobs], bool),
        )

    def __len__(self) -> int:
        return len(self.end)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def by_end(self) -> Self:
        """The jobs that can be learnt from, in the order that they ended.

        A window of the jobs that ended in it holds long and short ones in their true proportions.
        A window of the latest to be submitted would hold only those short enough to have ended.
        """
        rows = np.flatnonzero((self.run_time >= 0) & (self.reference > 0))
        return self[rows[np.argsort(self.end[rows], kind="stable")]]

    def ended(self, since: float = -np.inf, before: float = np.inf) -> Self:
        """Of samples in order of end, those that ended in a span of time."""
        return self[slice(*self.end.searchsorted([since, before]))]

    def thinned(self, most: int) -> Self:
        """At most `most` rows, evenly spread."""
        return self if len(self) <= most else self[np.arange(most) * len(self) // most]

    def whole_runs(self) -> Self:
        """Without the jobs that the cluster interrupted."""
        return self[~self.interrupted] if self.interrupted.any() else self
