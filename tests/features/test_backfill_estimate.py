from dataclasses import replace

import pytest

from features.queues import NOW, SHARED, ask, job, reading, staged
from swhen.features.backfill_estimate import BackfillEstimate
from swhen.features.extractor import LOOKBACK, UNKNOWN
from swhen.jobs.job import Allocation
from swhen.jobs.site import NodeGroup, Site
from swhen.jobs.units import DAY, HOUR

TEN_CPUS = Site(nodes=(NodeGroup(1, ("main",), cpus=10),))
BUSY = [job(100, 100, cpus=4, time_limit=600), job(100, 100, cpus=4, time_limit=2100)]


@pytest.mark.parametrize(("cpus", "fit"), [(2, 0), (3, 500), (6, 500), (7, 2000), (10, 2000)])
def test_a_job_fits_when_enough_limits_have_passed(cpus, fit):
    found = reading(BackfillEstimate, BUSY, TEN_CPUS, cpus=cpus)
    assert found["limits_fit"] == fit
    assert found["cpus_left"] == pytest.approx((2 - cpus) / 10)


def test_the_queue_ahead_goes_first():
    queue = [job(2 * HOUR, cpus=9, time_limit=100), job(50, cpus=2, time_limit=1000)]
    found = reading(BackfillEstimate, BUSY + queue, TEN_CPUS, cpus=2, time_limit=500)
    assert found["limits_fit"] == 0
    assert found["limits_fit_fresh"] == 500
    assert found["limits_fit_queue"] == 2000 * 13 / 10
    assert found["limits_drain"] == (4 * 500 + 4 * 2000 + 9 * 100 + 2 * 1000) / 10
    assert found["limits_drain_narrower"] == 2 * 1000 / 10
    assert found["limits_window"] == 2000 / 500


def test_a_waiting_job_counts_only_those_ahead_of_it():
    queue = [job(30, cpus=2), job(20, cpus=2), job(10, cpus=9)]
    state = staged(BackfillEstimate, BUSY + queue, TEN_CPUS)
    at = state.names.index("limits_fit_queue")
    fits = [state.features_of(state.pending[each.key], NOW)[at] for each in queue]
    assert fits == [0, 500, 2600]


def test_guesses_follow_the_last_two_runs_even_for_jobs_that_started_earlier():
    running = job(1000, 100, cpus=10, time_limit=DAY)
    ended = [
        job(2000, 2000, 1900, time_limit=DAY),
        job(2000, 2000, 1600, time_limit=DAY),
        job(850, 850, 50, time_limit=DAY),
    ]
    found = reading(BackfillEstimate, [running, *ended], TEN_CPUS, time_limit=DAY)
    assert found["own_run_time"] == (400 + 800) / 2
    assert (found["guesses_fit"], found["limits_fit"]) == (500, DAY - 100)


def test_a_job_that_outlives_its_guess_is_given_half_as_long_again():
    jobs = [job(2000, 2000, 1990), job(1000, 1000, cpus=10)]
    assert reading(BackfillEstimate, jobs, TEN_CPUS)["guesses_fit"] == 500


def test_old_runs_are_forgotten():
    jobs = [job(LOOKBACK + 20, LOOKBACK + 20, LOOKBACK + 10), job(LOOKBACK, 100, cpus=10)]
    found = reading(BackfillEstimate, jobs, TEN_CPUS)
    assert (found["own_run_time"], found["guesses_fit"]) == (HOUR, HOUR - 100)


def test_a_users_jobs_take_turns():
    assert reading(BackfillEstimate, BUSY, TEN_CPUS, user="bob")["own_turn"] == UNKNOWN
    assert (
        reading(BackfillEstimate, [*BUSY, job(5), job(5), job(5)], TEN_CPUS)["own_turn"]
        == 2000 + HOUR
    )


def test_a_full_gpu_type_holds_up_only_its_own_jobs():
    jobs = [job(0, 0), job(100, 100, partition="gpu", gpus=4, gpu_type="a100")]

    def fit(**fields):
        return reading(BackfillEstimate, jobs, SHARED, partition="gpu", **fields)["limits_fit"]

    assert fit(gpus=1, gpu_type="a100") == fit(gpus=5) == HOUR - 100
    assert fit(gpus=4, gpu_type="v100") == fit(gpus=4) == fit(cpus=19) == 0


def test_a_job_for_any_gpu_holds_the_type_that_it_was_given():
    running = job(100, 100, partition="gpu", gpus=4)._replace(allocation=Allocation(1, 1, "v100"))
    left = [
        reading(BackfillEstimate, [running], SHARED, partition="gpu", gpus=1, gpu_type=kind)[
            "gpus_left"
        ]
        for kind in ("a100", "v100")
    ]
    assert left == [0.75, -0.25]


def test_partitions_share_the_nodes_that_they_have_in_common():
    in_main, in_long = [job(9, 9, cpus=40)], [job(9, 9, cpus=25, partition="long")]
    assert reading(BackfillEstimate, in_main, SHARED, partition="long")["cpus_left"] == 9 / 50
    assert reading(BackfillEstimate, in_long, SHARED, partition="main")["cpus_left"] == 19 / 40
    assert reading(BackfillEstimate, in_main, SHARED, partition="gpu")["cpus_left"] == 19 / 20


def test_memory_can_be_what_is_scarce():
    jobs = [job(100, 100, partition="long", nodes=1, memory_mb=7000)]
    large = reading(BackfillEstimate, jobs, SHARED, partition="long", nodes=1, memory_mb=4000)
    small = reading(BackfillEstimate, jobs, SHARED, partition="long", nodes=1, memory_mb=500)
    assert (large["limits_fit"], large["memory_left"]) == (HOUR - 100, -3000 / 8000)
    assert small["limits_fit"] == 0


def test_memory_that_has_been_overbooked_holds_no_job_up():
    jobs = [job(DAY, DAY, HOUR, memory_mb=4001), job(100, 100, memory_mb=4000)]
    assert reading(BackfillEstimate, jobs[1:], SHARED, memory_mb=1)["limits_fit"] == HOUR - 100
    assert reading(BackfillEstimate, jobs, SHARED, memory_mb=1)["limits_fit"] == 0


def test_nodes_that_go_down_leave_the_pool():
    state = staged(BackfillEstimate, [job(100, 100, cpus=20)], SHARED)
    at = state.names.index("limits_fit")
    assert state.features(ask(), NOW)[at] == 0
    state.describe(Site(nodes=(replace(SHARED.nodes[0], unavailable=2),)))
    assert state.features(ask(), NOW)[at] == HOUR - 100


def test_without_nodes_the_recent_peak_is_the_capacity():
    past = [job(DAY, DAY, HOUR, cpus=16, gpus=2, gpu_type="a100")]
    running = [job(100, 100, cpus=4, gpus=2, gpu_type="a100")]
    assert reading(BackfillEstimate, past + running, cpus=4)["cpus_left"] == 8 / 16
    assert (
        reading(BackfillEstimate, past + running, gpus=1, gpu_type="a100")["limits_fit"]
        == HOUR - 100
    )
