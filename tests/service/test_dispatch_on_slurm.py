"""Dispatch on a real Slurm, with two partitions of one node each."""

import getpass
import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from support import ADA, BIN, BOB, acting_as, eventually, job, needs_root, refusal
from swhen.history.store import open_store
from swhen.jobs.units import HOUR
from swhen.slurm.control import Control

ME = getpass.getuser()
WHOLE_NODE = ("-N1", "-n4")


@contextmanager
def dispatching(slurm, mode="active", **settings):
    for name, node in (("left", "n1"), ("right", "n2")):
        slurm.run("scontrol", "create", f"partition={name}", f"nodes={node}", "defmempercpu=1000")
    usual = {"partitions": ["left", "right"], "calls_a_minute": 3000, "choose_when_busy": True}
    settings = {"mode": mode} | usual | settings
    try:
        slurm.reload_daemon(dispatch=settings)
        eventually(
            lambda: slurm.run("sinfo", "-h", "-p", "left,right", "-o", "%t").stdout == "idle\n"
        )
        eventually(lambda: is_choosing(slurm, mode))
        yield
    finally:
        slurm.empty()
        for name in ("left", "right"):
            slurm.run("scontrol", "delete", f"partition={name}")
        if psutil.pid_exists(slurm.sandbox.cluster.pids["swhend"]):
            slurm.reload_daemon()
        else:
            slurm.sandbox.start_daemon()


def is_choosing(slurm, mode):
    """It chooses only once it has read accounting's rules."""
    job_id = slurm.submit("-p", "left,right", "-t1", script="true")
    slurm.wait_for(job_id, "COMPLETED")
    if mode == "active":
        return "swhen:chose" in comment(slurm, job_id)
    return {"left", "right"} <= {each["partition"] for each in report(slurm)["schedules"]}


def report(slurm):
    return json.loads(slurm.swhen("dispatch", "--json").stdout)


def decided(slurm, ids, is_applied=True):
    """The decisions in the order in which the jobs should start, once there is one for each."""

    def all_there():
        decisions = [each for each in report(slurm)["decisions"] if each["job_id"] in ids]
        is_settled = all(each["is_applied"] == is_applied for each in decisions)
        return len(decisions) == len(ids) and is_settled and decisions

    return eventually(all_there)


def comment(slurm, job_id):
    return slurm.run(
        "squeue", "-h", "-tall", "-j", job_id, "-O", "admin_comment:200"
    ).stdout.strip()


def site_factors(slurm):
    rows = slurm.run("sprio", "-h", "-o", "%i %S").stdout.splitlines()
    return dict(map(int, row.split()) for row in rows)


def block_both(slurm):
    blockers = [slurm.submit("-p", name, "-t5", *WHOLE_NODE) for name in ("left", "right")]
    for job_id in blockers:
        slurm.wait_for(job_id, "RUNNING")
    return blockers


def submit_mixed(slurm, script):
    """The longest first, so that the order of arrival is the opposite of the policy's."""
    return [
        slurm.submit("-p", "left,right", f"-t{limit}", f"-Jnew{limit}", *WHOLE_NODE, script=script)
        for limit in (2000, 1500, 200, 150, 8, 6)
    ]


def test_jobs_start_where_and_in_the_order_that_the_policy_says(slurm):
    with dispatching(slurm):
        blockers, ids = block_both(slurm), submit_mixed(slurm, "sleep 1")
        decisions = decided(slurm, ids)
        assert {each["partition"] for each in decisions} == {"left", "right"}
        assert site_factors(slurm) == {each["job_id"]: each["site_factor"] for each in decisions}
        assert comment(slurm, ids[0]).endswith("swhen:of=left,right")
        assert "adds the least weighted delay" in slurm.swhen("dispatch").stdout

        slurm.run("scancel", *blockers)
        for job_id in ids:
            slurm.wait_for(job_id, "COMPLETED")
        for partition in ("left", "right"):
            planned = [each["job_id"] for each in decisions if each["partition"] == partition]
            ran_here = [job_id for job_id in ids if slurm.field(job_id, "%P") == partition]
            assert sorted(ran_here, key=lambda job_id: slurm.field(job_id, "%S")) == planned
        assert [each["job_id"] for each in decisions] != ids


