"""`swhen`, `swhen job`, `advise` and `accuracy` on real jobs, as two unprivileged users."""

import json
import re
import signal

import pytest

from support import ADA, BOB, eventually, needs_root
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.slurm.installation import headers_version, installed_prefix

pytestmark = needs_root


def fill(slurm, user=BOB):
    job_id = slurm.submit("-N4", "-n16", "-t", "5:00:00", user=user)
    slurm.wait_for(job_id, "RUNNING")
    return job_id


def listed(slurm, *options, user):
    """The first list that does not say it is behind, as one does if a poll is slow."""

    def complete_list():
        said = slurm.swhen(*options, user=user).stdout
        return "not shown yet" not in said and said

    return eventually(complete_list)


def explanation(slurm, job_id, words, user=ADA):
    """What `swhen job` says, once it says `words`."""
    said = []

    def says_it():
        said[:] = [slurm.swhen("job", job_id, user=user, check=False).stdout]
        return re.search(words, said[0])

    try:
        eventually(says_it, timeout=45)
    except AssertionError:
        pytest.fail(f"{words!r} is not in {said[0]!r}; Slurm: {slurm.field(job_id, '%r')}")
    return said[0]


def outlook(slurm, job_id, user=ADA):
    """What `swhen job --json` says, once a poll has shown the job."""
    asked = "job", job_id, "--json"
    return json.loads(eventually(lambda: slurm.swhen(*asked, user=user, check=False).stdout))


def wait_of(slurm, job_id):
    said = outlook(slurm, job_id)
    return said["start"] - said["forecast"]["as_of"]


def starts_after(slurm, job_id, other):
    """Whether it is to start when the other job is likely to end, in answers from one poll."""

    def from_one_poll():
        both = json.loads(slurm.swhen("job", other, job_id, "--json").stdout)["jobs"]
        again = outlook(slurm, other, None)
        return abs(again["finish"] - both[0]["finish"]) < 10 and both

    ahead, behind = eventually(from_one_poll)
    slack = 0.5 * (ahead["finish"] - ahead["start"]) + MINUTE
    return ahead["finish"] - slack < behind["start"] < ahead["finish_bound"] + slack


def test_each_user_sees_their_own_pending_jobs_at_once(slurm):
    fill(slurm)
    mine = slurm.submit("-J", "[red]\x1b[2Jsolver", "-t10", user=ADA)
    held = slurm.submit("--hold", user=ADA)
    theirs = slurm.submit(user=BOB)
    heading, first, second = listed(slurm, user=ADA).splitlines()
    assert re.match(r"JOB +NAME +PARTITION +LIKELY START +90% BY +LIKELY FINISH +WHY", heading)
    assert re.match(rf"{mine} +\[red]\\x1b\[2Jsolver +main .*\d\d:\d\d", first)
    assert re.match(rf"{held} +wrap +main +- +- +- +it is held", second)

    (only,) = json.loads(listed(slurm, "--json", user=BOB))["jobs"]
    assert only["job_id"] == theirs
    assert only["forecast"]["as_of"] < only["start"] < only["finish"]
    assert only["forecast"]["as_of"] < only["finish_early"] <= only["finish"]


def test_a_list_that_is_behind_says_so_and_denies_no_job(slurm):
    eventually(lambda: listed(slurm, user=ADA) == "you have no pending jobs\n")
    slurm.signal_workers(signal.SIGSTOP)
    try:
        held = slurm.submit("--hold", user=ADA)
        said = slurm.swhen(user=ADA).stdout
    finally:
        slurm.signal_workers(signal.SIGCONT)
    assert said == "jobs submitted in the last moments are not shown yet\n"
    assert f"\n{held} " in listed(slurm, user=ADA)


def test_a_job_through_its_life(slurm):
    ahead = fill(slurm)
    job_id = slurm.submit("-t10", user=ADA)
    said = explanation(slurm, job_id, "why it waits: it is next in line")
    assert re.search(r"odds of starting within 10 min [<>]?\d+%", said)
    assert "it has waited" in said
    slurm.run("scancel", ahead)
    assert "odds" not in explanation(
        slurm, job_id, r"the job has started\n.*start: .*\nlikely finish: "
    )
    slurm.run("scancel", job_id)
    explanation(slurm, job_id, r"the job is over \(CANCELLED\)")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--hold"], r"it is held\nwhat would help: scontrol release \d+"),
        (["-p", "short", "-t", "2:00:00"], "never start: partition short allows a time limit of"),
        (["-p", "gpu", "-N3"], "never start: partition gpu has 2 nodes, not 3"),
    ],
)
def test_a_job_without_honest_odds_gets_none(slurm, options, words):
    if "-N3" in options and headers_version(installed_prefix()) >= (24, 11):
        pytest.skip("Slurm 24.11 refuses this job outright")
    assert "%" not in explanation(slurm, slurm.submit(*options, user=ADA), words)


