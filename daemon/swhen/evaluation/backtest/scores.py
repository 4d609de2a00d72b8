"""The measures of a forecast. One taken over no jobs is None."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from swhen.evaluation.backtest.results import BacktestResults
from swhen.jobs.units import MINUTE
from swhen.wait.samples import Floats, Mask

_BINS = 10


@dataclass(frozen=True)
class OddsScores:
    brier: float | None
    error_rate: float | None
    """How often the likelier of "in time" and "late" was wrong."""
    calibration_error: float | None
    """The mean gap between the odds given and the share that came true, over tenths of the odds."""

    @classmethod
    def of(cls, odds: Floats, in_time: Mask) -> Self:
        """Averaged over the horizons, which are the columns."""
        errors = odds - in_time
        gaps = (
            np.abs(np.bincount(_bin(said), error)).sum()
            for said, error in zip(odds.T, errors.T, strict=True)
        )
        calibration_error = float(sum(gaps) / odds.size) if odds.size else None
        return cls(mean(errors**2), mean((odds > 0.5) != in_time), calibration_error)


@dataclass(frozen=True)
class StartScores:
    """How far the likely start was from the true one."""

    mean_error: float | None
    median_error: float | None
    within_factor_of_two: float | None
    """The share of waits so near, where one under a minute counts as a minute."""

    @classmethod
    def of(cls, likely: Floats, wait: Floats) -> Self:
        errors, ratios = np.abs(likely - wait), likely.clip(MINUTE) / wait.clip(MINUTE)
        median = float(np.median(errors)) if errors.size else None
        return cls(mean(errors), median, mean(np.abs(np.log2(ratios)) <= 1))


@dataclass(frozen=True)
class LimitScores:
    """How the suggested time limits fared."""

    outrun: float | None
    """The share of jobs that it would have cut short."""
    shortened: float | None
    """The share of jobs for which it is below their own limit."""
    outrun_when_shortened: float | None
    share_of_limit: float | None
    """Its mean, as a share of the job's own limit."""

    @classmethod
    def of(cls, jobs: BacktestResults) -> Self:
        jobs = jobs[~np.isnan(jobs.suggested_limit + jobs.run_time)]
        shortened = np.isnan(jobs.limit) | (jobs.suggested_limit < jobs.limit)
        outrun = shortened & ((jobs.run_time > jobs.suggested_limit) | jobs.timed_out)
        share = mean(jobs.suggested_limit / jobs.limit)
        return cls(mean(outrun), mean(shortened), mean(outrun[shortened]), share)


@dataclass(frozen=True)
class Scores:
    """Each forecaster's scores on one set of jobs."""

    jobs: int
    wait: dict[str, OddsScores]
    p90_coverage: dict[str, float | None]
    run_time_mae: dict[str, float | None]
    suggested_limit: LimitScores
    start: dict[str, StartScores]
    waited: int
    """The jobs that waited a minute or more."""
    start_if_waited: dict[str, StartScores]

    @classmethod
    def of(cls, jobs: BacktestResults) -> Self:
        waited, likely = jobs.wait >= MINUTE, jobs.likely_waits.items()
        return cls(
            len(jobs),
            {name: OddsScores.of(odds, jobs.in_time) for name, odds in jobs.curves.items()},
            {name: mean(jobs.wait <= bounds) for name, bounds in jobs.bounds.items()},
            {name: mean(np.abs(said - jobs.run_time)) for name, said in jobs.run_times.items()},
            LimitScores.of(jobs),
            {name: StartScores.of(said, jobs.wait) for name, said in likely},
            int(waited.sum()),
            {name: StartScores.of(said[waited], jobs.wait[waited]) for name, said in likely},
        )


def reliability(odds: Floats, in_time: Mask, fewest: int) -> tuple[Floats, Floats]:
    """For each tenth of the odds with `fewest` jobs: their mean, and the share that came true."""
    bins = _bin(odds)
    counts = np.bincount(bins)
    full = counts >= fewest
    said, seen = (np.bincount(bins, values)[full] / counts[full] for values in (odds, in_time))
    return said, seen


def mean(values: NDArray[Any]) -> float | None:
    """Of those that are not NaN."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None


def _bin(odds: Floats) -> NDArray[np.intp]:
    return np.minimum(odds * _BINS, _BINS - 1).astype(np.intp)