def test_with_the_daemon_killed_every_job_still_runs(slurm):
    with dispatching(slurm):
        blockers, ids = block_both(slurm), submit_mixed(slurm, "true")
        decided(slurm, ids[:1])
        slurm.stop("swhend", signal.SIGKILL)
        ids += submit_mixed(slurm, "true")
        assert slurm.field(ids[-1], "%P") == "left,right"
        slurm.run("scancel", *blockers)
        for job_id in ids:
            slurm.wait_for(job_id, "COMPLETED")


def test_a_restart_rebuilds_the_schedules_and_undo_restores_every_job(slurm):
    with dispatching(slurm):
        block_both(slurm)
        *ids, moved = submit_mixed(slurm, "true")
        array = slurm.submit("-p", "left", "--array=1-5", "-t1777", "-Junlike-any-before")
        places = {each["job_id"]: each["partition"] for each in decided(slurm, [*ids, array])}
        assert "stop it first" in slurm.swhen("dispatch", "--undo", check=False).stderr

        slurm.stop("swhend", signal.SIGKILL)
        slurm.sandbox.start_daemon({"dispatch": {"mode": "active", "partitions": ["left"]}})
        assert {e["job_id"]: e["partition"] for e in decided(slurm, [*ids, array])} == places
        listed = {
            job["job_id"]: schedule["partition"]
            for schedule in report(slurm)["schedules"]
            for job in schedule["jobs"]
            if job["job_id"] in places
        }
        # Jobs like those of earlier tests are expected to take seconds, and are released as soon.
        assert array in listed
        assert listed.items() <= places.items()

        slurm.stop("swhend", signal.SIGKILL)
        slurm.run("scontrol", "hold", f"{ids[0]},{moved}")
        slurm.run("scontrol", "update", f"jobid={moved}", "partition=main")
        others = slurm.submit("-p", "left", "-t5")
        slurm.run("scontrol", "update", f"jobid={others}", "sitefactor=7")
        assert slurm.swhen("dispatch", "--undo").stdout.startswith("gave 5 jobs their partitions")
        slurm.run("scontrol", "release", ids[0])
        eventually(lambda: ids[0] in site_factors(slurm))
        assert {slurm.field(job_id, "%P") for job_id in ids} == {"left,right"}
        assert slurm.field(moved, "%P") == "main"
        assert {job: factor for job, factor in site_factors(slurm).items() if factor} == {others: 7}


def test_a_job_is_confined_only_to_where_it_is_sure_to_run(slurm):
    cases = {
        "-p short,left -t120": "left",
        "-p left,gpu -t5 --gpus=1": "gpu",
        "-p left,main -t5 -n5": "main",
        "-p left,right -t5 --nodelist=n2": None,
        "-p left,right -t5 --array=1": None,
        "-p left,right": None,
    }
    with dispatching(slurm):
        for options, choice in cases.items():
            job_id = slurm.submit(*options.split(), script="true")
            mark = f"swhen:chose={choice} swhen:of={options.split()[1]}" if choice else "(null)"
            assert comment(slurm, job_id) == mark, options
            slurm.wait_for(job_id, "COMPLETED")


def test_by_wspt_a_job_is_confined_only_to_a_partition_with_room(slurm):
    with dispatching(slurm, placement="wspt", choose_when_busy=False):
        slurm.wait_for(slurm.submit("-p", "left", "-t5", *WHOLE_NODE), "RUNNING")
        slurm.wait_for_polls()  # Until then, an earlier job may still seem to hold `right`.
        first, second = (slurm.submit("-p", "left,right", "-t5", *WHOLE_NODE) for _ in range(2))
        assert comment(slurm, first) == "swhen:chose=right swhen:of=left,right"
        assert decided(slurm, [second])[0]["partition"] == slurm.field(second, "%P") == "left,right"


