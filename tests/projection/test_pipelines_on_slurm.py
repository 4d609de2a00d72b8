"""Start times of jobs that wait for other jobs or for the clock, and who may know why."""

import json
import re

import pytest
import trustme

from projection.staging import AT_ONCE, hours, staged_slurm
from support import ADA, BOB, eventually, free_address, needs_root
from swhen.client import Client, RefusedError, Status, Submission, Tls

pytestmark = needs_root

SITE = """
slurm = ["DefMemPerCPU=500"]
nodes = [{ count = 2, partitions = ["main"] }]
partitions.main.Default = true
"""
ALL = "-N2 -c4"


@pytest.fixture(scope="module")
def next_stage(needs_real_slurm):
    with staged_slurm(SITE) as next_stage:
        yield next_stage


def test_a_chain_adds_up_and_has_one_finish(stage):
    ids = [stage.run(user=ADA)]
    for step in 1, 2:
        why = f"depends on job {ids[-1]}, likely to finish around"
        answer = stage.expect(f"-d afterany:{ids[-1]}", "DEFERRED", hours(step), why)
        assert (answer.json["waits_for"], answer.json["rank"]) == ([ids[-1]], None)
        ids.append(answer.json["job_id"])
    whole = json.loads(stage.swhen("job", *ids, "--json"))
    assert [each["job_id"] for each in whole["jobs"]] == ids
    assert whole["finish"] - whole["jobs"][0]["start"] == hours(3)
    assert whole["finish"] <= whole["finish_bound"]
    assert re.search(r"\nall together: likely last finish: .*; 90% by ", stage.swhen("job", *ids))
    assert stage.forecast(f"-d afterany:{ids[0]}:{ids[2]}").wait == hours(3)
    assert stage.forecast(f"-d afterany:{ids[0]}?afterany:{ids[2]}").wait == hours(1)
    stage.starts(ids[1], once_gone=ids[:1])
    assert stage.job(ids[2]).wait == hours(1)


def test_a_chain_behind_a_hold_or_a_failure_has_no_start(stage):
    held = stage.submit("--hold")
    before, child = stage.forecast(f"-d afterok:{held}"), stage.submit(f"-d afterok:{held}")
    for answer in before, stage.job(child):
        assert (answer.status, answer.wait) == ("DEFERRED", None)
        assert answer.why == f"it depends on job {held}, for which no start is in sight"
    assert f"no finish is in sight for job {held}" in stage.swhen("job", held, child)
    stage.slurm.run("scancel", held)
    eventually(lambda: stage.job(child).status == "CANNOT_RUN")
    assert stage.forecast(f"-d afterok:{held}").status == "CANNOT_RUN"


def test_a_delay_counts_from_the_other_jobs_start_even_once_that_is_over(stage):
    running, later = stage.run(user=ADA), stage.submit("--begin=now+1hour")
    assert stage.forecast(f"-d after:{running}")[:2] == ("OK", AT_ONCE)
    stage.expect(f"-d after:{later}+120", "DEFERRED", hours(3), f"depends on job {later}")
    answer = stage.expect(f"-d after:{running}+120", "DEFERRED", hours(2), "delay that ends at")
    stage.slurm.run("scancel", running)
    eventually(lambda: stage.job(running).json["state"] == "CANCELLED")
    assert stage.job(answer.json["job_id"])[:2] == ("DEFERRED", hours(2))


def test_a_throttle_and_aftercorr_go_task_by_task(stage):
    first = stage.run("--array=1-3%1", ADA)
    assert stage.forecast(f"--array=1-3 -d aftercorr:{first}").wait == hours(1)
    second = stage.submit(f"--array=1-3 -d aftercorr:{first}")
    assert stage.job(f"{first}_2")[:3] == (
        "BLOCKED",
        hours(1),
        "its array may run only 1 task at a time",
    )
    assert stage.job(f"{first}_3").wait == hours(2)
    assert [stage.job(f"{second}_{task}").wait for task in (1, 3)] == [hours(1), hours(3)]
    assert stage.job(first).until("finish") == hours(3)
    assert stage.job(second).until("finish") == hours(4)
    stage.starts(f"{first}_2", once_gone=[f"{first}_1"])


def test_a_throttle_stretches_an_array_that_has_not_begun(stage):
    stage.run(ALL)
    array, free = stage.submit("--array=1-50%1"), stage.submit("--array=1-50 --begin=now+3days")
    whole, first, last = (stage.job(f"{array}{task}") for task in ("", "_1", "_50"))
    assert last.why == "49 other tasks of its array go first"
    assert (first.until("finish"), last.wait) == (hours(2), hours(50))
    assert last.wait < whole.until("finish") == hours(51)
    assert stage.job(free).until("finish") == hours(72 + 7)


def test_one_held_task_does_not_hold_its_array(stage):
    stage.run(ALL)
    array = stage.submit("--array=1-3")
    stage.change(f"scontrol uhold {array}_1")
    assert stage.job(f"{array}_1")[:3] == ("DEFERRED", None, "it is held")
    assert [stage.job(name).wait for name in (array, f"{array}_2")] == [hours(1)] * 2


