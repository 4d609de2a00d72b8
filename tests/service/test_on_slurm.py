"""The daemon beside a real Slurm."""

import json
import signal

import pytest

from support import ADA, acting_as, eventually, exported, needs_root, swhen
from swhen.client import Status, Submission
from swhen.history.sacct_fields import FIELDS
from swhen.service.config import SlurmConfig
from swhen.service.workers.poller import Poll, Poller, PollFailure


def rows_of(ids, db, *options):
    return {row["job_id"]: row for row in exported(db, *options) if int(row["job_id"]) in ids}


def accounted(slurm, ids, db):
    """Import what sacct says of the jobs, once it says that they are all over."""

    def all_over():
        text = slurm.run("sacct", "-aXDP", "-S", "now-1hour", "-o", FIELDS).stdout
        rows = [line.split("|") for line in text.splitlines() if line.count("|") > 9][1:]
        over = {int(row[1]) for row in rows if row[9] != "Unknown"}
        return over >= ids and text

    db.with_suffix(".txt").write_text(eventually(all_over))
    swhen("import", db.with_suffix(".txt"), "--db", db)
    return db


def test_stored_snapshots_equal_those_rebuilt_from_accounting(slurm, tmp_path):
    def settle():
        eventually(lambda: not slurm.run("squeue", "-h", "-t", "completing").stdout)
        slurm.wait_for_polls()

    settle()
    first = slurm.submit("-n9", "--exclusive", "-t30")
    ids = {first, slurm.submit("-n2", "-t5", "-p", "short"), slurm.submit("-N4", "-n8", "-t60")}
    slurm.wait_for(first, "RUNNING")
    settle()
    doomed = slurm.submit("-N2", "-c4", "-t10")
    ids |= {doomed, slurm.submit("-p", "gpu", "--gpus=1", "-t20"), slurm.submit("-t1")}
    settle()
    slurm.run("scancel", first, doomed)
    settle()
    ids |= {slurm.submit("-N1", "--exclusive", "-t15"), slurm.submit("-n3", "-t2", "-p", "short")}
    settle()
    slurm.empty()

    rebuilt = rows_of(ids, accounted(slurm, ids, tmp_path / "db"), "--snapshots")
    live = rows_of(ids, slurm.sandbox.db, "--snapshots")
    assert len(live) == 8
    assert {row.pop("source") for row in live.values()} == {"live"}
    assert {row.pop("source") for row in rebuilt.values()} == {"rebuilt"}
    assert max(int(row["sys_cpu_time_used"]) for row in live.values()) > 0
    for job_id, row in live.items():
        assert row | {"site": ""} == rebuilt[job_id] | {"site": ""}, "a log has no site name"


def test_jobs_that_ran_while_it_was_down_come_from_accounting(slurm, tmp_path):
    cut_short = slurm.submit()
    eventually(lambda: rows_of({cut_short}, slurm.sandbox.db))
    slurm.stop("swhend", signal.SIGKILL)
    try:
        ids = {cut_short, slurm.submit("-J", "a|b", script="exit 1")}
        slurm.empty()
        expected = rows_of(ids, accounted(slurm, ids, tmp_path / "db"))
        with slurm.configured("MinJobAge=2"):
            eventually(lambda: not slurm.run("squeue", "-h", "-t", "all").stdout, timeout=150)
    finally:
        slurm.restart_daemon(accounting={"history_days": 3, "sync_minutes": 0.02})
    eventually(lambda: rows_of(ids, slurm.sandbox.db) == expected)
    slurm.restart_daemon()


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["-p", "short", "-N2"],
        ["-n6", "-c2", "-t", "90:30"],
        ["-N2", "--ntasks-per-node=3", "--mem=2G", "-t", "1-2"],
        ["--partition=gpu", "--gres=gpu:a100:2", "--mem-per-cpu=300"],
    ],
)
def test_the_defaults_that_it_fills_in_are_slurm_s(slurm, options):
    answer = json.loads(swhen("forecast", "--json", *options, env=slurm.env).stdout)
    job_id = slurm.submit("--hold", *options)
    (row,) = eventually(lambda: rows_of({job_id}, slurm.sandbox.db)).values()
    for name in (
        "user",
        "partition",
        "time_limit",
        "cpus",
        "nodes",
        "gpus",
        "gpu_type",
        "memory_mb",
    ):
        assert str(answer["request"][name]) == row[name], name


def test_with_slurmctld_down_it_says_so_and_recovers(slurm):
    slurm.restart_daemon(slurm={"stale_seconds": 2, "timeout_seconds": 1})
    with slurm.client() as client:
        slurm.stop("slurmctld")
        try:
            eventually(lambda: "gave no answer" in client.forecast(Submission()).reason)
            assert client.forecast(Submission()).status is Status.STALE
        finally:
            slurm.restart_controller()
        eventually(lambda: client.forecast(Submission()).status is Status.OK)
    slurm.restart_daemon()


def test_killed_workers_are_started_again(slurm):
    slurm.signal_workers(signal.SIGKILL)
    job_id = slurm.submit()
    eventually(lambda: rows_of({job_id}, slurm.sandbox.db))
    assert "queue: its process was killed by signal 9" in slurm.log("swhend")


@needs_root
def test_under_private_data_it_refuses_until_it_is_an_operator(slurm, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])

    def poll_as_user():
        with acting_as(ADA):
            return Poller(SlurmConfig(source="commands")).poll()

    job_id = slurm.submit("--hold")
    with slurm.configured("PrivateData=jobs"):
        assert poll_as_user() == PollFailure(
            Status.PARTIAL_VIEW,
            "PrivateData hides jobs from swhend's user; an administrator can run:"
            f" sacctmgr modify user {ADA} set AdminLevel=Operator",
        )
        slurm.run("sacctmgr", "-i", "add", "user", ADA, "account=root", "adminlevel=operator")
        try:
            poll = eventually(lambda: isinstance(poll := poll_as_user(), Poll) and poll)
        finally:
            slurm.run("sacctmgr", "-i", "delete", "user", ADA)
    assert job_id in [job.job_id for job in poll.changed]