def test_by_default_a_job_waits_for_a_faster_partition_only_if_that_is_soon_free(slurm):
    def submit_solver():
        return slurm.submit("-p", "right,left", "-t600", "-Jsolver", *WHOLE_NODE)

    ended, asked = int(time.time()) - HOUR, {"name": "solver", "time_limit": 10 * HOUR, "cpus": 4}
    with open_store(slurm.sandbox.db) as store:
        for number in range(30):
            name, seconds = [("left", HOUR), ("right", 5 * HOUR)][number % 2]
            times = ended - 6 * HOUR, ended + number - seconds, ended + number
            store.jobs.add([job(9_000_000 + number, *times, user=ME, partition=name, **asked)])
    slurm.stop("swhend")
    slurm.sandbox.start_daemon()

    with dispatching(slurm):
        usual = {"mode": "active", "calls_a_minute": 3000}
        slurm.reload_daemon(dispatch=usual)
        blocker = slurm.submit("-p", "left", "-t5", *WHOLE_NODE)
        slurm.wait_for(blocker, "RUNNING")
        slurm.wait_for_polls()
        patient = submit_solver()
        assert comment(slurm, patient) == "swhen:chose=left swhen:of=right,left"
        assert "clearly sooner in left" in decided(slurm, [patient])[0]["reason"]
        assert slurm.field(patient, "%T") == "PENDING"

        slurm.run("scancel", patient)
        slurm.run("scontrol", "update", f"job={blocker}", "timelimit=3-0")
        for _ in range(9):
            slurm.submit("-p", "left", "-t", "3-0", *WHOLE_NODE)
        slurm.wait_for_polls()
        other = submit_solver()
        slurm.wait_for(other, "RUNNING")
        assert (slurm.field(other, "%P"), "swhen" in comment(slurm, other)) == ("right", False)


def partitions(slurm, job_id):
    return set(slurm.field(job_id, "%P").split(","))


@needs_root
def test_a_job_gets_its_list_back_however_its_partition_fails_it(slurm):
    """Slurm's reason does not always tell: for drained nodes it is that of an ordinary wait."""
    failures = [
        ("partition={name} state=down", "partition={name} state=up"),
        ("partition={name} state=inactive", "partition={name} state=up"),
        ("partition={name} maxtime=1", "partition={name} maxtime=unlimited"),
        ("partition={name} allowgroups=root", "partition={name} allowgroups=all"),
        ("partition={name} denyqos=normal", "partition={name} denyqos="),
        ("partition={name} nodes=", "partition={name} nodes={node}"),
        ("node={node} state=drain reason=test", "node={node} state=resume"),
    ]
    association = f"sacctmgr -i add user {ADA} account=root", f"sacctmgr -i delete user {ADA}"
    with slurm.undone(*association), dispatching(slurm):
        block_both(slurm)
        for failure, repair in failures:
            job_id = eventually(lambda: narrowed(slurm, "left,right", user=ADA))
            (name,) = partitions(slurm, job_id)
            place = {"name": name, "node": {"left": "n1", "right": "n2"}[name]}
            slurm.run("scontrol", "update", *failure.format(**place).split())
            eventually(lambda job=job_id, was=name: partitions(slurm, job) - {was})
            slurm.run("scontrol", "update", *repair.format(**place).split())
            eventually(lambda job=job_id: partitions(slurm, job) == {"left", "right"})
            slurm.run("scancel", job_id)


@needs_root
def test_newer_slurms_could_not_undo_it_for_a_user_with_no_association(slurm):
    with dispatching(slurm):
        block_both(slurm)
        eventually(lambda: narrowed(slurm, "left,right"))
        assert bool(narrowed(slurm, "left,right", user=ADA)) is (slurm.version < (24, 5))


def narrowed(slurm, listed, user=None):
    """The id of a new job, if it was narrowed. None is, just after partitions have changed."""
    job_id = slurm.submit("-p", listed, "-t5", script="true", user=user)
    if len(partitions(slurm, job_id)) == 1:
        return job_id
    slurm.run("scancel", job_id)
    return None


def test_no_job_is_sent_to_a_partition_that_has_just_closed(slurm):
    """Slurm would refuse it. With `right` busy, the choice would be `left`."""
    with dispatching(slurm):
        slurm.wait_for(slurm.submit("-p", "right", "-t5", *WHOLE_NODE), "RUNNING")
        slurm.wait_for_polls()
        slurm.run("scontrol", "update", "partition=left", "state=drain")
        assert "right" in partitions(slurm, slurm.submit("-p", "right,left", "-t5"))


