"""The contract that each way of reading the cluster keeps, on a real Slurm."""

import getpass
import os
import random
import time
from dataclasses import replace

import pytest

from support import SAMPLES, eventually
from swhen.jobs.job import Allocation, Request, State
from swhen.jobs.site import Node


def test_the_site_is_the_one_that_was_configured(slurm, source):
    site, configured = source.ask("site"), slurm.sandbox.cluster.site
    assert site.name == "sandbox"
    assert list(site.partitions) == sorted(configured.partitions, key=lambda each: each.name)
    groups = [replace(each, partitions=tuple(sorted(each.partitions))) for each in configured.nodes]
    assert sorted(site.nodes, key=repr) == sorted(groups, key=repr)
    assert [node.name for node in site.named_nodes] == ["n1", "n2", "n3", "n4"]
    last = replace(site.named_nodes[-1], partitions=(), sockets=1)
    assert last == Node("n4", (), 4, 8000, {"gpu": 2, "gpu:v100": 2})
    assert (site.config.bf_interval, site.config.unmodelled) == (2, ())


def test_drained_nodes_and_reservations_are_seen(slurm, source):
    slurm.run("scontrol", "update", "node=n1", "state=drain", "reason=test")
    window = ["starttime=now+2hours", "duration=60", "flags=maint", "users=root", "nodes=n[1-2]"]
    slurm.run("scontrol", "create", "reservation", "reservationname=works", *window)
    try:
        site = source.ask("site")
    finally:
        slurm.run("scontrol", "delete", "reservationname=works")
        slurm.run("scontrol", "update", "node=n1", "state=resume")
    (works,) = site.reservations
    assert (works.name, works.nodes, works.is_maintenance) == ("works", 2, True)
    assert (works.end - works.start, round((works.start - time.time()) / 3600)) == (3600, 2)
    assert (works.node_list, works.users, works.has_whole_nodes) == ("n[1-2]", ("root",), True)
    assert sum(group.unavailable for group in site.nodes) == 1


def test_a_job_through_its_life(slurm, source):
    name = "a|b\nc\x1f é"
    job_id = slurm.submit("--hold", "-N2", "--exclusive", "-t5", "-p", "main,short", "-J", name)
    (held,) = source.jobs(job_id)
    asked = Request(getpass.getuser(), "main,short", 300, 2, 2, 0, "", 2000, "", "", name, "/tmp")
    assert held.request._replace(account="", qos="") == asked
    assert (held.state, held.eligible, held.start, held.end) == (State.PENDING, None, None, None)

    slurm.run("scontrol", "release", job_id)
    slurm.wait_for(job_id, "RUNNING")
    (running,) = source.jobs(job_id)
    assert running.request == held.request._replace(partition=slurm.field(job_id, "%P"))
    assert (running.key, running.allocation[:2], running.end) == (held.key, (8, 2), None)
    assert running.allocation.node_list == slurm.field(job_id, "%N")
    assert (held.submission.is_held, running.submission.is_held) == (True, False)
    assert running.submit <= running.eligible <= running.start

    slurm.run("scancel", job_id)
    slurm.wait_for(job_id, "CANCELLED")
    (ended,) = source.jobs(job_id)
    assert (ended.state, ended.start) == (State.CANCELLED, running.start)
    assert running.start <= ended.end <= time.time()


def test_a_job_cancelled_in_the_queue_never_started(slurm, source):
    slurm.wait_for(slurm.submit("-N4", "--exclusive"), "RUNNING")
    job_id = slurm.submit()
    (waiting,) = source.jobs(job_id)
    assert (waiting.eligible, waiting.start) == (waiting.submit, None)
    slurm.run("scancel", job_id)
    (job,) = source.jobs(job_id)
    assert (job.state, job.start, job.allocation) == (State.CANCELLED, None, Allocation())
    assert job.end >= job.submit