def test_a_begin_time(slurm):
    job_id = slurm.submit("--begin=now+2days", user=ADA)
    explanation(slurm, job_id, r"its begin time, .* lasts until \w+ \d\d:\d\d")
    assert wait_of(slurm, job_id) == pytest.approx(2 * DAY, abs=2 * MINUTE)


def test_dependencies(slurm):
    parent = fill(slurm, ADA)
    child = slurm.submit(f"--dependency=afterok:{parent}", user=ADA)
    explanation(slurm, child, f"depends on job {parent}, likely to finish around")
    assert starts_after(slurm, child, parent)
    slurm.run("scancel", parent)
    assert "%" not in explanation(slurm, child, "it can never start: a job that it depends on")


def test_a_reservation_that_has_not_begun(slurm):
    create = (
        f"scontrol create reservation=class starttime=now+3hours duration=90 nodes=n1 users={ADA}"
    )
    with slurm.undone(create, "scontrol delete reservation=class"):
        job_id = slurm.submit("--reservation=class", user=ADA)
        explanation(slurm, job_id, "its reservation class begins at")
        assert wait_of(slurm, job_id) == pytest.approx(3 * HOUR, abs=2 * MINUTE)
        asked = slurm.swhen("forecast", "--reservation=class", user=ADA).stdout
        assert asked.startswith("likely to start in about 3 h")
        assert "why it waits: its reservation class begins at" in asked


def test_maintenance_and_the_limit_that_would_beat_it(slurm):
    create = (
        "scontrol create reservation=works starttime=now+1hour duration=90 nodes=all flags=maint"
    )
    with slurm.undone(f"{create} users=root", "scontrol delete reservation=works"):
        job_id = slurm.submit("-t", "2:00:00", user=ADA)
        said = explanation(
            slurm, job_id, "cannot end before the maintenance at .* cannot start before"
        )
        assert wait_of(slurm, job_id) == pytest.approx(2.5 * HOUR, abs=2 * MINUTE)
        start, _, why, *_ = slurm.note("-t", "2:00:00")
        assert start.startswith("likely to start in about 2.5 h")
        assert why.startswith("why it waits: the job cannot end before the maintenance")
        slurm.run(*re.search(r"scontrol update .*", said)[0].split(), user=ADA)
        slurm.wait_for(job_id, "RUNNING")


def test_drained_nodes(slurm):
    drain = "scontrol update node=n1 state=drain reason=test"
    with slurm.undone(drain, "scontrol update node=n1 state=resume"):
        job_id = slurm.submit("-N4", user=ADA)
        assert "%" not in explanation(slurm, job_id, r"down or drained \(1 of 4 in main\)")


def test_an_array_has_a_first_start_and_a_last_finish(slurm):
    job_id = slurm.submit("--array=1-9%2", "-t10", user=ADA)
    explanation(
        slurm, job_id, r"7 of its 9 tasks are pending\nfirst start: .*\nlikely last finish: "
    )
    task, whole = outlook(slurm, f"{job_id}_1"), outlook(slurm, job_id)  # Finishes recede.
    assert (whole["start"], task["state"]) == (pytest.approx(task["start"], abs=2), "RUNNING")
    assert whole["finish"] > task["finish"]


def test_a_heterogeneous_job_starts_as_one(slurm):
    ahead = fill(slurm)
    parts = ["--wrap", "true", "-N1", ":", "-N1"]
    assert "heterogeneous job start together" in slurm.swhen("forecast", *parts).stdout
    job_id = slurm.run("sbatch", "--parsable", "-o/dev/null", *parts, user=ADA).stdout.strip()
    explanation(slurm, f"{job_id}+1", "heterogeneous")
    assert starts_after(slurm, f"{job_id}+0", ahead)
    assert starts_after(slurm, f"{job_id}+1", ahead)


def test_qos_and_association_limits(slurm):
    sacctmgr = ["sacctmgr", "-i"]
    slurm.run(*sacctmgr, "add", "qos", "tight", "MaxJobsPerUser=1", "MaxWall=60")
    slurm.run(*sacctmgr, "add", "account", "lab", "GrpTRES=cpu=2", "qos=normal,tight")
    slurm.run(*sacctmgr, "add", "user", f"{ADA},{BOB}", "account=lab")
    try:
        with slurm.configured("AccountingStorageEnforce=limits,qos"):
            slurm.restart_daemon()
            slurm.wait_for(first := slurm.submit("-q", "tight", "-t10", user=ADA), "RUNNING")
            second = slurm.submit("-q", "tight", "-t10", user=ADA)
            explanation(
                slurm, second, f"limit of QOS tight.*\n.*job {first} must end first, likely"
            )
            assert starts_after(slurm, second, first)
            wide = slurm.submit("-n2", user=BOB)
            explanation(slurm, wide, "no room under the limit of account lab", BOB)
            assert outlook(slurm, wide, BOB)["waits_for"] == [first]
            assert outlook(slurm, wide, BOB)["start"]
            long = slurm.submit("-q", "tight", "-t90", user=BOB)
            assert "%" not in explanation(
                slurm, long, "never start: QOS tight allows a job at most 1:00:00", BOB
            )
            refused = slurm.swhen("forecast", "-q", "tight", "-t90", user=BOB, check=False)
            assert "QOS tight allows a job at most 1:00:00" in refused.stderr
            slurm.empty()
    finally:
        slurm.empty()
        eventually(
            lambda: (
                not slurm.run(*sacctmgr, "delete", "user", f"{ADA},{BOB}", check=False).returncode
            )
        )
        slurm.restart_daemon()


