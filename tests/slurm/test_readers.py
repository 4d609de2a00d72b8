"""The contract that each way of reading the cluster keeps, on a real Slurm.

pyslurm reads slurm.conf once for each process, so every reading is made in a new one.
"""

import base64
import getpass
import pickle
import sys
import time
from dataclasses import replace

import pytest

from support import eventually
from swhen.jobs.job import Allocation, Request, State

READ = """
import base64, pickle, sys
from swhen.slurm.command import SlurmError
from swhen.slurm.command_reader import CommandSource
from swhen.slurm.pyslurm_reader import PyslurmSource
try:
    result = getattr(globals()[sys.argv[1]](60), sys.argv[2])()
except SlurmError as error:
    result = error
print(base64.b64encode(pickle.dumps(result)).decode())
"""


class Reader:
    def __init__(self, slurm, source):
        self.slurm, self.source = slurm, source

    def ask(self, what):
        output = self.slurm.run(sys.executable, "-c", READ, self.source, what).stdout
        return pickle.loads(base64.b64decode(output))

    def jobs(self, job_id):
        return [job for job in self.ask("jobs") if job.key.base_id == job_id]


@pytest.fixture(params=["CommandSource", "PyslurmSource"])
def source(request, slurm):
    reader = Reader(slurm, request.param)
    if request.param == "PyslurmSource" and isinstance(error := reader.ask("jobs"), Exception):
        if "pyslurm failed" in str(error):
            raise error
        pytest.skip(str(error))
    return reader


def test_the_site_is_the_one_that_was_configured(slurm, source):
    site, configured = source.ask("site"), slurm.sandbox.cluster.site
    assert site.name == "sandbox"
    assert set(site.partitions) == set(configured.partitions)
    groups = [replace(each, partitions=tuple(sorted(each.partitions))) for each in configured.nodes]
    assert sorted(site.nodes, key=repr) == sorted(groups, key=repr)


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
