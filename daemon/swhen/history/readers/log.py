"""What every reader of job logs has in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo
from typing import NamedTuple

from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.site import Site

MAX_NUMBER = 2**40
"""No id or size comes near this, and sums of such numbers stay within 64 bits."""
NO_VALUE = frozenset({2**31 - 1, 2**32 - 2, 2**32 - 1, 2**64 - 2, 2**64 - 1})
"""Slurm's codes for a number that is not set or is unlimited."""

_MAX_CAUSE_LENGTH = 600


class Hints(NamedTuple):
    """What a user can tell of a log, where the log itself does not."""

    zone: tzinfo | None = None
    """Of local times; by default this machine's."""
    columns: tuple[str, ...] = ()
    """Each column's name in order, or `THEIRS=OURS` for those to be renamed."""
    day_first: bool | None = None
    skip_bad_rows: bool = False


class LogError(SwhenError):
    """A log that cannot be read, with the place and the cause."""

    def __init__(self, source: str, place: int | None, cause: str, unit: str = "line") -> None:
        where = f"{source}, {unit} {place}" if place else source
        super().__init__(f"{where}: {_shortened(cause)}")


class Log(ABC):
    """A log, read once. `guessed` is complete with the first job, and the rest with the last."""

    format: str
    unit = "line"

    def __init__(self, source: str, hints: Hints) -> None:
        self.source = source
        self.hints = hints
        self.site = Site()
        self.guessed: frozenset[str] = frozenset()
        """The fields that this log only has stand-ins for, which must not replace known values."""
        self.left_out: Counter[str] = Counter()
        """How many rows are not jobs, by what they are instead."""
        self.resizes = 0
        """How many of the jobs are pieces of a resized one, to be joined when they are read."""
        self.notes: list[str] = []
        """What was assumed, and what the log lacks."""

    @abstractmethod
    def __iter__(self) -> Iterator[Job]:
        """The jobs in the log's own order. Raises LogError at the first bad row."""

    def _error(self, place: int | None, cause: str) -> LogError:
        return LogError(self.source, place, cause, self.unit)

    def _reject(self, place: int, error: ValueError) -> None:
        """Stop at a bad row, or leave it out if the user said so."""
        if not self.hints.skip_bad_rows:
            way_on = "`--skip-bad-rows` leaves such rows out"
            raise self._error(place, f"{error} ({way_on})") from error
        self.left_out["bad rows"] += 1
        if self.left_out["bad rows"] <= 3:
            self.notes.append(f"{self.unit} {place} is bad: {_shortened(str(error))}")


def _shortened(cause: str) -> str:
    """A cause quotes the value at fault, which can be as long as a line."""
    half = _MAX_CAUSE_LENGTH // 2
    return cause if len(cause) <= _MAX_CAUSE_LENGTH else f"{cause[:half]}...{cause[-half:]}"
