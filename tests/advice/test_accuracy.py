import pytest

from swhen.advice.accuracy import score
from swhen.history.forecast_table import ForecastOutcome
from swhen.jobs.advice import HorizonScore, StartScore
from swhen.jobs.curve import WaitCurve

CURVE = WaitCurve((0.5, 0.9, *[1.0] * 13))


def test_a_job_counts_only_once_the_horizon_has_passed():
    accuracy = score(
        [
            ForecastOutcome(0, CURVE, slurm_start=1000, start=10, end=20),
            ForecastOutcome(0, CURVE, slurm_start=50, start=100, end=None),
            ForecastOutcome(0, CURVE, slurm_start=500, start=None, end=None),
            ForecastOutcome(0, CURVE, slurm_start=None, start=None, end=90),
            ForecastOutcome(150, CURVE, slurm_start=None, start=151, end=None),
        ],
        since=0,
        now=200,
    )
    assert accuracy.horizons == (
        HorizonScore(60, 4, 0.5, 0.25, 0.25),
        HorizonScore(120, 3, pytest.approx(0.9), 2 / 3, pytest.approx(0.83 / 3)),
    )
    assert (accuracy.bound_jobs, accuracy.within_bound, accuracy.compared_jobs) == (3, 2 / 3, 2)
    assert (accuracy.swhen, accuracy.slurm) == (StartScore(45, 45, 0.5), StartScore(520, 520, 0.5))


def test_an_empty_record_has_no_figures():
    accuracy = score([], since=0, now=200)
    assert (accuracy.horizons, accuracy.within_bound, accuracy.swhen) == ((), None, None)