def test_advice_leaves_out_a_partition_that_slurm_would_refuse(slurm):
    def offered(user):
        advice = json.loads(slurm.swhen("advise", "--json", "-t10", user=user).stdout)
        return {option["forecast"]["request"]["partition"] for option in advice["options"]}

    close = "scontrol update partition=short allowgroups="
    with slurm.undone(close + BOB, close + "ALL"):
        eventually(lambda: offered(ADA) == {"main"})
        assert offered(BOB) == {"main", "short"}
        sent = slurm.run("sbatch", "--parsable", "-pshort", "--wrap=true", user=ADA, check=False)
        if sent.returncode == 0:  # Slurm 24.11 takes the job, and never runs it.
            eventually(lambda: "not in group" in slurm.field(sent.stdout.strip(), "%r"))


def test_accuracy_sets_our_start_times_beside_slurm_s(slurm):
    def accuracy():
        """A few of these spend a user's whole rate limit, so it is none of the other tests'."""
        return json.loads(slurm.swhen("accuracy", "--json", user="nobody").stdout)

    before = accuracy()["compared_jobs"]
    ahead, job_id = fill(slurm), slurm.submit("-t10", user=ADA)
    eventually(lambda: slurm.field(job_id, "%S") != "N/A")
    slurm.wait_for_polls()
    slurm.run("scancel", ahead)
    slurm.wait_for(job_id, "RUNNING")
    slurm.wait_for_polls()
    after = eventually(lambda: (now := accuracy())["compared_jobs"] > before and now)
    assert after["slurm"]["mean_error"] > 0
    assert "Slurm's first estimate" in slurm.swhen("accuracy", user=BOB).stdout


SCRIPT = """#!/bin/sh
#SBATCH --partition=short -t 20 --job-name 'two words'
# a remark
#SBATCH -N2-3 --ntasks-per-node 2 --mem=1G --mail-type=NONE  # another
sleep 1
#SBATCH -N4
"""


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        ([], {}),
        ([], {"SBATCH_TIMELIMIT": "0-0:45", "SBATCH_PARTITION": "main"}),
        (["--tim=x"], {}),
        (["-t7:30", "--part", "gpu", "-N1", "-G", "v100:2"], {"SBATCH_TIMELIMIT": "50"}),
        (["-c2", "--nice", "--exclusive", "-C", ""], {"SBATCH_GRES": "gpu:1"}),
    ],
)
def test_options_mean_what_they_mean_to_sbatch(slurm, options, variables):
    script = slurm.folder / "job.sh"
    script.write_text(SCRIPT)
    asked = [*options, script, "-N9"]
    ours = slurm.swhen("forecast", "--json", *asked, env=variables, user=ADA, check=False)
    sbatch = ["sbatch", "--parsable", "--hold", "-o/dev/null", *asked]
    slurms = slurm.run(*sbatch, env=variables, user=ADA, check=False)
    assert bool(ours.returncode) == bool(slurms.returncode), ours.stderr + slurms.stderr
    if not slurms.returncode:
        recorded = outlook(slurm, slurms.stdout.strip())
        unknown = {"account": "", "qos": ""}
        assert (
            json.loads(ours.stdout)["request"] | unknown
            == recorded["forecast"]["request"] | unknown
        )


def test_deep_in_a_queue_a_job_s_finish_is_its_run_time_after_its_start(slurm):
    fill(slurm)
    for number in range(40):
        slurm.submit(f"-n{number % 16 + 1}", f"-t{number % 7 * 60 + 30}", user=ADA)
    slurm.wait_for_polls(3)
    jobs = json.loads(listed(slurm, "--json", user=ADA))["jobs"]
    assert len(jobs) == 40
    for job in jobs:
        forecast = job["forecast"]
        least, limit = forecast["run_time_range"]["low"], forecast["request"]["time_limit"]
        assert least <= job["finish"] - job["start"] <= limit
        assert 0 < job["finish_bound"] - job["start_bound"] <= limit
