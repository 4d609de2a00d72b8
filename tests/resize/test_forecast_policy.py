"""Job 1 has 8 nodes, takes a second for each of 10,000 iterations, and may run for a day."""

import math

import pytest

from swhen.jobs.resizing import Action, SyncPoint
from swhen.resize.candidate import Candidate
from swhen.resize.decide import decide
from swhen.resize.profile import Profile
from swhen.resize.settings import ResizePolicy, ResizeSettings
from swhen.resize.types import PartitionLoad, PendingJob, RunningJob, SizeLimits

DAY = 86400
STAY, EXPAND, SHRINK = Action.STAY, Action.EXPAND, Action.SHRINK


def ask(efficiency, idle, waiting=(), running=(), cost=0, left=10_000, limit_left=DAY):
    """A waiting job is its nodes and limit, and a running one its nodes and predicted time left."""
    point = SyncPoint(1, 8, efficiency, 100, 100, left)
    profile = Profile(costs={(4, 8): cost})
    profile.observe(point)
    partition = PartitionLoad(
        0,
        idle,
        [PendingJob(job_id, n, limit, limit) for job_id, (n, limit) in enumerate(waiting, 100)],
        [RunningJob(job_id, n, 5000, ends) for job_id, (n, ends) in enumerate(running, 200)],
    )
    job = Candidate(point, SizeLimits(2, 16, limit_left), profile)
    return decide(job, partition, ResizeSettings(ResizePolicy.FORECAST))


def test_it_takes_idle_nodes_only_if_that_repays_the_resizes():
    assert ask(1, 8, cost=20)[:2] == (EXPAND, 16)
    assert ask(1, 8, cost=20, left=100)[:2] == (STAY, 8)
    assert ask(1, 8, cost=20, left=None, limit_left=math.inf)[:2] == (EXPAND, 16)


@pytest.mark.parametrize(("limit", "size"), [(5000, 13), (5001, 16)])
def test_it_leaves_the_nodes_that_a_waiting_job_can_backfill_onto(limit, size):
    found = ask(1, 8, [(28, DAY), (3, limit)], [(20, 3000)])
    assert found[:2] == (EXPAND, size)


def test_it_borrows_reserved_nodes_if_they_are_not_predicted_to_be_needed_soon():
    later, soon = (ask(1, 8, [(28, DAY)], [(20, ends)], cost=20) for ends in (3000, 70))
    assert later[:3] == (
        EXPAND,
        16,
        "no waiting job needs 8 nodes until job 100 does, in about 50 min",
    )
    assert soon.action is STAY
    assert ask(1, 8, [(25, DAY)], [(20, 70)], cost=20)[:2] == (EXPAND, 11)


def test_the_first_in_the_queue_gets_even_nodes_that_are_used_well():
    found = ask(1, 1, [(6, DAY)])
    assert (found.action, found.nodes, found.makes_room_for) == (SHRINK, 3, 100)


def test_later_jobs_get_only_nodes_that_are_used_badly():
    waiting, running = [(20, DAY), (7, 600), (2, 600), (2, 600), (2, 600)], [(20, 3000)]
    assert ask(0.8, 0, waiting, running).action is STAY
    found = ask(0.6, 0, waiting, running)  # By Amdahl's law, 72% on 5 nodes and 78% on 4.
    assert (found.action, found.nodes, found.makes_room_for) == (SHRINK, 4, 102)
    assert found.reason == "efficiency 60% is under 75%, and job 102 and 1 more can then start"


def test_it_begins_to_shrink_before_the_other_nodes_come_free():
    assert ask(1, 0, [(14, DAY)], [(10, 15)], cost=20)[:2] == (SHRINK, 4)
    assert ask(1, 0, [(14, DAY)], [(10, 25)], cost=20).action is STAY


def test_it_does_not_shrink_for_a_job_that_is_about_to_start_anyway():
    assert ask(0.5, 0, [(4, DAY)], [(4, 15)], cost=20).action is STAY


def test_it_never_shrinks_past_what_its_limit_allows():
    assert ask(1, 0, [(4, DAY)], limit_left=22_100)[:2] == (SHRINK, 4)
    assert ask(1, 0, [(4, DAY)], limit_left=21_900).action is STAY
