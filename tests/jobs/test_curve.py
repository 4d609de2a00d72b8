import pytest
from hypothesis import given
from hypothesis import strategies as st

from swhen.jobs.curve import HORIZONS, WaitCurve

curves = st.lists(st.floats(0, 1), min_size=15, max_size=15).map(
    lambda points: WaitCurve(tuple(sorted(points)))
)
waits = st.floats(0, 3 * HORIZONS[-1])
RAMP = WaitCurve(tuple(0.1 + 0.05 * step for step in range(15)))


def test_it_is_straight_on_a_logarithmic_axis():
    assert RAMP.probability_within(30) == pytest.approx(0.05)
    assert RAMP.probability_within(120) == pytest.approx(0.15)
    assert RAMP.probability_within(120 * 2**0.5) == pytest.approx(0.175)
    assert RAMP.probability_within(10**9) == pytest.approx(0.8)


def test_a_certainty_that_it_never_reaches_has_no_wait():
    assert RAMP.wait_at(0.9) is None


@given(curves, waits, waits)
def test_it_never_falls(curve, one, other):
    assert curve.probability_within(min(one, other)) <= curve.probability_within(max(one, other))


@given(curves, st.floats(0.001, 1))
def test_the_wait_at_a_certainty_has_those_odds(curve, certainty):
    wait = curve.wait_at(certainty)
    if wait is None:
        assert curve.probabilities[-1] < certainty
    else:
        assert curve.probability_within(wait) == pytest.approx(certainty)


@pytest.mark.parametrize("points", [(0.5,) * 14 + (0.4,), (float("nan"),) * 15, (1.1,) * 15])
def test_a_falling_or_impossible_curve_cannot_be_made(points):
    with pytest.raises(ValueError, match="a curve must rise from 0 towards 1"):
        WaitCurve(points)
