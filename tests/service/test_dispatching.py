"""The parts of live dispatch whose right answers can be worked out by hand."""

import math
import os

import pytest

from support import job
from swhen.history.store import open_store
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.totals import to_request
from swhen.service.config import Config
from swhen.service.dispatching.capacity import FreeCapacity, surely_fits
from swhen.service.dispatching.job_updater import JobUpdater
from swhen.service.dispatching.partition_lists import lists_to_try
from swhen.service.dispatching.site_factors import STEERED, SiteFactors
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


def test_site_factors_are_read_back_tried_again_and_given_up(tmp_path):
    with open_store(tmp_path / "db", create=True) as store:
        factors = SiteFactors(tmp_path / "db", slurm := Controller())
        for tried in (3, 2, 1, 0):
            factors.aim([job(n, 1) for n in range(5)], {1: 10, 2: 20, 3: 30, 4: 5})
            assert (factors.step(20), factors.step(20)) == (tried, 0)
        assert [call for call in slurm.calls if call != "read"] == [2, 1, 4, 2, 4, 4]
        assert slurm.factors == {1: 10, 2: 20, 3: 99, 4: 0}
        assert store.meta(STEERED) == [1, 2, 4]


def test_the_highest_site_factor_is_reset_first_and_a_running_job_s_when_it_is_requeued(tmp_path):
    with open_store(tmp_path / "db", create=True) as store:
        store.set_meta(STEERED, [1, 3, 5, 6])
        factors = SiteFactors(tmp_path / "db", slurm := Controller())
        slurm.factors = {1: 10, 3: 30, 7: 70}
        jobs = [job(1, 1), job(3, 1), job(5, 1, 2), job(6, 1, 2, 3), job(7, 1)]
        for _ in range(3):
            factors.aim(jobs, {})
            factors.step(1)
        assert store.meta(STEERED) == [5]
        factors.aim([job(5, 1)], {})
        factors.step(1)
        assert [call for call in slurm.calls if call != "read"] == [3, 1, 5]


@pytest.mark.parametrize(
    ("states", "fitting", "lists"),
    [
        ("UP UP UP", "abc", ["a,b,c"]),
        ("UP DOWN -", "abc", ["a,b", "a"]),
        ("- UP -", "abc", []),
        ("DRAIN DOWN UP", "abc", ["b,c", "c"]),
        ("DRAIN DOWN INACTIVE", "abc", []),
        ("UP DRAIN UP", "abc", []),
        ("UP DRAIN UP", "c", ["a,c", "c"]),
        ("UP INACTIVE -", "ab", ["a"]),
        ("UP INACTIVE DOWN", "bc", []),
    ],
)
def test_no_list_takes_from_a_job_in_b_its_chance_to_start(states, fitting, lists):
    known = {name: state for name, state in zip("abc", states.split(), strict=True) if state != "-"}
    assert lists_to_try(list("abc"), ["b"], set(fitting), known) == lists


@pytest.mark.parametrize(
    ("parameters", "user", "rate"),
    [
        ("(null)", 7, math.inf),
        ("enable_configless,rl_enable", 7, 2),
        ("RL_ENABLE,rl_refill_rate=10,rl_refill_period=4", 7, 2.5),
        ("rl_enable", 64030, math.inf),
    ],
)
def test_slurm_s_rate_limit_is_read_from_its_settings(parameters, user, rate, monkeypatch):
    config = {"SlurmctldParameters": parameters, "SlurmUser": "slurm(64030)"}
    monkeypatch.setattr(scontrol, "read_config", lambda timeout: config)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert control.Control(1).rate_limit() == rate


def test_it_will_not_start_beside_a_site_factor_plugin(monkeypatch):
    config = {"PriorityType": "priority/multifactor", "PrioritySiteFactorPlugin": "site_factor/x"}
    monkeypatch.setattr(scontrol, "read_config", lambda timeout: config)
    assert "site_factor/x would overwrite" in control.Control(1).why_unfit()


@pytest.mark.parametrize(("rate_limit", "pause"), [(math.inf, 0.5), (2, 1)])
def test_changes_keep_to_their_budget_and_to_half_of_slurm_s(rate_limit, pause, monkeypatch):
    updater, pauses = JobUpdater(Config()), []
    updater.close()
    monkeypatch.setattr(control, "run", lambda command, timeout, proof: "")
    monkeypatch.setattr(updater._control, "rate_limit", lambda: rate_limit)
    monkeypatch.setattr(updater._stopping, "wait", pauses.append)
    updater._check_slurm()
    updater._control.set_site_factor(1, 1)
    updater._control.site_factors()
    assert pauses == [pause, pause]
