"""A backtest's predictions: their scores, and their CSV form."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TextIO

import numpy as np

from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.job import Job
from swhen.wait.samples import Floats

BEYOND_THE_CURVE = 2 * HORIZONS[-1]
"""Stands for the 90% bound of a curve that never gets so high."""


@dataclass(frozen=True)
class Backtest:
    """One row for each job."""

    jobs: Sequence[Job]
    curves: Floats
    run_times: Sequence[float]

    def write_csv(self, file: TextIO) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["job_id", *(f"p_{h}" for h in HORIZONS), "wait_p90", "run_time"])
        for job, odds, run_time in zip(self.jobs, self.curves, self.run_times, strict=True):
            curve = WaitCurve(tuple(odds.round(6).tolist()))
            bound = curve.wait_at(0.9) or BEYOND_THE_CURVE
            writer.writerow([job.job_id, *curve.probabilities, round(bound, 3), round(run_time, 1)])

    def scores(self) -> list[dict[str, float]]:
        """For each horizon, over the jobs that started."""
        waits = np.array([job.wait for job in self.jobs], dtype=float)
        started = ~np.isnan(waits)
        truth = waits[started, None] < HORIZONS
        odds = self.curves[started]
        columns = {
            "started_within": truth.mean(axis=0),
            "brier": ((odds - truth) ** 2).mean(axis=0),
            "error_rate": ((odds > 0.5) != truth).mean(axis=0),
        }
        return [
            {"seconds": horizon} | {name: float(values[i]) for name, values in columns.items()}
            for i, horizon in enumerate(HORIZONS)
        ]
