"""Jobs as a model learns from them: features, and outcomes as far as they were known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swhen.jobs.job import Job

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Samples:
    """One row for each job. What has not happened has the time infinity."""

    features: Floats
    queued: Floats
    start: Floats
    abandoned: Floats
    """When it left the queue without starting."""
    now: float = np.inf
    """The moment from which they are seen: nothing at or after it is in them."""

    @classmethod
    def of(cls, jobs: Sequence[Job], features: Floats) -> Self:
        def times(values: list[int | None]) -> Floats:
            return np.array([np.inf if time is None else time for time in values], dtype=float)

        def abandoned(job: Job) -> int | None:
            if job.start is not None or not job.state.is_over:
                return None
            return job.submit if job.end is None else job.end

        return cls(
            features,
            queued=times([job.queued_at for job in jobs]),
            start=times([job.start for job in jobs]),
            abandoned=times([abandoned(job) for job in jobs]),
        )

    def __len__(self) -> int:
        return len(self.queued)

    def select(self, rows: Mask) -> "Samples":
        columns = (self.features, self.queued, self.start, self.abandoned)
        features, queued, start, abandoned = (column[rows] for column in columns)
        return Samples(features, queued, start, abandoned, self.now)

    def as_of(self, now: float) -> "Samples":
        """The jobs that had queued before `now`, with their later outcomes hidden."""
        known = self.select(self.queued < now)
        return replace(
            known,
            start=np.where(known.start < now, known.start, np.inf),
            abandoned=np.where(known.abandoned < now, known.abandoned, np.inf),
            now=now,
        )

    def outcomes(self, horizon: int) -> tuple[Mask, Mask]:
        """Which jobs count at this horizon, and which started within it.

        A job counts only once the whole horizon has passed, even if it has started: otherwise
        recent jobs would count only when they were quick. One that left the queue within the
        horizon might have started or not, so it does not count.
        """
        deadline = self.queued + horizon
        counts = np.isfinite(deadline) & (deadline <= self.now) & (self.abandoned >= deadline)
        return counts, self.start < deadline
