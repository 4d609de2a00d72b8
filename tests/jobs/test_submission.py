from dataclasses import replace

import pytest

from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.submission import NO_LIMIT, Submission
from swhen.jobs.totals import partitions_for, to_request
from verdicts import objection

SITE = Site(
    partitions=(
        Partition("main", is_default=True, default_time=1800, max_time=7200, memory_per_cpu_mb=100),
        Partition("gpu", max_time=3600, max_nodes=2),
        Partition("old", is_up=False),
    ),
    nodes=(
        NodeGroup(10, ("main", "old"), cpus=8, memory_mb=1000),
        NodeGroup(3, ("gpu", "main"), cpus=16, memory_mb=4000, gpus={"a100": 4}),
    ),
)


def request(site=SITE, **options):
    submission = Submission(**options)
    return to_request(submission, partitions_for(submission, site)[0], site)


def test_an_empty_submission_gets_the_defaults():
    assert request()[1:8] == ("main", 1800, 1, 1, 0, "", 100)


def test_without_a_default_time_the_limit_is_the_most_allowed():
    assert request(partition="gpu").time_limit == 3600


def test_a_limit_is_rounded_up_to_a_minute():
    assert request(time_limit=61).time_limit == 120


@pytest.mark.parametrize(
    ("options", "cpus", "nodes", "gpus"),
    [
        ({"nodes": 3}, 3, 3, 0),
        ({"tasks": 20}, 20, 1, 0),
        ({"tasks": 5, "cpus_per_task": 6}, 30, 1, 0),
        ({"nodes": 2, "tasks_per_node": 4, "cpus_per_task": 2}, 16, 2, 0),
        ({"nodes": 2, "gpus_per_node": 3}, 2, 2, 6),
        ({"tasks": 3, "gpus_per_task": 2}, 3, 1, 6),
    ],
)
def test_amounts_are_totals(options, cpus, nodes, gpus):
    assert request(**options)[3:6] == (cpus, nodes, gpus)


def test_where_a_log_counts_only_processors_nodes_are_whole():
    asked = request(Site(cpus_per_node=16), nodes=4, partition="any")
    assert (asked.cpus, asked.nodes, asked.partition) == (64, None, "")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"nodes": 13}, ""),
        ({"time_limit": 9000, "time_min": 600}, ""),
        ({"reservation": "nope"}, "there is no reservation 'nope'"),
        ({"partition": "mian"}, "there is no partition 'mian'; there are: main, gpu, old"),
        ({"time_limit": 7260}, "partition main allows a time limit of at most 2:00:00"),
        ({"time_limit": NO_LIMIT}, "partition main allows a time limit of at most 2:00:00"),
        ({"partition": "gpu", "nodes": 3}, "partition gpu allows a job at most 2 nodes, not 3"),
        ({"nodes": 14}, "partition main has 13 nodes, not 14"),
        ({"nodes": 4, "tasks": 128}, ""),
        ({"tasks": 129}, "partition main has at most 128 CPUs, not 129"),
        ({"max_nodes": 4, "tasks": 57}, "partition main has at most 56 CPUs on 4 nodes, not 57"),
        ({"cpus_per_task": 17}, "partition main has no node with 17 or more CPUs"),
        ({"gpus_per_node": 5}, "partition main has no node with 5 or more GPUs"),
        ({"gpus": 1, "gpu_type": "h100"}, "partition main has no node with h100 GPUs"),
        (
            {"nodes": 4, "memory_per_node_mb": 2000},
            "partition main has 3 nodes with 2,000 or more MB of memory, not 4",
        ),
    ],
)
def test_obstacles(options, reason):
    assert objection(Submission(**options), SITE) == reason


def test_a_site_survives_being_stored():
    site = replace(SITE, name="x", total_cpus=3)
    assert Site.from_dict(site.to_dict()) == site