@pytest.mark.parametrize(
    ("option", "gpus"), [("--gpus=1", (1, "")), ("--gres=gpu:v100:2", (2, "v100"))]
)
def test_gpus_are_seen_while_waiting_and_running(slurm, source, option, gpus):
    job_id = slurm.submit("--hold", "-p", "gpu", option)
    assert source.jobs(job_id)[0].request[5:7] == gpus
    slurm.run("scontrol", "release", job_id)
    slurm.wait_for(job_id, "RUNNING")
    (job,) = source.jobs(job_id)
    assert job.request[5:7] == gpus
    assert job.allocation.gpu_type in ("a100", "v100")


def test_every_task_of_an_array_is_a_job(slurm, source):
    tasks = [1, 2, 3, *range(10, 400, 7)]
    job_id = slurm.submit("-N4", "--exclusive", "--array", ",".join(map(str, tasks)))
    jobs = eventually(lambda: (js := source.jobs(job_id)) and any(j.start for j in js) and js)
    assert sorted(job.array_task for job in jobs) == tasks
    assert [job.array_task for job in jobs if job.job_id != job_id] == [1]


def test_one_held_task_does_not_hold_its_array(slurm, source):
    slurm.wait_for(slurm.submit("-N4", "--exclusive"), "RUNNING")
    job_id = slurm.submit("--array=1-6%2", "-t5")
    slurm.run("scontrol", "hold", f"{job_id}_3")
    slurm.run("scontrol", "update", f"jobid={job_id}_4", "timelimit=2")
    tasks = {job.array_task: job for job in source.jobs(job_id)}
    assert sorted(tasks) == [1, 2, 3, 4, 5, 6]
    assert [n for n, job in tasks.items() if job.submission.is_held] == [3]
    assert [n for n, job in tasks.items() if "Held" in job.waiting.reason] == [3]
    assert [n for n, job in tasks.items() if job.request.time_limit == 120] == [4]
    assert {job.waiting.tasks_at_once for job in tasks.values()} == {2}
    assert tasks[1].submission is tasks[6].submission


def test_dependencies_and_begin_times_are_seen(slurm, source):
    first = slurm.submit("--begin=now+1hour", "-J", "twin")
    second = slurm.submit("-J", "twin", "-d", f"afterok:{first},singleton")
    (later,), (dependent,) = source.jobs(first), source.jobs(second)
    assert later.submission.begin == pytest.approx(later.submit + 3600, abs=5)
    assert dependent.waiting.dependency == slurm.field(second, "%E")
    assert dependent.submission.dependency.startswith(f"afterok:{first}")
    assert "singleton" in dependent.submission.dependency


def test_the_parts_of_a_heterogeneous_job_name_the_first(slurm, source):
    job_id = slurm.submit("--hold", "-n1", ":", "-n2")
    parts = [*source.jobs(job_id), *source.jobs(job_id + 1)]
    assert [job.waiting.het_job_id for job in parts] == [job_id, job_id]
    assert [job.submission.tasks for job in parts] == [None, 2]


def test_one_job_s_text_does_not_change_how_another_is_read(slurm, source):
    plain = slurm.submit("--hold", "-n3")
    shown = slurm.run("scontrol", "--oneliner", "show", "job", plain).stdout
    copy = slurm.submit("--hold", "--comment", "\n" + shown.replace("Tasks=3", "Tasks=2")[:1000])
    odd = slurm.submit("--hold", "-J", os.fsdecode(b"\xff NumTasks=7 UserId=x(9)"), "-n2")
    jobs = {job.job_id: job for job in source.ask("jobs")}
    assert [jobs[each].submission.tasks for each in (plain, copy, odd)] == [3, None, 2]


def test_any_name_is_read(slurm, source):
    names = {os.fsdecode(b"caf\xe9"): "caf\\xe9", "None": "None", " fit ": "fit"}
    ids = {slurm.submit("--hold", "-J", given): name for given, name in names.items()}
    read = {job.job_id: job.request.name for job in source.ask("jobs") if job.job_id in ids}
    assert read == ids


