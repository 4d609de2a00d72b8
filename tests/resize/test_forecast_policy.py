"""Job 1 has 8 nodes, takes a second for each of 10,000 iterations, and may run for a day."""

import math

import pytest

from swhen.evaluation.resize_study.load import WholeNodeJob, WholeNodes
from swhen.jobs.resizing import Action, ResizeOutcome, SyncPoint
from swhen.resize.candidate import Candidate
from swhen.resize.decide import decide
from swhen.resize.grant_table import GrantTable
from swhen.resize.profile import Profile
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import SizeLimits

DAY = 86400
STAY, EXPAND, SHRINK = Action.STAY, Action.EXPAND, Action.SHRINK
HUGE = (99, DAY)
"""A job that waits, and that no shrink would let start."""


def load(nodes, idle, waiting=(), running=(), waited=0):
    """A waiting job is its nodes and limit, and a running one its nodes and predicted time left."""
    cluster = WholeNodes(nodes + idle + sum(n for n, _ in running) + 100)
    others = [WholeNodeJob(n, size, 5000, ends) for n, (size, ends) in enumerate(running, 200)]
    queue = [WholeNodeJob(n, size, t, t, waited) for n, (size, t) in enumerate(waiting, 100)]
    endless = WholeNodeJob(300, 100, 9 * DAY, 9 * DAY)
    return cluster.load(0, WholeNodeJob(1, nodes, DAY, DAY), [*others, endless], queue)


def ask(efficiency, idle, *queue, cost=0, left=10_000, limit_left=DAY, waited=0, **limits):
    point = SyncPoint(1, 8, efficiency, 100, 100, left)
    profile = Profile(costs={(4, 8): cost})
    profile.observe(point)
    job = Candidate(point, SizeLimits(2, 16, limit_left, **limits), profile)
    return decide(job, load(8, idle, *queue, waited=waited), ResizeSettings())


def test_it_takes_idle_nodes_only_if_that_repays_the_resizes():
    assert ask(1, 8, cost=20)[:2] == (EXPAND, 16)
    assert ask(1, 8, cost=20, left=100)[:2] == (STAY, 8)
    assert ask(1, 8, cost=20, left=None, limit_left=math.inf)[:2] == (EXPAND, 16)


@pytest.mark.parametrize(("limit", "size"), [(4900, 13), (5100, 16)])
def test_it_leaves_the_nodes_that_a_waiting_job_can_backfill_onto(limit, size):
    found = ask(1, 8, [(28, DAY), (3, limit)], [(20, 3000)])
    assert found[:2] == (EXPAND, size)


def test_it_borrows_reserved_nodes_if_they_are_not_predicted_to_be_needed_soon():
    later, soon = (ask(1, 8, [(28, DAY)], [(20, ends)], cost=20) for ends in (3000, 70))
    reason = "no waiting job needs 8 nodes until job 100 does, in about 50 min"
    assert (*later[:3], later.owed_to) == (EXPAND, 16, reason, (100,))
    assert soon[:3] == (STAY, 8, "job 100 needs the idle nodes too soon")
    spare = ask(1, 8, [(25, DAY)], [(20, 70)], cost=20)
    assert (spare.nodes, spare.owed_to) == (11, ())


def test_it_borrows_nothing_that_it_could_not_give_back():
    queue = [(28, DAY)], [(20, 3000)]
    assert ask(1, 8, *queue, can_shrink=False).action is STAY
    assert ask(1, 8, *queue, limit_left=10_500).action is STAY
    assert ask(1, 8, *queue, left=4000, can_shrink=False).nodes == 16  # It ends before.


def test_borrowed_nodes_go_back_to_the_job_that_needs_them_however_much_that_slows_it():
    table, limits = GrantTable(ResizeSettings()), SizeLimits(2, 16, DAY)
    waiting, point = [(34, DAY), HUGE], SyncPoint(1, 2, 1, 100, 100, 50_000)
    assert table.check(point, limits, load(2, 14, waiting, [(20, 3000)]), 0).nodes == 16
    table.settle(ResizeOutcome(1, 16, 0), 0)
    point, later = SyncPoint(1, 16, 1, 100, 12.5, 26_000), load(16, 20, waiting)._replace(as_of=1)
    found = table.check(point, limits, later, 1)
    assert found[:4] == (SHRINK, 2, "job 100 now needs the nodes that it borrowed", 100)
    assert GrantTable(ResizeSettings()).check(point, limits, later, 1).action is STAY


def test_the_only_waiting_job_gets_even_nodes_that_are_used_well():
    found = ask(1, 1, [(6, DAY)])
    assert (found.action, found.nodes, found.makes_room_for) == (SHRINK, 3, 100)


def test_the_first_of_several_gets_them_if_its_wait_would_outweigh_the_loss():
    # It would wait 10,000 s. On 7 nodes the job loses 1,429 s, and on 6 nodes 3,333 s.
    assert ask(1, 0, [(1, DAY), HUGE])[:2] == (SHRINK, 7)
    assert ask(1, 0, [(2, DAY), HUGE]).action is STAY
    assert ask(1, 0, [(1, DAY), HUGE], [(1, 3000)]).action is STAY


def test_later_jobs_get_only_nodes_that_are_used_badly_and_only_after_a_wait():
    queue = [(20, DAY), (7, 600), (2, 600), (2, 600), (2, 600)], [(20, 3000)]
    assert ask(0.8, 0, *queue, waited=DAY / 4).action is STAY
    assert ask(0.6, 0, *queue, waited=9000).action is STAY
    # By Amdahl's law it has 72% on 5 nodes and 78% on 4, where it loses 5,429 s.
    found = ask(0.6, 0, *queue, waited=10_000)
    assert (found.action, found.nodes, found.makes_room_for) == (SHRINK, 4, 102)
    assert found.reason == "efficiency 60% is under 75%, and job 102 and 1 more can then start"


def test_it_gets_out_of_the_way_of_a_first_job_that_has_waited_long():
    def beside(nodes, waited):
        """All but so many nodes are needed. On 4 nodes it has 2,000 s left."""
        return ask(1, 8, [(116 - nodes, DAY)], left=1000, waited=waited)

    assert beside(4, 6900)[:2] == (EXPAND, 16)
    assert beside(4, 7100)[:2] == (SHRINK, 4)
    assert beside(4, 7100).reason.endswith("and cannot start beside more nodes")
    assert beside(10, 7100)[:2] == (EXPAND, 10)
    assert beside(1, DAY)[:2] == (EXPAND, 16)  # Only its end will help.


def test_it_does_not_shrink_for_a_job_that_is_about_to_start_anyway():
    assert ask(1, 0, [(4, DAY)], [(4, 135)], cost=20).action is STAY
    assert ask(1, 0, [(4, DAY)], [(4, 145)], cost=20)[:2] == (SHRINK, 4)


def test_it_never_shrinks_past_what_its_limit_allows():
    assert ask(1, 0, [(4, DAY)], limit_left=22_100)[:2] == (SHRINK, 4)
    assert ask(1, 0, [(4, DAY)], limit_left=21_900).action is STAY
