import numpy as np
import pytest

from support import job
from swhen.jobs.job import State
from swhen.runtime.draws import RunTimeDraws, draw_remaining, uniform


def taught(*jobs):
    draws = RunTimeDraws()
    for each in jobs:
        draws.learn(each)
    return draws


def ran(seconds, **asked):
    return job(1, 0, 1, 1 + seconds, time_limit=1000, **asked)


def candidates(draws, **asked):
    return draws.candidates([job(2, 0, **{"time_limit": 1000} | asked).request], np.array([5]))[0]


def test_a_job_runs_as_its_namesakes_did_and_a_strangers_as_everyones():
    draws = taught(*[ran(100, name="quick"), ran(900, name="slow")] * 40)
    assert np.mean(candidates(draws, name="quick") == 100) > 0.9
    assert np.mean(candidates(draws, name="slow") == 900) > 0.9
    assert np.mean(candidates(draws, user="bob", time_limit=10) < 5) == pytest.approx(0.5, abs=0.1)


def test_one_run_decides_only_half():
    assert np.mean(
        candidates(taught(*[ran(900)] * 32, ran(100, name="x")), name="x") == 100
    ) == pytest.approx(0.5, abs=0.1)


def test_the_only_run_of_a_new_site_decides_only_half():
    drawn = candidates(taught(ran(5)))
    assert np.mean(drawn == 5) == pytest.approx(0.5, abs=0.05)
    assert np.quantile(drawn, 0.9) > 900


def test_a_preempted_job_teaches_nothing():
    assert (candidates(taught(ran(5, state=State.PREEMPTED))) == candidates(taught())).all()


@pytest.mark.parametrize(
    ("elapsed", "least", "most"), [(0, 100, 900), (300, 600, 600), (950, 0, 50)]
)
def test_what_is_left_follows_how_long_it_has_run(elapsed, least, most):
    pool, first = np.array([[100.0] * 16 + [900.0] * 16]), np.array([0])
    left = draw_remaining(pool, first, np.array([elapsed]), np.array([1000]), uniform(first, 20))
    assert (left.min(), left.max()) == pytest.approx((least, most), abs=2)


def test_two_jobs_draw_independently():
    one, other = uniform(np.array([7, 8]), 400)
    assert sorted(one) == sorted(other)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.15
