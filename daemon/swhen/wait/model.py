"""What every wait model can do."""

from typing import ClassVar, Protocol, Self

import numpy as np

from swhen.features.extractor import FeatureExtractor
from swhen.jobs.curve import HORIZONS
from swhen.jobs.errors import SwhenError
from swhen.wait.samples import Floats, Samples

MIN_JOBS = 50


class TooLittleHistoryError(SwhenError):
    pass


class WaitModel(Protocol):
    name: ClassVar[str]
    extractors: ClassVar[tuple[type[FeatureExtractor], ...]]
    """Where its features come from, in order."""
    max_jobs: ClassVar[int]
    """Of a longer history, it is shown a sample."""
    learns_from_waiting: ClassVar[bool]
    """Whether it can be asked about a job that has already waited, for the rest of its wait."""

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        """Raises TooLittleHistoryError rather than learn from next to nothing."""

    def predict(self, features: Floats) -> Floats:
        """For each row, the odds of starting within each horizon. They never fall."""

    def to_bytes(self) -> bytes: ...

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError for data that is damaged, or was made for other features."""


def require_history(samples: Samples) -> None:
    known = int(np.count_nonzero(samples.outcomes(HORIZONS[0])[0] & (samples.waited == 0)))
    if known < MIN_JOBS:
        raise TooLittleHistoryError(
            f"too little history: a model needs {MIN_JOBS} jobs with a known wait, not {known}"
        )
