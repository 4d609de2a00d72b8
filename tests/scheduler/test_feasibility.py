"""Sizes and refusals whose right answers follow from a site's settings."""

from dataclasses import replace

import pytest

from swhen.jobs.associations import AccountingLimits, Association, JobLimits, Qos
from swhen.jobs.site import Node, Partition, Reservation, Site
from swhen.jobs.slurm_conf import SlurmConf
from swhen.jobs.submission import Submission
from swhen.sched.feasibility import as_accepted, needs_absent_nodes
from swhen.sched.nodes import node_table
from swhen.slurm.scontrol import parse_reservations
from verdicts import allocation, demand_of, objection

GPUS = {"gpu": 2, "gpu:a100": 2, "shard": 8, "lscratch": 800 * 2**30}
SITE = Site(
    "here",
    (
        Partition("main", is_default=True, max_time=7200, memory_per_cpu_mb=1000),
        Partition("lab", allow_accounts=("science",), deny_qos=("low",), qos="small"),
        Partition("dear", billing_weights={"cpu": 1, "mem": 0.001, "gres/gpu": 10}),
    ),
    reservations=(Reservation("course", 0, 9, 1, node_list="n1", users=("bo",)),),
    named_nodes=(
        *(Node(f"n{at}", ("main", "lab"), 8, 16000, features=("old",)) for at in (1, 2)),
        Node("g1", ("main", "dear"), 8, 64000, GPUS, ("new",)),
        Node("g2", ("main",), 8, 64000, GPUS, ("new",), is_in_service=False),
    ),
    licenses={"matlab": 2},
)
QOS = {
    "normal": Qos({("MaxTRESPerUser", "gres/gpu"): 3, ("MaxSubmitJobsPerUser", "jobs"): 50}),
    "low": Qos({("MaxWall", "minutes"): 30}, priority=5),
    "small": Qos({("MaxTRESPerJob", "cpu"): 4}),
    "long": Qos({("MaxWall", "minutes"): 600}, flags=frozenset({"PartitionTimeLimit"})),
    "over": Qos({("MaxTRESPerJob", "cpu"): 8}, flags=frozenset({"OverPartQOS"})),
    "secret": Qos(),
}
ADA = Association("normal", allowed_qos=frozenset(QOS) - {"secret"})
LIMITS = AccountingLimits(
    {"ada": "lab1"},
    {("ada", "lab1", ""): ADA, ("ada", "arts", ""): ADA},
    dict.fromkeys(QOS, JobLimits()),
    needs_association=True,
    enforces_limits=True,
    accounts={"lab1": Association(settings={("GrpTRES", "cpu"): 20}, parent="science")},
    qos_rules=QOS,
    enforces_qos=True,
)


def asked(**options):
    return Submission(**{"user": "ada"} | options)