@pytest.mark.parametrize("by", ["daemon", "undo"])
def test_a_deleted_partition_does_not_keep_a_job_from_its_others(slurm, by):
    slurm.run("scontrol", "create", "partition=old", "nodes=n3", "state=down")
    with dispatching(slurm):
        blockers = block_both(slurm)
        job_id = eventually(lambda: narrowed(slurm, "left,right,old"))
        if by == "undo":
            slurm.stop("swhend", signal.SIGKILL)
        slurm.run("scontrol", "delete", "partition=old")
        slurm.run("scontrol", "update", f"partition={slurm.field(job_id, '%P')}", "state=down")
        slurm.run("scancel", *blockers)
        if by == "undo":
            assert slurm.swhen("dispatch", "--undo").stdout.startswith("gave 1 job")
        slurm.wait_for(job_id, "COMPLETED")


def test_the_next_daemon_finishes_an_undo_that_a_drained_partition_kept_from_its_end(slurm):
    slurm.run("scontrol", "create", "partition=old", "nodes=n1", "state=down")
    with dispatching(slurm):
        block_both(slurm)
        job_id = eventually(lambda: narrowed(slurm, "left,right,old"))
        slurm.stop("swhend", signal.SIGKILL)
        slurm.run("scontrol", "update", "partition=old", "state=drain")
        result = slurm.swhen("dispatch", "--undo", check=False)
        assert result.returncode == 1
        assert result.stderr.endswith(f"when those take jobs: {job_id}\n")
        assert partitions(slurm, job_id) == {"left", "right"}

        slurm.sandbox.start_daemon()
        slurm.run("scontrol", "update", "partition=old", "state=down")
        eventually(lambda: partitions(slurm, job_id) == {"left", "right", "old"})
        slurm.run("scancel", job_id)
        slurm.run("scontrol", "delete", "partition=old")


def as_operator(*command):
    """It keeps root's access to the sandbox's files, but not root's standing with Slurm."""
    access = [
        "--inh-caps=+dac_override,+chown,+fowner",
        "--ambient-caps=+dac_override,+chown,+fowner",
    ]
    return ["setpriv", f"--reuid={BOB}", *access, *map(str, command)]


def make_operator(slurm, level="operator"):
    slurm.run("sacctmgr", "-i", "modify", "user", BOB, "set", f"adminlevel={level}")


@contextmanager
def dispatching_as_operator(slurm):
    add = f"sacctmgr -i add user {BOB} account=root adminlevel=operator"
    with slurm.undone(add, f"sacctmgr -i delete user {BOB}"), dispatching(slurm):
        slurm.stop("swhend")
        config = slurm.folder / "swhen.toml"
        command = as_operator(sys.executable, "-m", "swhen.cli.daemon", "--config", config)
        slurm.sandbox.cluster.start_server("swhend", command)
        try:
            eventually(lambda: is_choosing(slurm, "active"), 120)
            yield
        finally:
            slurm.stop("swhend")


def problems(slurm):
    with slurm.client() as client:
        return dict(client.status().problems)


@needs_root
def test_without_its_rights_it_narrows_no_more_and_says_so_until_it_has_them_again(slurm):
    with dispatching_as_operator(slurm):
        block_both(slurm)
        job_id = eventually(lambda: narrowed(slurm, "left,right"))
        make_operator(slurm, "none")
        assert "AdminLevel=Operator" in eventually(lambda: problems(slurm).get("dispatch"))
        assert not narrowed(slurm, "left,right")
        slurm.run("scontrol", "update", f"partition={slurm.field(job_id, '%P')}", "state=down")
        eventually(lambda: slurm.log("swhend").count(f"could not give job {job_id} ") >= 3)
        make_operator(slurm)
        eventually(lambda: partitions(slurm, job_id) == {"left", "right"})
        eventually(lambda: "dispatch" not in problems(slurm))


