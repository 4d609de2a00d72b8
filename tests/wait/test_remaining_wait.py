import numpy as np
import pytest

from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.units import DAY
from swhen.wait.remaining_wait import renormalised


def curves_with_level_stretches():
    random = np.random.default_rng(0)
    for _ in range(300):
        steps = random.choice(random.random(5), len(HORIZONS))
        yield WaitCurve(tuple(np.sort(steps).tolist()))


def test_a_curve_is_renormalised_by_what_is_left_of_it():
    curve = WaitCurve((0.2, 0.6, *[1.0] * (len(HORIZONS) - 2)))
    assert renormalised(curve, 60).probabilities[0] == pytest.approx(0.4 / 0.8)
    assert renormalised(curve, 0) == renormalised(curve, DAY) == curve


def test_a_job_that_has_not_waited_keeps_its_curve():
    for curve in curves_with_level_stretches():
        assert renormalised(curve, 0).probabilities == pytest.approx(curve.probabilities)


@pytest.mark.parametrize("waited", [-60, 0, 1, 59, 60, 61, 180, 3600, 10**7])
def test_rounding_never_makes_the_rest_of_a_wait_fall(waited):
    for curve in curves_with_level_stretches():
        odds = renormalised(curve, waited).probabilities
        assert [0, *odds, 1] == sorted([0, *odds, 1])
