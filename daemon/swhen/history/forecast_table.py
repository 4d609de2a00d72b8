"""The odds that the daemon gave each job as it queued, and Slurm's first estimate for it."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from sqlite_utils import Database

from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.job import Job, JobKey

StoredForecast = tuple[JobKey, int, WaitCurve]
"""A job, when it queued, and its odds then."""


class ForecastOutcome(NamedTuple):
    """A forecast as it was given, beside the job's real start and end."""

    made: int
    curve: WaitCurve
    slurm_start: int | None
    start: int | None
    end: int | None


class ForecastTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, forecasts: Iterable[StoredForecast]) -> None:
        rows = ((*key, made, _packed(curve)) for key, made, curve in forecasts)
        with self._db.atomic():
            self._db.conn.executemany(
                "REPLACE INTO forecasts (submit, base_id, task, made, odds) VALUES (?, ?, ?, ?, ?)",
                rows,
            )

    def note_estimates(self, jobs: Iterable[Job]) -> None:
        """Only the first counts: later ones are made with hindsight that our forecast lacked."""
        rows = ((job.waiting.estimate, *job.key) for job in jobs if job.queued_at and not job.start)
        with self._db.atomic():
            self._db.conn.executemany(
                "UPDATE forecasts SET slurm_start = ?"
                " WHERE submit = ? AND base_id = ? AND task = ? AND slurm_start IS NULL",
                rows,
            )

    def outcomes(self, since: int, at_most: int) -> list[ForecastOutcome]:
        """Of the latest jobs; one that was held after its forecast is left out."""
        rows = self._db.execute(
            'SELECT made, odds, slurm_start, start, "end"'
            " FROM forecasts JOIN jobs USING (submit, base_id, task)"
            " WHERE submit >= ? AND made = eligible ORDER BY submit DESC LIMIT ?",
            [since, at_most],
        )
        return [ForecastOutcome(made, _unpacked(odds), *rest) for made, odds, *rest in rows]


def _packed(curve: WaitCurve) -> bytes:
    """Little-endian floats: the odds at the horizons, and then any quantiles."""
    values = *curve.probabilities, *curve.quantiles
    return struct.pack(f"<{len(values)}f", *values)


def _unpacked(data: bytes) -> WaitCurve:
    values = struct.unpack(f"<{len(data) // 4}f", data)
    return WaitCurve(values[: len(HORIZONS)], values[len(HORIZONS) :])