@pytest.mark.parametrize(
    "options",
    [
        {"partition": "lab", "account": "LAB1", "qos": "Normal"},
        {"partition": "lab", "qos": "low,normal"},
        {"qos": "long", "time_limit": 36000},
        {"partition": "lab", "qos": "over", "tasks": 8},
        {"clusters": "there,here", "array": "0-1000:500%2000", "licenses": "matlab:2"},
        {"user": "root", "reservation": "course"},
        {"nodelist": "n[1-2]", "nodes": 1, "max_nodes": 1},
    ],
)
def test_what_slurm_runs_is_not_refused(options):
    limits = replace(LIMITS, needs_association="user" not in options)
    assert objection(asked(**options), SITE, limits) == ""


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"qos": "nope"}, "there is no QOS 'nope'"),
        ({"qos": "normal,secret"}, "ada may not use QOS secret in account lab1"),
        ({"partition": "lab", "qos": "low"}, "partition lab is not open to QOS low"),
        ({"partition": "lab", "account": "arts"}, "partition lab is not open to account arts"),
        ({"account": "law"}, "ada has no association with account law in partition main"),
        ({"reservation": "course"}, "reservation course is not open to ada"),
        ({"constraint": "old&nwe"}, "no node has the feature 'nwe'"),
        ({"prefer": "nwe"}, "no node has the feature 'nwe' of --prefer"),
        ({"user": "eve"}, "eve has no default account in Slurm's accounting"),
        ({"partition": "lab", "gpus": 1}, "partition lab has no node with GPUs"),
        ({"gres": "fpga"}, "no node has the GRES 'fpga'"),
        ({"licenses": "ansys"}, "there is no licence 'ansys'"),
        ({"licenses": "matlab:3"}, "the cluster has 2 matlab licences, not 3"),
        ({"exclude": "n[1-3]"}, "there is no node 'n3'"),
        ({"nodelist": "n[1-"}, "'n[1-' is not a list of nodes"),
        ({"partition": "lab", "nodelist": "g1"}, "node g1 is not in partition lab"),
        ({"nodelist": "n1", "gpus_per_node": 1}, "node n1 is not one with 1 or more GPUs"),
        ({"clusters": "there"}, "the job is for the cluster there, and this is here"),
        ({"array": "1-1001"}, "an array's highest index must be below 1,001, not 1,001"),
        ({"qos": "low", "time_limit": 3600}, "QOS low allows a job at most 0:30:00"),
        ({"partition": "lab", "tasks": 5}, "QOS small allows a job at most 4 CPUs"),
        ({"gpus_per_task": 1}, "--gpus-per-task needs --ntasks or --gpus"),
        (
            {"constraint": "old", "memory_per_node_mb": 20000},
            "partition main has no node with old and with 20,000 or more MB of memory",
        ),
        (
            {"constraint": "[old|new]", "nodes": 3},
            "partition main has too few nodes with any one choice of [old|new]",
        ),
        (
            {"array": "1-51"},
            "QOS normal, for each user, allows at most 50 jobs in the queue"
            " (MaxSubmitJobsPerUser), not 51",
        ),
        (
            {"gpus": 4},
            "QOS normal, for each user, allows at most 3 GPUs at a time (MaxTRESPerUser),"
            " and this job alone needs 4",
        ),
        (
            {"tasks": 21},
            "account lab1 allows at most 20 CPUs at a time (GrpTRES), and this job alone needs 21",
        ),
    ],
)
def test_a_refusal_names_its_cause(options, reason):
    assert objection(asked(**options), SITE, LIMITS) == reason


def test_older_releases_know_neither_sub_accounts_nor_lists_of_qos():
    site = replace(SITE, config=SlurmConf(version=(22, 5)))
    assert "not open to account lab1" in objection(asked(partition="lab"), site, LIMITS)
    assert objection(asked(qos="low,normal"), site, LIMITS) == "there is no QOS 'low,normal'"


def test_hidden_associations_close_nothing():
    hidden = AccountingLimits(qos=LIMITS.qos, qos_rules=QOS, is_partial=True, enforces_qos=True)
    assert objection(asked(partition="lab", account="lab1"), SITE, hidden) == ""


def test_a_queued_job_has_its_rights_but_must_still_fit():
    job = asked(partition="lab", account="arts")
    assert objection(job, SITE, LIMITS, is_queued=True) == ""
    assert "has 2 nodes, not 3" in objection(job._replace(nodes=3), SITE, LIMITS, is_queued=True)


@pytest.mark.parametrize(
    ("options", "qos", "minutes"),
    [
        ({}, "normal", 120),
        ({"qos": "low"}, "low", 30),
        ({"qos": "long"}, "long", 600),
        ({"qos": "normal,low", "time_limit": 61}, "low", 2),
        ({"qos": "low,normal", "time_limit": 3600}, "normal", 60),
        ({"time_limit": 9000, "time_min": 600}, "normal", 120),
    ],
)
def test_the_qos_and_the_time_limit(options, qos, minutes):
    demand = demand_of(asked(**options), SITE, LIMITS)
    assert (demand.account, demand.qos, demand.time_limit) == ("lab1", qos, 60 * minutes)


