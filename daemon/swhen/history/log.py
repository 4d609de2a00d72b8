"""What every reader of job logs has in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

from swhen.jobs.job import Job
from swhen.jobs.site import Site

MAX_NUMBER = 2**40
"""No time, id or size comes near this, and sums of such numbers stay within 64 bits."""


class Log(ABC):
    """A log, read once. `site` and `left_out` are complete when its jobs have been read."""

    format: str

    def __init__(self, source: str) -> None:
        self.source = source
        self.site = Site()
        self.left_out: Counter[str] = Counter()
        """How many rows are not jobs, by what they are instead."""
        self.resizes = 0
        """How many of the jobs are pieces of a resized one, to be joined when they are read."""

    @abstractmethod
    def __iter__(self) -> Iterator[Job]:
        """The jobs in the log's own order. Raises LogError at the first bad line."""
