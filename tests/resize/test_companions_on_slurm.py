"""Grants of companions, on a real Slurm of four nodes that has limits and permits no merge.
The tests play the job's part."""

import json
import time
from contextlib import contextmanager

import pytest

from real_slurm import real_slurm
from resize.by_hand import WHOLE, Malleable, daemon_with, refusal_of, reload
from support import ADA, eventually, needs_root
from swhen.history.store import open_store
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.resizing import COMPANION_NAME, Action, companion_comment, main_job
from swhen.sandbox.layout import default_site_file
from swhen.slurm.accounting import read_window

ACTIVE = {"mode": "active"}
SPED_UP = 500_000_000


@pytest.fixture(scope="module")
def cluster(needs_real_slurm):
    site = default_site_file(4)
    lines = [
        "AccountingStorageEnforce=limits",
        "SchedulerParameters=batch_sched_delay=0,bf_interval=2",
    ]
    accounts = ["add account lab", "add user $USER Account=lab", f"add user {ADA} Account=lab"]
    site = site.model_copy(update={"slurm": [*site.slurm, *lines], "sacctmgr": accounts})
    with real_slurm(synthetic=False, site=site, settings={"resize": ACTIVE}) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.empty()


class WithCompanions(Malleable):
    def __init__(self, slurm, nodes, *options):
        super().__init__(slurm, nodes, "-t30", *options)
        self.companions = []

    @property
    def nodes(self):
        return sum(int(self.slurm.field(each, "%D")) for each in (self.id, *self.companions))

    def check(self, *arguments, **more):
        own = {"takes_companions": True, "companions": tuple(self.companions)}
        return super().check(*arguments, **{"iterations_left": 5000} | own | more)

    def granted(self, **more):
        return eventually(lambda: (v := self.check(**more)).action is Action.EXPAND and v)

    def submit(self, hosts, *options, user=None):
        """It outlives its main job, as the launcher's would not."""
        asked = ["-J", COMPANION_NAME, f"--comment={companion_comment(self.id)}", "-p", "main"]
        asked += ["-t31", f"-N{len(hosts)}", f"--nodelist={','.join(hosts)}"]
        return self.slurm.submit(*WHOLE, *asked, *options, user=user)

    def take(self, hosts, *options):
        companion = self.submit(hosts, *options)
        self.slurm.wait_for(companion, "RUNNING")
        self.call("claim", self.id, companion)
        self.companions.append(companion)
        return companion

    def grow(self, to):
        companion = self.take(self.granted(sizes=(self.nodes, to)).hosts)
        self.settle()
        return companion


def standing(slurm, job_id):
    """The job that it is marked as a companion of, and whether it has been sped up."""
    shown = slurm.run("squeue", "-hj", job_id, "-O", "admin_comment:40,PriorityLong").stdout
    *comment, priority = shown.split()
    return main_job(" ".join(comment)), int(priority) >= SPED_UP


def families(store, first):
    """The submissions from this id on, each with its companions."""
    jobs = (each for each in store.jobs.read() if each.job_id >= first)
    return {each.job_id: [part.job_id for part in each.companions] for each in jobs}


def wait_for_accounting(slurm, monkeypatch, expected):
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
    with open_store(slurm.folder / f"accounted-{min(expected)}.db", create=True) as store:

        def is_accounted():
            store.jobs.add(read_window(int(time.time()) - 3600, int(time.time()) + 60, timeout=60))
            return families(store, min(expected)) == expected

        eventually(is_accounted)


@contextmanager
def qos_limit(slurm, name, value, unset="-1"):
    change = "sacctmgr -i modify qos normal set"
    with slurm.undone(f"{change} {name}={value}", f"{change} {name}={unset}"):
        yield


