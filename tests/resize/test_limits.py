"""What a malleable job may become, and what of it enters the history."""

import math

import pytest

from support import job
from swhen.history.resizes import join_resized
from swhen.jobs.associations import AccountingLimits, Qos
from swhen.jobs.job import Allocation, Request, State
from swhen.jobs.resizing import EXPANDER_NAME
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.service.resizing.limits import limits_of, why_it_cannot_grow
from swhen.slurm.resizing import JobAllocation, SlurmResizeConfig, TaskLayout

PLAIN = SlurmResizeConfig(
    permits_expansion=True,
    permits_shrinking=True,
    exclusive_means_gres=False,
    gives_whole_nodes=False,
    counts_memory=True,
    binds_cores=False,
    can_raise=True,
    missing_right="",
)
EXCLUSIVE, ALL_MEMORY = TaskLayout(is_exclusive=True), TaskLayout(has_all_memory=True)


@pytest.mark.parametrize(
    ("shape", "site", "words", "is_cured_by_a_mended_slurm"),
    [
        (EXCLUSIVE, {}, "", True),
        (ALL_MEMORY, {"exclusive_means_gres": True}, "", True),
        (TaskLayout(), {"gives_whole_nodes": True}, "", True),
        (TaskLayout(), {}, "unless it asks for --exclusive", True),
        (TaskLayout(), {"exclusive_means_gres": True}, "unless it asks for --mem=0", True),
        (ALL_MEMORY, {"counts_memory": False}, "would start other jobs", True),
        (EXCLUSIVE, {"binds_cores": True}, "binds tasks to cores", True),
        (EXCLUSIVE, {"exclusive_means_gres": True}, "where GresTypes is set", False),
        (EXCLUSIVE, {"permits_expansion": False}, "does not permit", False),
        (EXCLUSIVE, {"merge_crashes": True}, "can crash slurmctld", False),
        (EXCLUSIVE._replace(has_gres=True), {}, "has GPUs", False),
        (EXCLUSIVE._replace(has_reservation=True), {}, "in a reservation", False),
    ],
)
def test_a_job_grows_only_where_the_merge_does_no_harm(
    shape, site, words, is_cured_by_a_mended_slurm
):
    rules = PLAIN._replace(**site)
    reason = why_it_cannot_grow(shape, rules, merges_cores=False)
    assert words in reason if words else reason == ""
    assert (why_it_cannot_grow(shape, rules, merges_cores=True) == "") is is_cured_by_a_mended_slurm


def terms(most=64, max_nodes=None, limits=None, used=4, time_limit=600):
    request = Request("ada", "main", time_limit, cpus=32, nodes=4, qos="normal")
    site = Site("", (Partition("main", max_nodes=max_nodes),), (NodeGroup(100, ("main",), 8),))
    qos = Qos({("MaxTRESPerJob", name): most for name, most in (limits or {}).items()})
    policy = AccountingLimits(qos_rules={"normal": qos}, enforces_limits=True)
    allocation = JobAllocation(
        1, "RUNNING", request, submit=900, start=1000, nice=0, admin_comment=""
    )
    return limits_of(allocation, (2, most), used, site, policy, now=1100)


def test_growing_does_not_get_round_the_limits_on_one_job():
    assert terms()[:3] == (2, 64, 500)
    assert terms(most=1_000_000).max_nodes == 100
    assert terms(max_nodes=10).max_nodes == 10
    assert terms(limits={"node": 9}).max_nodes == 9
    assert terms(limits={"cpu": 60}).max_nodes == 7
    assert terms(limits={"node": 9}, used=3).max_nodes == 8
    assert terms(time_limit=None).limit_left == math.inf


def test_expanders_are_no_submissions_however_they_end():
    grown = [job(1, 10, 10, 25, State.RESIZING, nodes=1), job(1, 25, 25, 40, nodes=1)]
    merged_by_hand = [
        job(2, 20, 20, 25, State.RESIZING, nodes=3),
        job(2, 25, 25, state=State.COMPLETED)._replace(allocation=Allocation()),
    ]
    leaked = job(3, 30, 30, 35, State.CANCELLED, nodes=1, name=EXPANDER_NAME)
    rows = sorted([*grown, *merged_by_hand, leaked], key=lambda row: row.submit)
    assert [(each.job_id, each.submit, each.end) for each in join_resized(rows)] == [(1, 10, 40)]