@needs_root
def test_under_a_rate_limit_the_undo_takes_stuck_jobs_first_and_resumes(slurm):
    if slurm.version < (23, 2):
        pytest.skip("rl_enable needs Slurm 23.02")
    limit = "SlurmctldParameters=rl_enable,rl_bucket_size=8,rl_refill_rate=8"
    with slurm.configured(limit), dispatching_as_operator(slurm):
        block_both(slurm)
        ids = [eventually(lambda: narrowed(slurm, "left,right")) for _ in range(40)]
        eventually(lambda: sum(map(bool, site_factors(slurm).values())) >= 10)
        slurm.stop("swhend", signal.SIGKILL)
        slurm.run("scontrol", "update", f"jobid={ids[-1]}", "timelimit=60")
        slurm.run("scontrol", "update", f"partition={slurm.field(ids[-1], '%P')}", "maxtime=30")

        def still_narrowed():
            rows = slurm.run("squeue", "-h", "-tpending", "-o", "%i %P").stdout.splitlines()
            return {int(row.split()[0]) for row in rows if "," not in row}

        undo = as_operator(BIN / "swhen", "dispatch", "--undo")
        with subprocess.Popen(undo, env=slurm.env) as first:
            eventually(lambda: len(still_narrowed()) < len(ids))
            first.kill()
        assert ids[-1] not in still_narrowed()
        assert ids[-2] in still_narrowed()
        slurm.run(*undo)
        assert not still_narrowed()
        assert set(site_factors(slurm).values()) == {0}
        assert "RPC rate limit exceeded" in slurm.log("slurmctld")


def test_weights_and_the_starvation_limit(slurm):
    with dispatching(slurm, guard_hours=0.003, site_factor_cap=5000, **{"qos_weights.normal": 200}):
        block_both(slurm)
        job_id = slurm.submit("-p", "left,right", "-t2000", *WHOLE_NODE)
        (young,) = decided(slurm, [job_id])
        assert young["site_factor"] < 5000
        assert "weight 200" in young["reason"]
        eventually(lambda: site_factors(slurm)[job_id] == 5000)
        eventually(lambda: slurm.field(job_id, "%P") == "left,right")


def test_shadow_mode_decides_and_changes_nothing(slurm):
    with dispatching(slurm, "shadow"):
        block_both(slurm)
        ids = submit_mixed(slurm, "true")
        assert {each["partition"] for each in decided(slurm, ids, False)} == {"left", "right"}
        assert f"shadow: job {ids[0]}: of left,right," in slurm.log("swhend")
        assert {slurm.field(job_id, "%P") for job_id in ids} == {"left,right"}
        assert set(site_factors(slurm).values()) == {0}

        review = eventually(lambda: report(slurm)["review"], 120)
        assert (review["failure"], review["jobs"] > 0) == ("", True)
        assert f"active mode starts {review['winners']:,} sooner" in slurm.swhen("dispatch").stdout


def test_it_is_off_unless_turned_on(slurm):
    assert slurm.swhen("dispatch").stdout == "dispatch is off\n"
    assert comment(slurm, slurm.submit("-p", "main,short", "-t5")) == "(null)"


def test_it_will_not_start_without_multifactor_priority(slurm, tmp_path):
    config = tmp_path / "swhen.toml"
    config.write_text(f"db = '{tmp_path}/db'\ndispatch.mode = 'active'\n")
    with slurm.configured("PriorityType=priority/basic"):
        message = refusal("--config", config, program="swhend", env=slurm.env)
    assert message.endswith("PriorityType must be priority/multifactor, not priority/basic")


@needs_root
def test_it_will_not_start_without_an_operator_s_rights(slurm, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
    assert Control(60).why_unfit() == ""
    with acting_as(ADA):
        assert f"modify user {ADA} set AdminLevel=Operator" in Control(60).why_unfit()


def test_an_array_with_a_task_that_has_ended_gets_its_site_factor(slurm, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
    slurm.wait_for(slurm.submit("--exclusive", "-N4", "-t9", script="sleep 500"), "RUNNING")
    array = slurm.submit("--array=1-5", "-t9")
    slurm.run("scontrol", "hold", f"{array}_1")
    slurm.run("scancel", f"{array}_1")
    assert slurm.run("scontrol", "update", f"job={array}", "sitefactor=3", check=False).returncode
    Control(60).set_site_factor(int(array), 7)
    assert eventually(lambda: site_factors(slurm).get(int(array))) == 7