def test_task_0_is_a_task(slurm, source):
    job_id = slurm.submit("--array=0-99%2")
    slurm.wait_for(f"{job_id}_1", "RUNNING")
    tasks = sorted(source.jobs(job_id), key=lambda job: job.key)
    assert [job.array_task for job in tasks if job.start] == [0, 1]
    assert [job.waiting.tasks_at_once for job in tasks[2:]] == [2] * 98


def test_a_waiting_task_that_was_changed_has_its_own_account(slurm, source):
    for entity in ["account", "chem,physics"], ["user", getpass.getuser(), "account=chem,physics"]:
        slurm.run("sacctmgr", "-i", "add", *entity, check=False)  # The other reader's may be there.
    eventually(lambda: "Account=physics" in slurm.run("scontrol", "show", "assoc_mgr").stdout)
    job_id = slurm.submit("--array=1-3", "--begin=now+1hour", "-A", "chem")
    slurm.run("scontrol", "update", f"jobid={job_id}_2", "account=physics")
    accounts = {job.array_task: job.request.account for job in source.jobs(job_id)}
    assert accounts == {1: "chem", 2: "physics", 3: "chem"}


def test_the_sample_scripts(slurm, source):
    scripts = [each for each in (SAMPLES / "scripts").iterdir() if "never" not in each.name]
    for script in scripts:
        slurm.run("sbatch", "--begin=now+1hour", "--output=/dev/null", script)
    pending = [job for job in source.ask("jobs") if job.state is State.PENDING and job.submission]
    assert sorted(job.request.name for job in pending) == sorted(each.name for each in scripts)


CHOICES = [
    ["-n1", "-n3", "-n6", "-N2", "-N1-2 -n4", "-c3", "-N2 --ntasks-per-node=2", "--exclusive"],
    ["", "", "--mem=1536", "--mem-per-cpu=700", "--mem=0"],
    ["", "-p main,short", "-p short", "-p gpu -G1", "-p gpu --gres=gpu:v100:2"],
    ["-t5", "-t9:30", "-t10 --time-min=2"],
    ["", "", "", "--hold", "--begin=now+1hour", "--nice=50", "-d singleton", "-d afterany:{}"],
    ["", "", "", "--array=0-3", "--array=1,4,7-15%2", "--array=7", "--requeue"],
    ["", "-J None", "-J a|b", "-J \udce9t\udce9", "-J été", "--comment=\udcff", "-D /tmp/\udcfe"],
]
CHANGES = [
    *(f"scontrol {verb} {{}}" for verb in ("hold", "release", "suspend", "requeue", "requeuehold")),
    *(f"scontrol update jobid={{}} {each}" for each in ("timelimit=3", "nice=7", "name=other")),
    "scontrol update jobid={} minmemorynode=900",
    "scancel {}",
]


def test_a_random_queue(slurm, source):
    """Slurm refuses some of the jobs and changes, which is as good a queue as any.

    No array has a step, since `squeue -r` of 22.05 leaves out the last task of one that does.
    """
    generator, ids = random.Random(os.environ.get("SWHEN_SEED", "0")), [slurm.submit()]
    for _ in range(3):
        for _ in range(12):
            options = " ".join(map(generator.choice, CHOICES)).format(generator.choice(ids))
            sbatch = ["sbatch", "--parsable", "-o", "/dev/null", "--wrap", "sleep 600"]
            ids += map(int, slurm.run(*sbatch, *options.split(), check=False).stdout.split())
        listing = ["squeue", "-hr", "-t", "all", "-j", ",".join(map(str, ids)), "-o", "%i"]
        listed = slurm.run(*listing).stdout.split()
        for each in generator.choices(sorted(listed), k=8):
            slurm.run(*generator.choice(CHANGES).format(each).split(), check=False)
        keys = [job.key for job in source.ask("jobs") if job.key.base_id in ids]
        read = [f"{base}_{task}" if task >= 0 else str(base) for _, base, task in keys]
        assert sorted(read) == sorted(slurm.run(*listing).stdout.split())
    assert len(ids) > 20
