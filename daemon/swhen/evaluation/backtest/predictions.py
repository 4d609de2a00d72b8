"""What each forecaster said about each job of a backtest, and the CSV form of ours."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TextIO

from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job
from swhen.wait.bounds import waits_at
from swhen.wait.samples import Floats


@dataclass(frozen=True)
class Predictions:
    """A backtest's predictions, a row for each job. In each dict, the one under test is first."""

    jobs: Sequence[Job]
    curves: dict[str, Floats]
    run_times: dict[str, Floats]
    """NaN where a forecaster had no answer, which the first always has."""
    suggested_limits: Floats
    """NaN where there was none."""
    shuffled: bool = False
    notes: tuple[str, ...] = ()
    """What a reader should know about how they were made."""

    @property
    def model(self) -> str:
        return next(iter(self.curves))

    def write_csv(self, file: TextIO) -> None:
        curves = self.curves[self.model].round(6)
        run_times = next(iter(self.run_times.values()))
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["job_id", *(f"p_{h}" for h in HORIZONS), "wait_p90", "run_time"])
        rows = zip(
            self.jobs, curves, waits_at(0.9, curves).round(3), run_times.round(1), strict=True
        )
        for job, odds, bound, run_time in rows:
            writer.writerow([job.job_id, *odds.tolist(), bound, run_time])
