import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swhen.evaluation.resize_study.load import WholeNodeJob, WholeNodes
from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import Action, ResizeOutcome, SyncPoint
from swhen.resize.grant_table import GrantTable
from swhen.resize.profile import Profile
from swhen.resize.settings import ResizePolicy, ResizeSettings
from swhen.resize.types import PartitionLoad, PendingJob, SizeLimits

TERMS = SizeLimits(1, 64, math.inf)
STAY, EXPAND, SHRINK = Action.STAY, Action.EXPAND, Action.SHRINK


def point(nodes, efficiency, job_id=1, **more):
    """An iteration takes a second."""
    return SyncPoint(job_id, nodes, efficiency, **{"iterations": 100, "seconds": 100} | more)


def queue(*sizes):
    return [PendingJob(job_id, nodes) for job_id, nodes in enumerate(sizes, 100)]


def seen(as_of, idle, waiting=()):
    return PartitionLoad(as_of, [f"n{n}" for n in range(idle)], waiting)


def ask(policy, point, idle=0, waiting=(), terms=TERMS):
    partition = seen(0, idle, waiting)
    return GrantTable(ResizeSettings(policy)).check(point, terms, partition, 0)


@pytest.mark.parametrize(
    ("efficiency", "idle", "waiting", "expected"),
    [
        (0.9, 5, [], (EXPAND, 13, None)),
        (0.85, 5, [], (STAY, 8, None)),
        (0.9, 0, [], (STAY, 8, None)),
        (0.9, 5, [40], (EXPAND, 13, None)),
        (0.9, 5, [7], (STAY, 8, None)),
        (0.9, 5, [3], (STAY, 8, None)),
        (0.5, 1, [40, 4, 2], (SHRINK, 5, 101)),
        (0.75, 1, [4], (STAY, 8, None)),
        (0.5, 0, [8], (STAY, 8, None)),
        (0.5, 0, [], (STAY, 8, None)),
    ],
)
def test_par_efficiency(efficiency, idle, waiting, expected):
    found = ask(ResizePolicy.PAR_EFFICIENCY, point(8, efficiency), idle, queue(*waiting))
    assert (found.action, found.nodes, found.makes_room_for) == expected


def test_always_grow_heeds_neither_efficiency_nor_the_queue():
    assert ask(ResizePolicy.ALWAYS_GROW, point(8, 0.1), 5, queue(6))[:2] == (EXPAND, 13)
    assert ask(ResizePolicy.ALWAYS_GROW, point(8, 0.1), 0, queue(1))[:2] == (STAY, 8)


@pytest.mark.parametrize("policy", ResizePolicy)
def test_no_resize_for_as_many_iterations_as_it_has_nodes(policy):
    early = ask(policy, point(8, 1, iterations=5, seconds=10), idle=8)
    assert (early.action, early.quiet_seconds) == (STAY, 6)
    assert ask(policy, point(8, 1, iterations=8, seconds=16), idle=8).action is EXPAND


@pytest.mark.parametrize(("cost", "size"), [(300, 4), (301, 3)])
def test_a_costly_resize_is_not_ordered_again_though_its_grant_had_expired(cost, size):
    grant_table = GrantTable(ResizeSettings(ResizePolicy.PAR_EFFICIENCY))
    assert grant_table.check(point(2, 1), TERMS, seen(0, 2), 0).nodes == 4
    assert grant_table.expire(cost)
    grant_table.settle(ResizeOutcome(1, 4, cost), cost)
    assert grant_table.check(point(2, 1), TERMS, seen(1000, 2), 1000).nodes == size


def test_a_shrink_leaves_time_to_finish():
    # At 50% on 8 nodes, 1,000 iterations take 1,000 s, and by Amdahl's law 1,429 s on 4 nodes.
    def size(limit_left):
        job, terms = point(8, 0.5, iterations_left=1000), SizeLimits(1, 8, limit_left)
        return ask(ResizePolicy.PAR_EFFICIENCY, job, 0, queue(4), terms).nodes

    assert (size(1580), size(1560)) == (4, 8)


def test_the_pace_at_a_new_size_follows_amdahl_from_the_nearest_measured():
    profile = Profile()
    profile.observe(point(2, 1, seconds=800))
    profile.observe(point(16, 0.4, seconds=250))
    assert [profile.pace(n) for n in (1, 4, 16, 32)] == pytest.approx([16, 4, 2.5, 2.05], abs=0.001)


def test_nodes_are_granted_once_until_a_newer_view_shows_what_became_of_them():
    grant_table, load = GrantTable(ResizeSettings(ResizePolicy.ALWAYS_GROW)), seen(0, 6)
    assert grant_table.check(point(2, 1, max_nodes=6), TERMS, load, 1).nodes == 6
    grant_table.settle(ResizeOutcome(1, 6, 1), 2)
    assert grant_table.check(point(2, 1, job_id=2), TERMS, load, 3).nodes == 4
    assert grant_table.check(point(2, 1, job_id=3), TERMS, load, 3).action is STAY