def test_a_job_borrows_nodes_gives_them_back_and_is_one_job_throughout(slurm, monkeypatch):
    job, other = WithCompanions(slurm, 1), slurm.submit("-N1", *WHOLE, "-t20")
    slurm.wait_for(other, "RUNNING")
    waiting = slurm.submit("-N3", *WHOLE)
    eventually(lambda: slurm.field(waiting, "%r") == "Resources")
    slurm.wait_for_polls()
    verdict = job.granted(iterations_left=15_000)
    assert (verdict.by_companion, verdict.hosts) == (True, ("n3", "n4"))
    companion = job.take(verdict.hosts, "--gres=gpu:1")
    assert standing(slurm, companion) == (job.id, True)
    job.settle()
    assert job.sizes() == [1, 3]
    eventually(lambda: f"companion of job {job.id}" in slurm.swhen("job", companion).stdout)

    slurm.run("scancel", other)
    verdict = job.wait_for_verdict(Action.SHRINK)
    assert (verdict.nodes, f"job {waiting} " in verdict.reason) == (1, True)
    slurm.run("scancel", job.companions.pop())
    job.settle()
    slurm.wait_for(waiting, "RUNNING")
    slurm.empty()
    slurm.wait_for_polls()
    shown = json.loads(slurm.swhen("job", job.id, "--json").stdout)
    assert [size["nodes"] for size in shown["sizes"]] == [1, 3, 1]
    first, second, _ = shown["sizes"]
    borrowed = 2 * (second["until"] - second["since"])
    assert shown["node_seconds"] == shown["finish"] - first["since"] + borrowed > borrowed > 0
    assert slurm.swhen("job", job.id).stdout.endswith(" node-hours in all\n")

    expected = {job.id: [companion], other: [], waiting: []}
    with open_store(slurm.sandbox.db) as store:
        eventually(lambda: families(store, job.id) == expected)
        assert companion not in {each.key.base_id for each in store.snapshots.read()}
    wait_for_accounting(slurm, monkeypatch, expected)


def test_one_that_is_not_as_granted_is_an_ordinary_job_and_the_claim_says_why(slurm):
    job = WithCompanions(slurm, 1)
    ungranted = job.submit(["n4"])
    assert standing(slurm, ungranted) == (None, False)
    slurm.wait_for(ungranted, "RUNNING")
    (host,) = job.granted(sizes=(1, 2)).hosts
    (another,) = {"n2", "n3"} - {host}
    for hosts, options, why in [
        ([another], [], f"was granted {host}, not {another}"),
        ([host, another], [], "was granted 1 node more, not 2"),
        ([host], ["-t40"], "at most 3 minutes over what"),
        ([host], ["-p", "short"], "must have the partition, account and QOS"),
        ([host], ["-J", "mine"], "must be one job, with -J swhen-companion"),
        ([host], ["--hold"], "be free to start at once"),
    ]:
        wrong = job.submit(hosts, *options)
        assert standing(slurm, wrong) == (None, False), why
        assert why in refusal_of(job.call, "claim", job.id, ungranted)
        slurm.run("scancel", wrong)
    companion = job.take([host])
    assert standing(slurm, job.submit([host])) == (None, False)
    job.settle()
    slurm.wait_for_polls()
    assert [slurm.field(each, "%T") for each in (ungranted, companion)] == ["RUNNING"] * 2
    assert job.sizes() == [1, 2]
    assert refusal_of(job.check, nodes=3, companions=(companion, ungranted)).endswith("not 3")


@needs_root
def test_nobody_else_can_use_a_job_s_grant(slurm):
    job = WithCompanions(slurm, 1)
    hosts = job.granted(sizes=(1, 2)).hosts
    hers = job.submit(hosts, user=ADA)
    assert standing(slurm, hers) == (None, False)
    slurm.wait_for(hers, "RUNNING")
    assert refusal_of(job.call, "claim", job.id, hers).endswith("is not a running job of root")
    slurm.run("scancel", hers)
    assert standing(slurm, job.take(hosts)) == (job.id, True)


@pytest.fixture
def no_max_time(slurm):
    change = "scontrol update partition=main maxtime="
    usual = slurm.run("sinfo", "-hp", "main", "-o%l").stdout.strip()
    with slurm.undone(f"{change}UNLIMITED", f"{change}{usual}"):
        yield


