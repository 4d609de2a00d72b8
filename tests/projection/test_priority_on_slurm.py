"""Fair share and preemption, on a Slurm with its default scheduler settings and tracked TRES."""

import gzip
import json

import pytest

from projection.staging import AT_ONCE, hours, staged_slurm
from support import ADA, BOB, SAMPLES, eventually, needs_root

pytestmark = needs_root

SITE = f"""
slurm = [
    "SchedulerParameters=bf_interval=30",
    "AccountingStorageTRES=cpu",
    "AccountingStorageEnforce=limits,qos",
    "DefMemPerCPU=500",
    "PriorityWeightFairshare=100000",
    "PreemptType=preempt/qos",
    "PreemptMode=CANCEL",
]
sacctmgr = [
    "add qos spare",
    "add qos urgent preempt=spare",
    "add account light fairshare=100 qos=normal,spare,urgent",
    "add account heavy fairshare=1 qos=normal,spare,urgent",
    "add user {ADA} account=light",
    "add user {BOB} account=heavy",
]
nodes = [{{ gres = {{ gpu = 2 }}, partitions = ["main", "high"] }}]

[partitions]
main = {{ Default = true, DefCpuPerGPU = 2 }}
high = {{ PriorityTier = 2 }}
"""


@pytest.fixture(scope="module")
def next_stage(needs_real_slurm):
    with staged_slurm(SITE) as next_stage:
        yield next_stage


def test_a_light_user_goes_before_a_heavy_users_older_jobs(stage):
    stage.slurm.wait_for(stage.slurm.submit("-c4", "-t5", script="sleep 2", user=BOB), "COMPLETED")
    eventually(lambda: int(stage.slurm.run("sshare", "-nUu", BOB, "-oRawUsage").stdout))
    stage.slurm.restart_controller()  # Or else shares are next worked out in five minutes.
    running, older = stage.run("-c4"), [stage.submit("-c4", BOB) for _ in range(6)]
    stage.wait_for_settings()
    mine = stage.expect("-c4", "OK", hours(1), f"next in line, and waits for job {running} to")
    passed = stage.job(older[0], BOB)
    assert (mine.json["rank"], passed.json["rank"]) == (1, 2)
    assert "behind jobs with a higher priority, owing to fair share" in passed.why
    assert passed.wait > 1.9 * mine.wait
    nice = stage.job(stage.submit("-c4 --nice=1000000"))
    assert nice.why.startswith("it is number 8 in partition main, behind jobs with a higher")
    assert "--nice" in nice.why
    stage.starts(mine.json["job_id"], once_gone=[running])


def test_gpus_count_although_accounting_does_not_track_them(stage):
    blocker = stage.run("--gres=gpu:2 --cpus-per-gpu=1")
    answer = stage.expect("--gres=gpu:1", "OK", hours(1), f"waits for job {blocker} to end")
    assert answer.json["forecast"]["request"]["gpus"] == 1


def test_a_job_waits_for_the_cpus_that_come_with_its_gpu(stage):
    blocker = stage.run("-c3")
    assert stage.forecast().wait == AT_ONCE
    stage.expect("--gres=gpu:1", "OK", hours(1), f"waits for job {blocker} to end")


def test_a_qos_that_preempts_starts_at_once_and_gets_no_tip(stage):
    def risks(qos):
        advice = json.loads(stage.swhen("advise", "--json", "-t60", "-q", qos))
        return {option["preemption_risk"] is not None for option in advice["options"]}

    victim = stage.run("-c4 -q spare")
    assert stage.forecast("-c4").wait == hours(1)
    assert (risks("normal"), risks("urgent"), risks("spare")) == ({False}, {False}, {True})
    assert "would start it" not in stage.note("-c4 -q urgent")
    stage.expect_at_once("-c4 -q urgent")
    stage.slurm.wait_for(victim, "PREEMPTED")
    assert stage.forecast("-c4 -q urgent").wait == hours(1), "it cannot preempt its like"


def test_a_partition_that_preempts_starts_at_once(stage):
    with stage.slurm.configured("PreemptType=preempt/partition_prio"):
        victim = stage.run("-c4")
        stage.wait_for_settings()
        assert stage.forecast("-c4").wait > 3000
        stage.expect_at_once("-c4 -p high")
        stage.slurm.wait_for(victim, "PREEMPTED")
        stage.slurm.empty()


def test_a_store_of_format_1_gives_odds_before_any_retraining(stage):
    slurm, db = stage.slurm, stage.slurm.sandbox.db
    assert stage.forecast().json["model"] == "rules"
    assert "rest on the queue alone" in stage.note()
    slurm.stop("swhend")
    for each in db.parent.glob(f"{db.name}-*"):
        each.unlink()
    db.write_bytes(gzip.decompress((SAMPLES / "stores/format-1.db.gz").read_bytes()))
    slurm.sandbox.start_daemon({"training": {"every_hours": 1e6}})
    blocker = stage.run("-c4")
    answer = stage.forecast()
    assert (answer.status, answer.json["model"], answer.json["caveat"]) == ("OK", "boosted", "")
    assert stage.job(stage.submit()).json["waits_for"] == [blocker]
    assert "trained the" not in slurm.log("swhend")
