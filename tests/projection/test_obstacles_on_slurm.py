"""Start times behind busy nodes, limits and reservations, before submission and after."""

import json
import re

import pytest

from projection.staging import AT_ONCE, hours, staged_slurm
from support import ADA, BOB, needs_root

pytestmark = needs_root

SITE = f"""
slurm = ["AccountingStorageEnforce=limits,qos", "DefMemPerCPU=500"]
sacctmgr = [
    "add qos one MaxJobsPerUser=1",
    "add qos few MaxTRESPerUser=gres/gpu=2",
    "add qos timed GrpTRESRunMins=cpu=60",
    "add qos none GrpJobs=0",
    "add account lab qos=normal,none,one,few,timed",
    "add account small GrpTRES=cpu=4",
    "add user {ADA},{BOB} account=lab,small defaultaccount=lab",
]
licenses = {{ solver = 2 }}

[[nodes]]
prefix = "g"
gres = {{ "gpu:a100" = 2 }}
partitions = ["main"]

[[nodes]]
prefix = "g"
gres = {{ "gpu:v100" = 2 }}
partitions = ["main"]

[[nodes]]
prefix = "big"
memory = 500000
features = ["fat"]
partitions = ["main", "fat"]

[[nodes]]
prefix = "n"
memory = 128000
partitions = ["thin"]

[[nodes]]
prefix = "cloud"
state = "cloud"
partitions = ["cloud"]

[partitions]
main = {{ Default = true }}
fat = {{}}
thin = {{}}
cloud = {{}}
"""


@pytest.fixture(scope="module")
def next_stage(needs_real_slurm):
    with staged_slurm(SITE) as next_stage:
        yield next_stage


@pytest.mark.parametrize(
    ("taken", "wanted"),
    [
        ("-w g1,g2 -N2 --gres=gpu:1", "--gres=gpu:2"),
        ("-w g1,g2 -N2 --mem=5000", "-x big1 --mem=4000"),
        ("-w g1,g2 -N2 --mem=5000", "--gres=gpu:1 --mem-per-gpu=4000"),
        ("-w big1 -c4", "--constraint=fat"),
        ("-w g1 -c4", "-w g1"),
        ("-N3", "--exclusive"),
        ("-L solver:2", "-L solver"),
    ],
)
def test_a_job_waits_for_the_very_thing_that_it_needs(stage, taken, wanted):
    blocker = stage.run(taken)
    assert stage.forecast().wait == AT_ONCE, "the cluster as a whole has room"
    answer = stage.expect(wanted, "OK", hours(1))
    assert answer.json["waits_for"] == [blocker]
    stage.starts(answer.json["job_id"], once_gone=[blocker])


def test_a_drained_node_has_a_time_only_with_a_return_date(stage):
    drain = "scontrol update node=big1 state=drain reason=test"
    stage.change(drain, "scontrol update node=big1 state=resume")
    before, after = stage.forecast("-C fat"), stage.job(job_id := stage.submit("-C fat"))
    for answer in before, after:
        assert (answer.status, answer.wait) == ("BLOCKED", None)
        assert "down or drained" in answer.why
    assert stage.note("-C fat").startswith("no odds")
    if stage.slurm.run("sinfo", "-V").stdout.split()[1] < "23.02":
        return  # ResumeAfter came with 23.02.
    stage.slurm.run("scancel", job_id)
    stage.change(f"{drain} resumeafter=7200")
    stage.expect("-C fat", "BLOCKED", hours(2), "nodes that it needs are out of service")


def test_a_cloud_node_that_is_powered_down_counts_as_free(stage):
    assert "time that nodes take to boot" in stage.note("-p cloud")
    stage.expect_at_once("-p cloud")


@pytest.mark.parametrize(
    ("taken", "user", "wanted", "limit"),
    [
        ("-q one", ADA, "-q one", r"QOS one.*MaxJobsPerUser: 1 job\)"),
        ("-q few --gpus=2", ADA, "-q few --gpus=1", r"QOS few.*: 2 GPUs\)"),
        ("-A small -c3", BOB, "-A small -c2", r"account small \(GrpTRES: 4 CPUs\)"),
    ],
)
def test_a_job_at_a_limit_starts_when_another_ends(stage, taken, user, wanted, limit):
    blocker = stage.run(taken, user)
    answer = stage.expect(wanted, "BLOCKED", hours(1), limit)
    assert answer.json["waits_for"] == [blocker]
    assert answer.json["help"].startswith(f"job {blocker} must end first, likely around ")
    stage.starts(answer.json["job_id"], once_gone=[blocker])


def test_only_jobs_whose_end_makes_room_under_a_limit_are_named(stage):
    large, small = stage.run("-A small -c3"), stage.run("-A small")
    jobs = [stage.submit(f"-A small -c{cpus}") for cpus in (1, 2, 4)]
    assert [stage.job(each).json["help"].partition(" must")[0] for each in jobs] == [
        f"one of jobs {large}, {small}",
        f"job {large}",
        f"some of jobs {large}, {small}",
    ]


