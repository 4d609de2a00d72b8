import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swhen.jobs.curve import HORIZONS, LEVELS
from swhen.projection.odds import Odds

WAITS = st.lists(st.floats(0, 1e8) | st.just(np.inf), min_size=1, max_size=32).filter(
    lambda w: min(w) < np.inf
)
CURVES = st.lists(st.floats(0, 1), min_size=15, max_size=15).map(sorted).map(np.array)


def test_a_sure_start_is_sharp_between_the_horizons():
    curve = Odds.of(np.full(8, 5000.0), floor=0, overtaking=0).curve()
    assert curve.wait_at(0.5) == pytest.approx(5000, abs=10)
    assert curve.probability_within(5500) - curve.probability_within(4500) > 0.6
    assert 5500 < curve.wait_at(0.9) < 7000


def test_a_start_beyond_the_last_horizon_is_still_told():
    month = 30 * 86400.0
    curve = Odds.of(np.full(8, month), month, 0).doubted(None, 0.04, month).curve()
    assert curve.probabilities[-1] == 0
    assert curve.wait_at(0.9) == pytest.approx(month, abs=10)


def test_later_jobs_that_go_first_stretch_the_wait():
    median = Odds.of(np.full(8, 1000.0), 0, overtaking=0.5).curve().wait_at(0.5)
    assert 1600 < median < 2000


def test_a_job_that_starts_in_half_of_the_roll_outs_has_no_bound():
    curve = Odds.of(np.array([100, np.inf]), 0, 0).curve()
    assert (curve.probabilities[-1], curve.wait_at(0.9)) == (0.5, None)


def test_the_history_can_only_make_a_start_later():
    odds = Odds.of(np.full(8, 36_000.0), 0, 0)
    assert odds.doubted(np.ones(15), 0.3, 0).curve().probability_within(60) < 0.01
    assert Odds.of(np.zeros(8), 0, 0).doubted(np.zeros(15), 0.3, 0).at_horizons[0] == pytest.approx(
        0.7
    )


@given(WAITS, st.floats(0, 1), st.floats(0, 0.75), CURVES)
def test_a_curve_rises_and_has_no_odds_before_its_floor(waits, share, overtaking, history):
    floor = share * min(waits)
    curve = Odds.of(np.array(waits), floor, overtaking).doubted(history, 0.04, floor).curve()
    assert curve.probability_within(floor * 0.999) == 0
    assert list(curve.quantiles) == sorted(curve.quantiles)
    for horizon, odds in zip(HORIZONS, curve.probabilities, strict=True):
        assert curve.probability_within(horizon) == pytest.approx(odds, abs=1e-6)
    for level, wait in zip(LEVELS[1:], curve.quantiles[1:], strict=False):
        assert curve.wait_at(level) <= wait * (1 + 1e-9)


@given(WAITS, CURVES)
def test_a_correction_sets_the_odds_at_the_horizons(waits, corrected):
    curve = Odds.of(np.array(waits), 0, 0).corrected(corrected).curve()
    assert curve.probabilities == pytest.approx(corrected)


def test_later_arrivals_lengthen_the_tail_and_leave_the_median():
    quiet, some, busy = (Odds.of(np.full(8, 1000.0), 0, 0, n).curve() for n in (0, 1, 50))
    assert quiet.wait_at(0.5) == some.wait_at(0.5) == busy.wait_at(0.5)
    assert quiet.wait_at(0.9) < some.wait_at(0.9) < busy.wait_at(0.9)
    assert busy.wait_at(0.9) == pytest.approx(2300, rel=0.1)
