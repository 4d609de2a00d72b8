from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from runtime.test_draws import ran, taught
from support import job
from swhen.advice.job_report import JobExplainer
from swhen.advice.ranges import with_ranges
from swhen.api import forecast_pb2
from swhen.api.convert import from_message, to_message
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.forecast import Forecast, RunTime, Status
from swhen.jobs.outlook_wording import sentences
from swhen.runtime.distribution import run_time_at

ASKED = ran(1).request
NOW = 10**9


def range_of(draws, elapsed=0, request=ASKED):
    return run_time_at((0.1, 0.5, 0.9), draws, request, elapsed).tolist()


def forecast(odds, median=500):
    return Forecast(Status.OK, NOW, "", ASKED, WaitCurve(tuple(odds)), RunTime(median, 1000))


def test_a_job_that_has_outlasted_the_early_failures_is_taken_for_a_full_run():
    draws = taught(*[ran(10), ran(10), ran(800)] * 11)
    assert range_of(draws)[:2] == pytest.approx([10, 10], rel=0.02)
    assert range_of(draws, elapsed=50)[1:] == pytest.approx([800, 800], rel=0.02)


@pytest.mark.parametrize("elapsed", [500, 990, 1000, 5000])
def test_a_job_that_has_outlasted_every_run_may_go_on_to_its_limit_or_just_past(elapsed):
    low, median, high = range_of(taught(*[ran(100)] * 40), elapsed)
    assert elapsed <= low <= median <= high
    assert high == max(1000, elapsed + 30)


def test_a_job_with_no_limit_that_has_outlasted_every_run_is_given_twice_as_long_again():
    assert range_of(taught(), 10**6, ASKED._replace(time_limit=None))[2] == pytest.approx(3.03e6)


def test_the_last_tasks_of_an_array_to_end_do_not_speak_for_the_whole():
    mixed = [job(n, 0, 2000 * n, 2000 * n + 30 * n, time_limit=1000) for n in range(1, 30)]
    together = [job(99, 0, 60_000, 60_800, time_limit=1000)] * 40
    assert range_of(taught(*mixed, *together))[0] < 300


def test_a_few_runs_on_a_new_site_promise_little():
    assert range_of(taught(*[ran(5)] * 3))[2] == 1000


@pytest.mark.parametrize("elapsed", [0, 100, 300])
def test_the_range_holds_for_synthetic_users_who_change_their_ways(elapsed):
    random, draws, held = Random(0), taught(), []
    for number in range(3000):
        if number % 25 == 0:
            usual = random.uniform(50, 600)
        seconds = min(1000, round(usual * random.lognormvariate(0, 0.3)))
        if seconds > elapsed:
            low, _, high = range_of(draws, elapsed)
            held.append((seconds < low, seconds <= high))
        draws.learn(job(number, 0, 1 + 600 * number, 1 + 600 * number + seconds, time_limit=1000))
    assert np.mean(held, axis=0) == pytest.approx([0.1, 0.9], abs=0.06)


def test_the_finish_has_the_spread_of_both_the_wait_and_the_run():
    draws = taught(*[ran(400), ran(600)] * 16)
    at_once = with_ranges(forecast([1] * len(HORIZONS)), draws)
    assert at_once.run_time_range == pytest.approx((400, 600), rel=0.02)
    assert np.subtract(at_once.finish_range, NOW) == pytest.approx((400, 650), abs=20)
    queued = with_ranges(forecast([0.6] * 10 + [1] * 5), draws)
    assert NOW + HORIZONS[9] < queued.finish_range.high < NOW + HORIZONS[10]


def test_a_wait_with_no_bound_gives_a_finish_with_none_and_both_cross_grpc():
    draws = taught(*[ran(400)] * 32)
    unbounded = with_ranges(forecast([0.7] * len(HORIZONS)), draws)
    assert unbounded.finish_range.high is None
    assert from_message(to_message(unbounded, forecast_pb2.ForecastResponse), Forecast) == unbounded
    assert with_ranges(forecast([0.3] * len(HORIZONS)), draws).finish_range is None


def test_the_range_holds_the_median_of_the_trees():
    draws = taught(*[job(1, 0, 1, 101, time_limit=1000)] * 32)
    assert with_ranges(forecast([1] * len(HORIZONS), median=900), draws).run_time_range.high == 900


def test_a_running_job_is_told_a_range_given_how_long_it_has_run():
    forecaster = SimpleNamespace(draws=taught(*[ran(10), ran(600), ran(800), ran(800)] * 8))
    running = job(7, NOW - 60, NOW - 50, time_limit=1000)
    outlook = JobExplainer(forecaster, None, NOW, lambda _: True).outlook([running])
    ends = np.subtract([outlook.finish_early, outlook.finish], running.start)
    assert ends == pytest.approx([600, 800], rel=0.02)
    assert outlook.finish < outlook.finish_bound <= running.start + 1000
    assert any("; 10% by " in line and "; 90% by " in line for line in sentences(outlook, "7"))