def test_a_singleton_waits_only_for_its_users_namesakes(stage):
    stage.run(user=BOB)
    first = stage.expect_at_once("-d singleton")
    second = stage.expect("-d singleton", "DEFERRED", hours(1), f"follows job {first} of the same")
    assert stage.forecast("-d singleton").wait == hours(2)
    stage.starts(second.json["job_id"], once_gone=[first])


def test_a_begin_time_and_the_pause_after_a_requeue(stage):
    later = stage.expect("--begin=now+2hours", "DEFERRED", hours(2), "its begin time")
    stage.slurm.run(*later.json["help"].split(), user=ADA)
    stage.starts(job_id := later.json["job_id"])
    stage.change(f"scontrol requeue {job_id}")

    def pending_with_a_start():
        now = stage.job(job_id)
        assert now.status in ("NOT_WAITING", "DEFERRED"), "also while its last run is cleaned up"
        return now.json["state"] == "PENDING" and now.json["start"] and now

    answer = eventually(pending_with_a_start)
    shown = stage.slurm.run(
        "squeue", "-hj", job_id, "-OEligibleTime", env={"SLURM_TIME_FORMAT": "%s"}
    )
    assert 0 <= answer.json["start"] - int(shown.stdout) < 10


def test_a_heterogeneous_job_starts_when_its_last_component_can(stage):
    blocker, options = stage.run("-c4"), "-c4 : -c4"
    assert stage.forecast("-c2 : -c2").wait == AT_ONCE
    assert stage.forecast(options)[:2] == ("BLOCKED", hours(1))
    job_id = stage.submit(options)
    for component in 0, 1:
        assert stage.job(f"{job_id}+{component}")[:2] == ("BLOCKED", hours(1))
    stage.slurm.run("scancel", blocker)
    stage.starts(job_id)


def test_the_rank_the_job_waited_for_and_slurms_estimate(stage):
    running, first = stage.run(ALL), stage.submit(ALL, BOB)
    second, third = stage.submit(ALL), stage.submit(ALL)
    assert stage.job(first).why == f"it is next in line, and waits for job {running} to end"
    assert stage.job(third).why == (
        "it is number 3 in partition main, behind jobs that were submitted earlier;"
        f" it waits for job {second} to end"
    )
    eventually(lambda: stage.job(first).json["slurm_start"])
    assert stage.job(first).until("slurm_start") == hours(1)
    assert "\nSlurm's own estimate: " in stage.swhen("job", first)
    answer = stage.job(third)
    assert (answer.wait, answer.json["rank"], answer.json["waits_for"]) == (hours(3), 3, [second])


@pytest.fixture
def broker(stage, tmp_path):
    """It acts for ADA alone."""
    authority, address = trustme.CA(), free_address()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca")
    issued = authority.issue_cert("127.0.0.1", common_name="portal")
    issued.cert_chain_pems[0].write_to_path(certificate := tmp_path / "certificate")
    issued.private_key_pem.write_to_path(key := tmp_path / "key")
    files = {"client_ca": str(ca), "certificate": str(certificate), "key": str(key)}
    brokers = {"api.brokers": {"listen": address} | files, "api.brokers.users": {"portal": [ADA]}}
    stage.slurm.restart_daemon(**brokers)
    with Client(address, tls=Tls(ca, certificate, key)) as client:
        yield client


def test_a_broker_learns_nothing_of_other_users_jobs(stage, broker):
    stage.run(ALL)
    theirs, mine = stage.submit(ALL, BOB), stage.submit()
    assert stage.job(mine).json["waits_for"] == [theirs]
    outlook = broker.job(mine)
    assert outlook.start - outlook.forecast.as_of == hours(2)
    assert (outlook.rank, outlook.waits_for, outlook.why) == (None, (), "other jobs go first")
    with pytest.raises(RefusedError, match="not yours to see"):
        broker.job(theirs)

    def after(job_id):
        forecast = broker.forecast(Submission(dependency=f"afterok:{job_id}"))
        return forecast.status, forecast.wait, forecast.reason.replace(str(job_id), "N")

    assert after(theirs) == after(999_999)
    assert after(theirs)[:2] == (Status.DEFERRED, None)
    assert after(mine)[1]


def test_private_data_hides_other_jobs_but_not_the_start(stage):
    with stage.slurm.configured("PrivateData=jobs", "Licenses=solver:1"):
        stage.run(f"{ALL} -L solver")
        theirs, mine = stage.submit(ALL, BOB), stage.submit()
        licensed, child = stage.submit("-L solver"), stage.submit(f"-d afterany:{theirs}")
        eventually(lambda: "not yours to see" in stage.swhen("job", theirs))
        answer = stage.job(mine)
        assert (answer.wait, answer.why) == (hours(2), "other jobs go first")
        assert (answer.json["rank"], answer.json["waits_for"]) == (None, [])
        assert stage.job(child).why == f"it depends on job {theirs}"
        answer = stage.job(licensed)
        assert not re.search(r"\d", answer.why + answer.json["help"])
        assert answer.json["waits_for"] == []
        assert stage.forecast(f"-d afterany:{theirs}").wait is None
        assert stage.note(f"-d afterany:{theirs}").startswith("no odds")
        assert stage.job(mine, user=None).json["waits_for"] == [theirs], "root sees all"
        stage.slurm.empty()