def test_shards_and_large_counts_of_a_gres_are_counted():
    tres = allocation(asked(gres=f"shard:3,lscratch:{100 * 2**30}"), SITE)
    assert (tres["gres/shard"], tres["gres/lscratch"]) == (3, 100 * 2**30)
    assert "gres/gpu" not in tres
    assert "no node with" in objection(asked(gres=f"lscratch:{801 * 2**30}"), SITE)


@pytest.mark.parametrize(
    ("settings", "threads", "options", "cpus", "memory"),
    [
        ({"is_exclusive": True}, 1, {}, 16, 16000),
        ({"max_memory_per_cpu_mb": 8000}, 2, {"memory_per_node_mb": 102400}, 14, 102400),
        ({"cpus_per_gpu": 3}, 1, {"gpus_per_node": 2}, 6, 6000),
        ({"memory_per_gpu_mb": 5000}, 1, {"gpus_per_node": 2}, 1, 10000),
        ({}, 2, {}, 2, 2000),
        ({}, 2, {"tasks": 4, "threads_per_core": 1}, 8, 4000),
    ],
)
def test_a_job_gets_more_than_it_asks_for(settings, threads, options, cpus, memory):
    partition = Partition("main", is_default=True, memory_per_cpu_mb=1000, **settings)
    node = Node("n1", ("main",), 16, 131072, {"gpu": 2}, threads_per_core=threads)
    tres = allocation(asked(**options), Site("here", (partition,), named_nodes=(node,)))
    assert (tres["cpu"], tres["mem"]) == (cpus, memory)


def test_billing_follows_the_weights():
    job = asked(partition="dear", tasks=2, gpus=1, memory_per_node_mb=3000)
    assert allocation(job, SITE)["billing"] == 15
    assert allocation(asked(tasks=2), SITE)["billing"] == 2


def test_nodes_out_of_service_are_not_a_refusal():
    def absent(gpus):
        return needs_absent_nodes(demand_of(asked(gpus=gpus), SITE), node_table(SITE))

    assert absent(3) == "the job needs nodes that are down or drained (1 of 4 in main)"
    assert absent(2) == absent(5) == objection(asked(gpus=3), SITE) == ""


def test_a_queued_jobs_most_nodes_give_way_only_if_that_makes_it_fit():
    def most(tasks):
        job = asked(nodes=1, max_nodes=1, tasks=tasks)
        return as_accepted(job, "main", node_table(SITE), LIMITS).max_nodes

    assert (most(8), most(9), most(99)) == (1, None, 1)


def test_absurd_counts_are_refused():
    for options in {"tasks": 2**62, "cpus_per_task": 2**62}, {"gpus": 2**63}, {"nodes": 2**40}:
        assert objection(asked(**options), SITE).startswith("partition main has ")


def test_equal_sites_share_a_table():
    assert node_table(SITE) is node_table(replace(SITE))
    assert node_table(SITE) is not node_table(replace(SITE, licenses={}))


@pytest.mark.parametrize(
    ("access", "barred"),
    [
        ("AllowedPartitions=(null) QOS=normal,low", ""),
        ("AllowedPartitions=main QOS=-low", ""),
        ("AllowedPartitions=(null) QOS=low", "QOS normal"),
        ("AllowedPartitions=-main QOS=(null)", "partition main"),
    ],
)
def test_a_reservation_for_some_qos_or_partitions(access, barred):
    shown = f"ReservationName=r StartTime=0 EndTime=9 Nodes=n1 Flags= {access} Users=(null)"
    site = replace(SITE, reservations=tuple(parse_reservations(shown)))
    said = objection(asked(reservation="r"), site, LIMITS)
    assert said == (barred and f"reservation r is not open to {barred}")


def test_a_choice_of_licences_is_taken_from_25_05():
    either, old = asked(licenses="matlab:3|matlab:1"), SlurmConf(version=(24, 11))
    assert objection(either, SITE, LIMITS) == ""
    assert "there is no licence" in objection(either, replace(SITE, config=old), LIMITS)
