"""What a malleable job may become, and what of it enters the history."""

import math
from dataclasses import replace

import pytest

from projection.queues import capped, project, running, site_of
from support import job
from swhen.history.resizes import join_resized
from swhen.jobs.job import Allocation, Request, State
from swhen.jobs.resizing import EXPANDER_NAME
from swhen.jobs.site import Partition
from swhen.service.resizing.limits import limits_of, why_no_merge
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
    reason = why_no_merge(shape, rules, merges_cores=False)
    assert words in reason if words else reason == ""
    assert (why_no_merge(shape, rules, merges_cores=True) == "") is is_cured_by_a_mended_slurm


def terms(most=64, max_nodes=None, limit=None, used=4, time_limit=600, companion=0):
    """Job 1 has 4 nodes, each with 4 CPUs and 2 GPUs. Its user's job 2 has 3 more nodes."""
    site = replace(site_of(100), partitions=(Partition("main", True, max_nodes=max_nodes),))
    jobs = [running(1, 10, site, "n1,n2,n3,n4", 16), running(2, 10, site, "n5,n6,n7", 12)]
    model = project(site, jobs, limits=limit and capped(*limit)).model

    def part(nodes):
        request = Request("ada", "main", time_limit, 4 * nodes, nodes, account="lab", qos="normal")
        tres = {"mem": 4000 * nodes, "gres/gpu": 2 * nodes, "license/matlab": 1}
        return JobAllocation(1, "RUNNING", request, 900, 1000, 0, "", tres=tres)

    parts = [part(4), part(companion)] if companion else [part(4)]
    return limits_of(parts, (2, most), used + companion, model, now=1100)


def test_a_job_grows_within_its_range_and_its_partition():
    assert terms()[:3] == (2, 64, 500)
    assert terms().why_no_more == ""
    assert terms(most=1_000_000).max_nodes == 100
    assert terms(max_nodes=10).max_nodes == 10
    assert terms(max_nodes=10).why_no_more == "partition main allows a job at most 10 nodes"
    assert terms(time_limit=None).limit_left == math.inf


@pytest.mark.parametrize("companion", [0, 2])
@pytest.mark.parametrize(
    ("tres", "most", "nodes", "words"),
    [
        ("node", 9, 9, "9 nodes"),
        ("cpu", 30, 7, "30 CPUs"),
        ("gres/gpu", 13, 6, "13 GPUs"),
        ("mem", 32_000, 8, "32,000 MB of memory"),
    ],
)
def test_a_job_and_its_companions_together_keep_to_the_limits_on_one_job(
    companion, tres, most, nodes, words
):
    found = terms(limit=("MaxTRESPerJob", tres, most), companion=companion)
    assert (found.max_nodes, found.why_no_more) == (
        nodes,
        f"QOS normal allows a job at most {words}",
    )


def test_nodes_that_it_holds_and_does_not_use_count_but_licences_do_not_multiply():
    assert terms(limit=("MaxTRESPerJob", "node", 9), used=3).max_nodes == 8
    assert terms(limit=("MaxTRESPerJob", "license/matlab", 1)).max_nodes == 64


def test_a_limit_that_it_shares_with_other_jobs_is_named():
    assert terms(limit=("MaxTRESPerUser", "cpu", 40)).max_nodes == 7
    found = terms(limit=("MaxJobsPerUser", "jobs", 2))
    assert found.max_nodes == 4
    assert found.why_no_more == (
        "the running jobs leave no room under MaxJobsPerUser of QOS normal, for each user"
    )


def test_expanders_are_no_submissions_however_they_end():
    grown = [job(1, 10, 10, 25, State.RESIZING, nodes=1), job(1, 25, 25, 40, nodes=1)]
    merged_by_hand = [
        job(2, 20, 20, 25, State.RESIZING, nodes=3),
        job(2, 25, 25, state=State.COMPLETED)._replace(allocation=Allocation()),
    ]
    leaked = job(3, 30, 30, 35, State.CANCELLED, nodes=1, name=EXPANDER_NAME)
    rows = sorted([*grown, *merged_by_hand, leaked], key=lambda row: row.submit)
    assert [(each.job_id, each.submit, each.end) for each in join_resized(rows)] == [(1, 10, 40)]
