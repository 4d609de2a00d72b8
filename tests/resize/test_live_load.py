"""From a projection to a decision: which nodes a job may take, and whom a shrink would help."""

from dataclasses import replace

import pytest

from projection.queues import NOW, pending, project, running, site_of
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.resizing import Action, SyncPoint
from swhen.jobs.site import Reservation
from swhen.resize.grant_table import GrantTable
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import SizeLimits
from swhen.service.resizing import partition_state
from swhen.service.resizing.jobs import MalleableJob
from swhen.service.resizing.partition_state import NotPolledError, load_on
from swhen.slurm.resizing import JobAllocation

SITE = site_of(6)


def allocation(job):
    hosts = expand_hosts(job.allocation.node_list)
    request = job.request._replace(nodes=len(hosts))
    return JobAllocation(job.job_id, "RUNNING", request, job.submit, job.start, 0, "", hosts=hosts)


def load(parts, others=(), idle="", site=SITE):
    main, *companions = map(allocation, parts)
    projection = project(site, [*parts, *others])
    return load_on(MalleableJob(main, 0, tuple(companions)), projection, NOW, set(idle.split()))


def verdict(load):
    """The job has an hour's work left."""
    point = SyncPoint(1, len(load.held), 1, 100, 100, 3600)
    return GrantTable(ResizeSettings()).check(point, SizeLimits(1, 6, 36_000), load, NOW)


def grown():
    companion = running(2, 600, SITE, "n3,n4", 8)._replace(companion_of=1)
    return [running(1, 600, SITE, "n1,n2", 8), companion]


def test_only_nodes_that_are_like_its_own_and_stay_open_are_offered():
    nodes = [replace(node, features=("ib",)) for node in site_of(8).named_nodes]
    nodes[1], nodes[2] = replace(nodes[1], features=()), replace(nodes[2], cpus=2)
    soon, late = (
        Reservation(name, NOW + begins, NOW + 10**5, 1, node_list=name)
        for name, begins in (("n4", 3000), ("n5", 4000))
    )
    site = replace(site_of(8), named_nodes=tuple(nodes), reservations=(soon, late))
    main = running(1, 60, site, "n1", 4, constraint="ib", nodelist="n1")
    just_ended = running(2, 60, site, "n6", 1)
    assert load([main], [just_ended], "n2 n3 n4 n5 n6 n7", site).idle == ["n5", "n7"]


@pytest.mark.parametrize("is_long", [False, True])
def test_it_takes_the_idle_nodes_that_a_waiting_job_cannot_use(is_long, monkeypatch):
    if is_long:
        monkeypatch.setattr(partition_state, "_MAX_JOBS_ROLLED_OUT", 2)
    main, other = running(1, 600, SITE, "n1", 4), running(2, 1, SITE, "n2,n3", 8)
    waiting = pending(3, 600, SITE, nodes=3, is_exclusive=True, nodelist="n2,n3,n4")
    seen = load([main], [other._replace(start=NOW - 58), waiting], "n4 n5 n6")
    assert bool(seen.outlook.rolled_out) is is_long
    assert verdict(seen).hosts == ("n5", "n6")


@pytest.mark.parametrize(("wanted", "size"), [("n4", 3), ("n3", 2), ("n1", 4), ("n5", 4)])
def test_it_shrinks_only_if_the_very_nodes_that_it_gives_back_let_the_job_start(wanted, size):
    others = running(3, 600, SITE, "n5,n6", 8), pending(4, 60, SITE, nodelist=wanted)
    found = verdict(load(grown(), others))
    assert (found.action, found.nodes) == (Action.STAY if size == 4 else Action.SHRINK, size)


def test_nothing_is_decided_on_a_poll_from_before_its_last_resize():
    main, companion = grown()
    malleable = MalleableJob(allocation(main), 0, (allocation(companion),))
    with pytest.raises(NotPolledError):
        load_on(malleable, project(SITE, [main]), NOW, set())


def test_in_the_roll_outs_a_companion_ends_with_its_job():
    main = running(1, 10, SITE, "n1,n2,n3", 12)
    companion = running(2, 12, SITE, "n4,n5,n6", 12)._replace(companion_of=1)
    ends = project(SITE, [main, companion]).futures.ends
    assert (ends[:, 0] == ends[:, 1]).all()
    assert ends.max() < 11 * 60
