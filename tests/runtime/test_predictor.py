from dataclasses import replace

import numpy as np
import pytest

from runtime.workloads import LIMIT, fed, first_model, steady, usual_time
from support import job
from swhen.forest import FixedForest
from swhen.jobs.events import Change, timeline
from swhen.jobs.forecast import RunTime
from swhen.jobs.job import Request
from swhen.runtime.estimates import medians, upper_bounds
from swhen.runtime.features import read
from swhen.runtime.predictor import RunTimePredictor
from swhen.runtime.samples import RunTimeSamples
from swhen.runtime.user_history import UserHistory

NOW = max(each.end for each in steady(20))
SOLVE = Request("user4", "fast", LIMIT, cpus=1, name="solve")


@pytest.fixture(scope="module")
def predictor():
    return fed(RunTimePredictor(first_model()), steady(20))


@pytest.mark.parametrize("partition", ["fast", "slow"])
@pytest.mark.parametrize("name", ["prep", "solve"])
def test_the_prediction_follows_the_name_and_the_partition(predictor, name, partition):
    usual = usual_time("user4", name, partition)
    median, bound = predictor.predict(SOLVE._replace(name=name, partition=partition), NOW)
    assert median == pytest.approx(usual, rel=0.2)
    assert 1.1 * usual < bound < 3 * usual
    assert bound % 60 == 0


def test_one_sweep_times_the_reference_gives_every_partition(predictor):
    model, reading = first_model(), read(fed(UserHistory(), steady(20)), SOLVE, NOW)
    places = np.arange(len(model.partitions), dtype=np.int32)
    (sums,) = model.forest.sweep(np.array([reading.features], np.int32), places)
    served = [predictor.predict(SOLVE._replace(partition=name), NOW) for name in model.partitions]
    assert np.rint(sums * reading.reference / FixedForest.ONE).tolist() == [m for m, _ in served]


def test_the_daemon_serves_exactly_what_the_backtest_scores():
    limits = [LIMIT, LIMIT, 3000, None]
    jobs = [
        each._replace(request=each.request._replace(time_limit=limits[each.job_id % 4]))
        for each in steady(5, seed=1)
    ]
    habits = (("user1", LIMIT), ("user2", 0))
    model = replace(first_model(), margin=0.25, last_two_habits=habits)
    predictor, served = RunTimePredictor(model), []
    for event in timeline(jobs):
        if event.change is Change.QUEUED:
            served.append(predictor.predict(event.job.request, event.time) or (np.nan, np.nan))
        predictor.apply(event)
    samples = RunTimeSamples.of(jobs)
    scored = np.column_stack([medians(model, samples), upper_bounds(model, samples)])
    np.testing.assert_array_equal(served, scored)


def test_nothing_exceeds_the_limit(predictor):
    median, bound = predictor.predict(SOLVE._replace(time_limit=90, partition="slow"), NOW)
    assert 0 < median <= bound == 90


def test_a_new_partition_counts_as_the_busiest(predictor):
    busiest, new = (SOLVE._replace(partition=name) for name in (first_model().partitions[0], "new"))
    assert predictor.predict(new, NOW) == predictor.predict(busiest, NOW)


def test_a_new_user_needs_a_limit(predictor):
    median, bound = predictor.predict(SOLVE._replace(user="new"), NOW)
    assert 0 < median <= bound <= LIMIT
    assert predictor.predict(SOLVE._replace(user="new", time_limit=None), NOW) is None


def test_without_a_model_the_last_two_rule_answers():
    jobs = [job(1, 1, 1, 11), job(2, 2, 2, 102), job(3, 3, 3, 303)]
    predictor, request = fed(RunTimePredictor(None), jobs), jobs[0].request
    assert predictor.predict(request, 400) == RunTime(200, 600)
    assert predictor.predict(request._replace(time_limit=120), 400) == RunTime(120, 120)
    assert predictor.predict(request._replace(time_limit=None), 400) == RunTime(200, 2040)
    assert predictor.predict(request._replace(user="new"), 400) is None


def test_a_model_can_be_swapped_in_without_warming_again(predictor):
    swapped = fed(RunTimePredictor(None), steady(20))
    swapped.model = first_model()
    assert swapped.predict(SOLVE, NOW) == predictor.predict(SOLVE, NOW)


def test_a_limit_is_shortened_only_after_five_runs_and_never_below_the_longest():
    def bound_after(*runs, name="solve"):
        began, asked = NOW - 10**5, SOLVE._replace(user="new")
        jobs = [job(n, began, began, began + run, **asked._asdict()) for n, run in enumerate(runs)]
        return fed(RunTimePredictor(first_model()), jobs).predict(asked._replace(name=name), NOW)[1]

    assert bound_after(*[100] * 4) == LIMIT
    assert bound_after(*[100] * 5) < 1000
    assert 1.2 * 3000 <= bound_after(3000, *[100] * 14) < LIMIT
    assert 3600 <= bound_after(*[3000] * 15, name="solve2") <= LIMIT / 4
    assert bound_after(*[10_000] * 15) < bound_after(*[10_000] * 15, name="solve2") == LIMIT


def test_a_limit_that_its_user_has_lately_needed_in_full_is_not_shortened():
    began, asked = NOW - 10**5, SOLVE._replace(user="new")._asdict()
    brief = [job(n, began, began, began + 100, **asked) for n in range(10)]
    full = job(10, began, began, began + LIMIT, **asked | {"name": "other"})
    without, with_it = (
        fed(RunTimePredictor(first_model()), jobs).predict(Request(**asked), NOW).upper_bound
        for jobs in (brief, [*brief, full])
    )
    assert without < with_it == LIMIT