def test_a_request_that_alone_exceeds_a_limit_can_never_start(stage):
    jobs = {each: stage.submit(each) for each in ("-q few --gpus=3", "-A small -n5", "-q none")}
    for options, job_id in jobs.items():
        for answer in stage.forecast(options), stage.job(job_id):
            assert (answer.status, answer.wait) == ("CANNOT_RUN", None)
            assert "must end" not in answer.why + answer.json.get("help", "")
        assert stage.note(options).startswith("no odds")


def test_maintenance_on_one_partition_delays_only_what_would_run_into_it(stage):
    stage.reserve(works="start=now+30minutes duration=90 nodes=n1 flags=maint users=root")
    assert stage.forecast().wait == AT_ONCE
    assert stage.forecast("-p thin -t20").wait == AT_ONCE
    answer = stage.expect("-p thin", "BLOCKED", hours(2), "cannot end before the maintenance at")
    stage.slurm.run(*re.search("scontrol update .*", answer.json["help"])[0].split(), user=ADA)
    stage.starts(answer.json["job_id"])


def test_ones_own_reservation_before_it_begins_and_while_it_lasts(stage):
    stage.reserve(
        later=f"start=now+2hours duration=300 nodes=g1 users={ADA}",
        course=f"start=now duration=300 nodes=g2 users={ADA}",
    )
    stage.expect("--reservation=later", "BLOCKED", hours(2), "its reservation later begins at")
    first = stage.expect_at_once("--reservation=course -c4")
    second = stage.expect("--reservation=course", "BLOCKED", hours(1), "in the reservation course")
    assert stage.forecast("-w g2").wait == hours(5), "without the option it is kept out"
    stage.starts(second.json["job_id"], once_gone=[first])


def test_a_job_at_a_limit_on_run_minutes_waits_until_enough_have_run_down(stage):
    blocker = stage.run("-q timed", ADA)
    assert stage.forecast("-q timed -t30").wait == hours(0.5)
    answer = stage.expect("-q timed", "BLOCKED", hours(1), r"QOS timed .*: 60 CPU-minutes\)")
    assert answer.json["help"] == "a shorter time limit"
    stage.starts(answer.json["job_id"], once_gone=[blocker])


def test_a_magnetic_reservation_takes_the_jobs_of_its_users(stage):
    stage.reserve(lab=f"start=now duration=300 nodes=n1 users={ADA} flags=magnetic")
    assert stage.forecast("-p thin", BOB).wait == hours(5)
    first = stage.expect_at_once("-p thin -c4")
    second = stage.expect("-p thin", "OK", hours(1), f"waits for job {first} to end")
    stage.starts(second.json["job_id"], once_gone=[first])


def test_a_deadline_that_cannot_be_met_gets_no_odds(stage):
    stage.run("-p thin -c4")
    missed = stage.forecast("-p thin --deadline=now+90minutes")
    assert (missed.status, missed.wait) == ("BLOCKED", None)
    assert missed.why.endswith("Slurm then cancels it for its deadline")
    hopeless = stage.forecast("-p thin --begin=now+1hour --deadline=now+90minutes")
    assert (hopeless.status, "deadline" in hopeless.why) == ("CANNOT_RUN", True)
    stage.expect("-p thin --deadline=now+3hours", "OK", hours(1))


def test_advice_leads_to_a_job_that_starts(stage):
    def queue():
        return stage.slurm.run("squeue", "-u", f"{ADA},{BOB}", "-o", "%i %P %l").stdout

    stage.run("--gres=gpu:a100:2")
    options, before = "--gres=gpu:a100:1", queue()
    said = stage.swhen("advise", *stage.usual, options)
    assert queue() == before
    assert "assuming that the job runs equally fast" in said
    assert stage.note(options).endswith("--gres=gpu:v100:1 would start it within a minute")
    stage.run(f"{options} {re.match('adding (.*) would start it', said)[1]}", ADA)


def test_advice_names_only_a_partition_that_has_the_memory_and_is_no_slower(stage):
    def offered(*options):
        advice = json.loads(stage.swhen("advise", "--json", "-t60", *options))
        return {option["forecast"]["request"]["partition"] for option in advice["options"]}

    stage.run("-p fat -c4")
    large, small = (stage.submit(f"-p fat --mem={size}") for size in ("400G", "100G"))
    assert stage.job(large).json["help"] == ""
    assert "would start it" not in stage.note("-p fat --mem=400G")
    assert offered("-pfat", "--mem=400G") <= {"fat", "main"}
    assert offered("-pthin", "--mem=100G") == {"thin"}, "in the others it would start later"
    assert offered("-pfat", "--mem=100G") >= {"fat", "thin"}
    tip = stage.job(small).json["help"]
    assert tip == f"scontrol update jobid={small} partition=thin would start it within a minute"
    stage.slurm.run(*tip.split()[:4], user=ADA)
    stage.starts(small)
