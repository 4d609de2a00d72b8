"""The parts of live dispatch whose right answers can be worked out by hand."""

import pytest

from support import job
from swhen.history.store import open_store
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.totals import to_request
from swhen.service.dispatching.capacity import FreeCapacity, surely_fits
from swhen.service.dispatching.job_updater import STEERED, DesiredState, JobUpdater
from swhen.slurm import control, scontrol
from swhen.slurm.command import SlurmError

SITE = Site(
    partitions=(Partition("all"), Partition("gpu"), Partition("odd", has_other_limits=True)),
    nodes=(
        NodeGroup(3, ("all", "odd"), cpus=6, memory_mb=600, unavailable=1),
        NodeGroup(1, ("all", "gpu"), cpus=4, memory_mb=4000, gpus={"a100": 2}),
    ),
)


@pytest.mark.parametrize(
    ("options", "fits"),
    [
        ({"tasks": 16}, True),
        ({"tasks": 17}, False),
        ({"tasks": 4, "cpus_per_task": 4}, False),
        ({"tasks": 7, "max_nodes": 1}, False),
        ({"nodes": 3, "tasks_per_node": 5}, False),
        ({"nodes": 2, "tasks_per_node": 5}, True),
        ({"tasks": 7, "memory_per_cpu_mb": 500}, False),
        ({"nodes": 2, "memory_per_node_mb": 700}, False),
        ({"gpus": 2}, True),
        ({"tasks": 3, "gpus_per_task": 1}, False),
        ({"partition": "odd"}, False),
    ],
)
def test_only_a_layout_that_exists_surely_fits(options, fits):
    shape = Submission(**{"partition": "all"} | options)
    assert surely_fits(to_request(shape, shape.partition, SITE), shape, SITE) is fits


def test_partitions_that_share_nodes_share_their_free_capacity():
    capacity = FreeCapacity(
        SITE, [job(1, 1, 2, partition="gpu", cpus=2, gpus=2), job(2, 1, 2, 3, cpus=9)]
    )
    asked = [{"cpus": 14}, {"cpus": 15}, {"gpus": 1}]
    assert [capacity.holds(job(0, 0, partition="all", **a).request) for a in asked] == [
        True,
        False,
        False,
    ]


class Controller:
    """Fails as Slurm sometimes does: it refuses the first change of job 2, and ignores job 4."""

    def __init__(self):
        self.factors, self.calls = {1: 0, 2: 0, 3: 99, 4: 0}, []

    def site_factors(self):
        self.calls.append("read")
        return dict(self.factors)

    def set_site_factor(self, job_id, factor):
        self.calls.append(job_id)
        if self.calls.count(2) == 1 == job_id - 1:
            raise SlurmError("Resource temporarily unavailable")
        self.factors[job_id] = 0 if job_id == 4 else factor


def test_the_job_updater_reads_back_retries_gives_up_and_keeps_to_its_budget(tmp_path, monkeypatch):
    with open_store(tmp_path / "db", create=True) as store:
        slurm, pauses = Controller(), []
        updater = JobUpdater(tmp_path / "db", slurm, calls_a_minute=30)
        monkeypatch.setattr(updater._stopping, "wait", pauses.append)
        updater.aim(
            {1: DesiredState(10), 2: DesiredState(20), 3: DesiredState(30), 4: DesiredState(5)},
            frozenset(range(5)),
        )
        assert [updater.steer() for _ in range(4)] == [3, 2, 1, 0]
        assert [call for call in slurm.calls if call != "read"] == [2, 1, 4, 2, 4, 4]
        assert pauses == [2] * len(slurm.calls)
        assert slurm.factors == {1: 10, 2: 20, 3: 99, 4: 0}
        assert store.meta(STEERED) == [1, 2, 4]


def test_it_will_not_start_beside_a_site_factor_plugin(monkeypatch):
    config = {"PriorityType": "priority/multifactor", "PrioritySiteFactorPlugin": "site_factor/x"}
    monkeypatch.setattr(scontrol, "read_config", lambda timeout: config)
    assert "site_factor/x would overwrite" in control.Control(1).why_unfit()
