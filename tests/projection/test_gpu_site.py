"""What a GPU cluster adds to an invented queue: shards, caps, licences, and their wording."""

from dataclasses import replace

import numpy as np
import pytest

from projection.queues import NOW, capped, minutes_until, new, pending, project, running, site_of
from swhen.jobs.forecast import NoStartError, Status
from swhen.jobs.job import PendingInfo, State
from swhen.jobs.site import Reservation
from swhen.jobs.slurm_conf import SlurmConf
from swhen.service.queue.job_diff import merge
from swhen.slurm.scontrol import parse_reservations

ONE_NODE = site_of(1)


def with_gres(site, *gres):
    nodes = (replace(node, gres=each) for node, each in zip(site.named_nodes, gres, strict=True))
    return replace(site, named_nodes=tuple(nodes))


def test_a_job_gets_no_more_shards_on_a_node_than_one_gpu_has():
    site = with_gres(ONE_NODE, {"gpu": 8, "shard": 32})
    assert minutes_until(project(site, []), new(10, site, gres="shard:4")) == 0
    with pytest.raises(NoStartError, match="no node with 5 or more of the GRES shard on one GPU"):
        project(site, []).of_new_job([new(10, site, gres="shard:5")])
    spanning = replace(site, config=SlurmConf(shares_span_gpus=True))
    assert minutes_until(project(spanning, []), new(10, site, gres="shard:5")) == 0


@pytest.mark.parametrize(("share", "count"), [("shard", 8), ("mps", 200)])
def test_a_job_with_a_share_of_a_gpu_keeps_others_from_having_it_whole(share, count):
    site = with_gres(ONE_NODE, {"gpu": 2, share: count})
    projection = project(site, [running(1, 60, site, "n1", 1, gres=f"{share}:1")])
    assert [minutes_until(projection, new(10, site, gpus_per_node=n)) for n in (1, 2)] == [0, 60]


def test_a_suspended_job_keeps_its_memory_but_not_its_cpus():
    job = running(1, 60, ONE_NODE, "n1", 4, memory_per_node_mb=3000)
    projection = project(ONE_NODE, [job._replace(state=State.SUSPENDED)])
    asked = (new(10, ONE_NODE, tasks=4, memory_per_node_mb=mb) for mb in (1000, 2000))
    assert [minutes_until(projection, each) for each in asked] == [0, 60]


def test_an_exclusive_job_counts_all_the_gpus_of_its_node_against_a_cap():
    site = with_gres(site_of(2), {"gpu": 8}, {"gpu": 8})
    job = running(1, 60, site, "n1", 4, gpus_per_node=1, is_exclusive=True)
    projection = project(site, [job], limits=capped("MaxTRESPerUser", "gres/gpu", 8))
    assert minutes_until(projection, new(10, site, gpus_per_node=1)) == 60


def test_gpus_that_were_edited_just_before_a_start_are_kept():
    before = pending(1, 60, ONE_NODE, gpus_per_node=8)
    assert merge(before, running(1, 60, ONE_NODE, "n1", 1, gpus_per_node=1)).request.gpus == 1


def test_reserved_licences_are_read():
    line = "ReservationName=r StartTime=1 EndTime=9 Nodes=(null) Flags=ANY_NODES Licenses="
    found = parse_reservations(f"{line}ansys:2,matlab@db\n{line}(null)")
    assert [each.licenses for each in found] == [(("ansys", 2), ("matlab@db", 1)), ()]


@pytest.mark.parametrize(
    ("begins", "count", "limit", "expected"),
    [(0, 2, 10, 0), (0, 3, 10, 30), (0, 4, 10, 120), (60, 4, 20, 30), (60, 4, 40, 120)],
)
def test_reserved_licences_are_kept_from_other_jobs(begins, count, limit, expected, outlook):
    kept = Reservation("r", NOW + 60 * begins, NOW + 7200, 0, licenses=(("ansys", 1),))
    site = site_of(2, licenses={"ansys": 4}, reservations=(kept,))
    holder = running(1, 30, site, "n1", 1, licenses="ansys:1")
    asked = {"licenses": f"ansys:{count}"}
    assert minutes_until(project(site, [holder]), new(limit, site, **asked)) == expected
    projection = project(site, [holder, job := pending(2, limit, site, **asked)])
    assert minutes_until(projection, job) == expected
    assert ("reserved for others" in outlook(job, projection).why) == (expected == 120)


def test_a_deadline_that_is_likely_missed_is_named(outlook):
    job = pending(2, 30, ONE_NODE, deadline=NOW + 6000)
    projection = project(ONE_NODE, [running(1, 60, ONE_NODE, "n1", 4), job])
    assert outlook(job, projection).start
    projection.futures.starts[1:, projection.task_of(job)[1]] = np.inf
    said = outlook(job, projection)
    assert (said.forecast.status, said.start) == (Status.BLOCKED, None)
    assert said.why.endswith("Slurm then cancels it for its deadline")


@pytest.mark.parametrize(("minutes", "waits_on"), [(5, True), (90, False)])
def test_an_earlier_begin_time_is_offered_only_where_it_is_the_last_obstacle(
    minutes, waits_on, outlook
):
    job = pending(2, 30, ONE_NODE, waiting=PendingInfo("BeginTime", begin=NOW + 60 * minutes))
    said = outlook(job, project(ONE_NODE, [running(1, 60, ONE_NODE, "n1", 4), job]))
    assert ("wait its turn" in said.why, "starttime" in said.help) == (waits_on, not waits_on)


@pytest.mark.parametrize(("cpus", "waits_on"), [(4, True), (1, False)])
def test_a_dependency_that_is_not_the_last_obstacle_says_so(cpus, waits_on, outlook):
    job = pending(3, 30, ONE_NODE, waiting=PendingInfo("Dependency", "afterok:1"), tasks=cpus)
    others = [running(1, 10, ONE_NODE, "n1", 1), running(2, 60, ONE_NODE, "n1", 1)]
    assert ("wait its turn" in outlook(job, project(ONE_NODE, [*others, job])).why) == waits_on


def test_a_job_that_is_backfilled_ahead_is_not_what_another_waits_for(outlook):
    site = site_of(2)
    wide = pending(2, 60, site, nodes=2, max_nodes=2, tasks=8)
    projection = project(site, [running(1, 60, site, "n1", 4), wide, pending(3, 30, site)])
    assert outlook(wide, projection).waits_for == (1,)


def test_a_job_whose_nodes_are_drained_is_told_of_another_type_of_gpu(outlook):
    site = with_gres(site_of(2), {"gpu": 1, "gpu:a100": 1}, {"gpu": 1, "gpu:h100": 1})
    working, drained = site.named_nodes
    site = replace(
        site,
        named_nodes=(working, replace(drained, is_in_service=False)),
        nodes=tuple(replace(site.nodes[0], count=1, gpus={kind: 1}) for kind in ("a100", "h100")),
    )
    job = pending(1, 30, site, waiting=PendingInfo("ReqNodeNotAvail"), gpus=1, gpu_type="h100")
    assert "--gpus=a100:1 would start it" in outlook(job, project(site, [job])).help
