"""Jobs as a model learns from them: features, and outcomes as far as they were known."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from swhen.jobs.curve import HORIZONS

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Samples:
    """One row for each look at a job in the queue, in order of time. A wait counts from that look.

    What has not happened has the time infinity.
    """

    features: Floats
    job: Indexes
    """The job's position in the history."""
    waited: Floats
    """Zero for the look that is taken as a job joins the queue."""
    seen: Floats
    start: Floats
    abandoned: Floats
    """When it left the queue without starting."""
    weight: Floats
    lot: Floats
    """Between 0 and 1: see `sampling.draw`."""
    now: float = np.inf
    """The moment from which they are seen: nothing at or after it is in them."""

    def __len__(self) -> int:
        return len(self.seen)

    def select(self, rows: Mask | slice) -> Self:
        columns: dict[str, Any] = {
            name: column[rows] for name, column in vars(self).items() if name != "now"
        }
        return replace(self, **columns)

    def latest(self, since: float, at_most: int) -> Self:
        """The looks taken from `since` on, thinned evenly if they are too many."""
        first = int(self.seen.searchsorted(since))
        return self.select(slice(first, None, 1 + (len(self) - first) // at_most))

    def as_of(self, now: float) -> Self:
        """The looks taken before `now`, with later outcomes hidden."""
        known = self.select(slice(self.seen.searchsorted(now)))
        return replace(
            known,
            start=np.where(known.start < now, known.start, np.inf),
            abandoned=np.where(known.abandoned < now, known.abandoned, np.inf),
            now=now,
        )

    def outcomes(self, horizon: int) -> tuple[Mask, Mask]:
        """Which rows count at this horizon, and which started within it.

        A job counts only once the whole horizon has passed, even if it has started: otherwise
        recent jobs would count only when they were quick. One that left the queue within the
        horizon might have started or not, so it does not count.
        """
        deadline = self.seen + horizon
        return deadline <= np.minimum(self.abandoned, self.now), self.start < deadline

    def brier_score(self, curves: Floats) -> float:
        """The weighted mean squared error, over the horizons that have passed for each sample."""
        counts, in_time = np.stack([self.outcomes(horizon) for horizon in HORIZONS], axis=-1)
        return float(np.average((curves - in_time) ** 2, weights=counts * self.weight[:, None]))