def test_an_unused_grant_expires():
    grant_table = GrantTable(ResizeSettings(ResizePolicy.ALWAYS_GROW, grant_seconds=10))
    grant_table.check(point(2, 1), TERMS, seen(0, 6), 0)
    assert grant_table.grant(1, 10).decision.nodes == 8
    assert grant_table.expire(10) == []
    assert grant_table.grant(1, 11) is None
    assert [grant.job_id for grant in grant_table.expire(11)] == [1]
    assert grant_table.check(point(2, 1, job_id=2), TERMS, seen(12, 6), 12).nodes == 8


def test_room_is_made_once_and_the_idle_nodes_are_kept_for_that_job():
    grant_table, load = (
        GrantTable(ResizeSettings(ResizePolicy.PAR_EFFICIENCY)),
        seen(0, 2, queue(5)),
    )
    assert grant_table.check(point(8, 0.5), TERMS, load, 0).nodes == 5
    assert grant_table.check(point(8, 0.5, job_id=2), TERMS, load, 0).action is STAY
    assert grant_table.check(point(1, 1, job_id=3), TERMS, load, 0).action is STAY


sizes = st.integers(1, 16)
times = st.sampled_from([1, 100, 10_000, math.inf])
jobs = st.tuples(
    st.builds(
        point,
        sizes,
        st.floats(0, 1),
        iterations_left=st.none() | st.integers(0, 10_000),
        min_nodes=st.none() | sizes,
        max_nodes=st.none() | sizes,
        sizes=st.lists(sizes, max_size=6).map(tuple),
    ),
    st.builds(SizeLimits, st.integers(1, 4), st.integers(4, 16), times, st.booleans()),
)


@pytest.mark.parametrize("policy", ResizePolicy)
@given(
    jobs=st.lists(jobs, min_size=1, max_size=4),
    idle=st.integers(0, 16),
    waiting=st.lists(st.tuples(sizes, times, times, st.integers(0, 10**5)), max_size=4),
    running=st.lists(st.tuples(sizes, times, times), max_size=4),
)
def test_every_policy_keeps_to_the_terms_and_the_idle_nodes(policy, jobs, idle, waiting, running):
    grant_table, granted = GrantTable(ResizeSettings(policy)), []
    waiting = [WholeNodeJob(job_id, *each) for job_id, each in enumerate(waiting, 100)]
    running = [WholeNodeJob(job_id, *each) for job_id, each in enumerate(running, 200)]
    running += [WholeNodeJob(n, a.nodes, t.limit_left, 100) for n, (a, t) in enumerate(jobs)]
    cluster = WholeNodes(idle + sum(each.nodes for each in running))
    for job_id, (asked, terms) in enumerate(jobs):
        asked = asked._replace(job_id=job_id)
        (own,) = (each for each in running if each.job_id == job_id)
        load = cluster.load(0, own, [each for each in running if each is not own], waiting)
        action, nodes, reason, *_ = decision = grant_table.check(asked, terms, load, 0)
        assert reason
        assert action is [STAY, EXPAND, SHRINK][(nodes > asked.nodes) - (nodes < asked.nodes)]
        if action is not STAY:
            assert max(terms.min_nodes, asked.min_nodes or 1) <= nodes
            assert nodes <= min(terms.max_nodes, asked.max_nodes or 16)
            assert nodes in (asked.sizes or [nodes])
        if action is EXPAND:
            assert terms.can_grow
            assert len(decision.hosts) == nodes - asked.nodes
            assert set(decision.hosts) <= set(load.idle)
            granted += decision.hosts
        if action is SHRINK and asked.iterations_left:
            assert asked.iterations_left <= terms.limit_left
    assert len(granted) == len(set(granted))


@pytest.mark.parametrize("policy", [ResizePolicy.ALWAYS_GROW, ResizePolicy.PAR_EFFICIENCY])
@pytest.mark.parametrize(("needed_in", "goes_first"), [(400, False), (600, True)])
def test_a_policy_that_lends_nothing_goes_first_only_onto_nodes_that_stay_free(
    policy, needed_in, goes_first
):
    own, other = WholeNodeJob(1, 2, 9000, 1000), WholeNodeJob(200, 4, 9000, needed_in)
    load = WholeNodes(8).load(0, own, [other], [WholeNodeJob(100, 6, 9000, 9000)])
    asked = point(2, 1, iterations_left=1000)  # On 4 nodes it would take 500 s.
    found = GrantTable(ResizeSettings(policy)).check(asked, TERMS, load, 0)
    assert (found.nodes, found.hosts, found.goes_first) == (4, ("n7", "n8"), goes_first)


@pytest.mark.parametrize("policy", ResizePolicy)
def test_a_limit_is_named_only_when_it_is_what_keeps_the_job_from_growing(policy):
    terms = SizeLimits(1, 4, math.inf, why_no_more="QOS normal allows a job at most 4 nodes")
    assert ask(policy, point(4, 1), 2, terms=terms).reason.endswith(terms.why_no_more)
    assert ask(policy, point(2, 1), 0, terms=terms).reason.endswith("fits the idle nodes")


def test_thresholds_in_the_wrong_order_are_refused():
    with pytest.raises(SwhenError, match=r"shrink_below <= grow_above <= 1, not 0.9 and 0.85"):
        ResizeSettings(shrink_below=0.9)
