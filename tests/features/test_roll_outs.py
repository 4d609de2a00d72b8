"""The starts that the scheduler model gives on one pool."""

import pytest

from features.queues import NOW, job, reading, staged
from swhen.features.backfill_estimate import ROLL_OUTS, BackfillEstimate
from swhen.jobs.site import NodeGroup, Site
from swhen.jobs.units import DAY, HOUR

TEN_CPUS = Site(nodes=(NodeGroup(1, ("main",), cpus=10), NodeGroup(1, ("other",), cpus=10)))
EIGHT_FOR_AN_HOUR = job(100, 1, cpus=8, time_limit=HOUR)


def starts(jobs, site=TEN_CPUS, **fields):
    found = reading(BackfillEstimate, jobs, site, **fields)
    return {name.removeprefix("start_by_"): found[name] for name in ROLL_OUTS}


def about(seconds):
    """A roll-out's steps grow with its time."""
    return pytest.approx(seconds, rel=0.05)


def test_a_job_starts_at_once_if_all_jobs_fit():
    assert set(starts([EIGHT_FOR_AN_HOUR, job(50)]).values()) == {0}


def test_only_a_job_that_ends_in_time_passes_a_blocked_one():
    jobs = [EIGHT_FOR_AN_HOUR, job(50, cpus=10, time_limit=2 * HOUR)]
    assert starts(jobs, time_limit=HOUR // 2)["arrival"] == 0
    long = starts(jobs, time_limit=DAY)
    assert (long["arrival"], long["first_fit"]) == (about(3 * HOUR), 0)


def test_a_short_job_goes_first_by_expansion_and_a_wide_one_by_size():
    jobs = [EIGHT_FOR_AN_HOUR, job(50, cpus=4, time_limit=DAY)]
    short = starts(jobs, cpus=7, time_limit=HOUR)
    assert (short["arrival"], short["expansion"]) == (about(DAY + HOUR), about(HOUR))
    wide = starts(jobs, cpus=7, time_limit=DAY)
    assert (wide["expansion"], wide["size"]) == (about(DAY + HOUR), about(HOUR))


def test_jobs_run_as_long_as_their_user_s_last_or_else_to_their_limits():
    jobs = [job(5000, 5000, 4000, time_limit=DAY), job(1, 1, cpus=10, time_limit=DAY)]
    found = starts(jobs)
    assert (found["arrival"], found["limits"]) == (about(1000), about(DAY))


def test_jobs_on_other_nodes_and_jobs_behind_do_not_count():
    own = job(50, cpus=4)
    others = [job(60, cpus=10, partition="other"), job(40, cpus=10, time_limit=60)]
    state = staged(BackfillEstimate, [EIGHT_FOR_AN_HOUR, own, *others], TEN_CPUS)
    found = state.features_of(state.pending[own.key], NOW)
    assert found[-len(ROLL_OUTS) :] == [about(HOUR)] * len(ROLL_OUTS)


@pytest.mark.parametrize("count", [30, 40, 3000])
def test_merging_like_jobs_keeps_their_work(count):
    site = Site(nodes=(NodeGroup(8, ("main",), cpus=1),))
    queue = [job(50, time_limit=HOUR) for _ in range(count)]
    work = count * HOUR / 8
    assert work <= starts(queue, site, cpus=8)["arrival"] <= 1.5 * work