@pytest.mark.parametrize(("own", "its"), [("UNLIMITED", "365-0"), ("365-0", "UNLIMITED")])
def test_the_year_that_backfill_gives_an_unlimited_job_is_no_limit(slurm, no_max_time, own, its):
    job = WithCompanions(slurm, 1)
    slurm.run("scontrol", "update", f"job={job.id}", f"timelimit={own}")
    slurm.wait_for_polls()
    companion = job.submit(job.granted(sizes=(1, 2)).hosts, "-t0")
    slurm.wait_for(companion, "RUNNING")
    slurm.run("scontrol", "update", f"job={companion}", f"timelimit={its}")
    job.call("claim", job.id, companion)
    assert standing(slurm, companion)[0] == job.id


def test_one_that_would_end_first_cannot_be_claimed_and_is_cancelled(slurm):
    job = WithCompanions(slurm, 1)
    companion = job.submit(job.granted().hosts, "-t20")
    slurm.wait_for(companion, "RUNNING")
    assert "must not reach its time limit before" in refusal_of(
        job.call, "claim", job.id, companion
    )
    job.settle("it was refused")
    slurm.wait_for(companion, "CANCELLED")


def test_the_limits_on_one_job_hold_for_the_sum_and_are_named(slurm):
    job = WithCompanions(slurm, 1, "--mincpus=2", "--mem=100")
    with qos_limit(slurm, "MaxTRESPerJob", "cpu=5", "cpu=-1"):
        eventually(lambda: "at most 5 CPUs" in job.check(sizes=(1, 3)).reason)
        greedy = job.submit(job.granted().hosts)
        slurm.wait_for(greedy, "RUNNING")
        assert refusal_of(job.call, "claim", job.id, greedy).endswith(
            "and its companions count as one: QOS normal allows a job at most 5 CPUs"
        )


def test_a_limit_on_running_jobs_is_named_and_the_job_carries_on(slurm):
    job = WithCompanions(slurm, 1)
    with qos_limit(slurm, "MaxJobsPerUser", 1):
        verdict = eventually(lambda: "MaxJobsPerUser" in (v := job.check()).reason and v)
        assert (verdict.action, verdict.cannot_grow) == (Action.STAY, "")


def test_a_policy_that_lends_nothing_gets_nodes_that_a_job_waits_for_only_in_turn(slurm):
    job, other = WithCompanions(slurm, 1), slurm.submit("-N1", *WHOLE, "-t2")
    slurm.wait_for(other, "RUNNING")
    waiting = slurm.submit("-N3", *WHOLE)
    eventually(lambda: slurm.field(waiting, "%r") == "Resources")
    with daemon_with(slurm, ACTIVE, policy="always-grow"):
        companion = job.submit(job.granted().hosts)
        assert standing(slurm, companion) == (job.id, False)
        eventually(lambda: slurm.field(companion, "%r") in ("Priority", "Resources"))
        job.settle("it did not start")
        slurm.wait_for(companion, "CANCELLED")


def test_a_claimed_companion_is_cancelled_only_once_its_job_has_ended(slurm, monkeypatch):
    job = WithCompanions(slurm, 1)
    with daemon_with(slurm, ACTIVE, grant_seconds=5):
        unsettled = job.take(job.granted(sizes=(1, 2)).hosts)
        eventually(lambda: "its grant has expired" in slurm.log("swhend"))
        slurm.wait_for_polls()
    settled = job.grow(to=4)
    assert job.update(settled, f"nodelist={slurm.field(settled, '%B')}")
    eventually(lambda: job.sizes() == [1, 2, 4, 3])
    reload(slurm, ACTIVE)  # That forgets every claim, as a restart does.
    slurm.wait_for_polls()
    assert [slurm.field(each, "%T") for each in (unsettled, settled)] == ["RUNNING"] * 2
    assert len(expand_hosts(slurm.field(settled, "%N"))) == 1
    assert job.granted().nodes == 4

    slurm.run("scancel", job.id)
    slurm.wait_for(unsettled, "CANCELLED")
    slurm.wait_for(settled, "CANCELLED")
    wait_for_accounting(slurm, monkeypatch, {job.id: [unsettled, settled]})
