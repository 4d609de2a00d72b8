"""Reading a real Slurm with threads, GRES, cloud nodes, and no GPUs in its accounting."""

import json
import time
from pathlib import Path

import pytest

from real_slurm import real_slurm
from support import eventually
from swhen.history.store import open_store
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.job import State
from swhen.jobs.resolve import resolve
from swhen.jobs.sbatch import parse_submission
from swhen.jobs.site import Node, Site
from swhen.jobs.units import parse_megabytes, parse_tres
from swhen.sched.nodes import node_table
from swhen.service.config import SlurmConfig
from swhen.service.workers.poller import Poller
from swhen.slurm.accounting import read_window
from swhen.slurm.command import calls

OPTIONS = [
    *(
        "-n1",
        "-n4",
        "-N1 -n4",
        "-n20",
        "-N2",
        "-N2-3",
        "-N1-2 -n6",
        "-N2 -c3",
        "-n2 -c5",
        "-N2 -n3",
    ),
    *("-N2 --ntasks-per-node=3", "-n6 --ntasks-per-node=2", "-N1-2 --ntasks-per-node=2"),
    *("--mem=700", "--mem-per-cpu=700", "-N2 --mem=1536", "--mem=0 -c8", "--mem-per-cpu=9000"),
    *("-G3", "-N1 -G2", "-G 3090:2", "--gres=gpu:3090:2 -N2", "-n3 --gpus-per-task=1"),
    *("--gres=gpu:1 --cpus-per-gpu=6", "--gres=gpu:2 --mem-per-gpu=3G", "-G2 --ntasks-per-gpu=2"),
    *("-n4 --ntasks-per-gpu=2", "--gpus-per-socket=1 --sockets-per-node=1", "--gres=shard:3"),
    *("--gres=gpu:1,lscratch:100G", "--exclusive", "--exclusive -N2 --mem-per-cpu=100"),
    *("-n40 -N1 -O", "--mincpus=5", "-n4 --threads-per-core=1", "-n4 --ntasks-per-core=1"),
    *("-n4 --hint=nomultithread", "-n4 --ntasks-per-socket=2", "--cores-per-socket=6", "--tmp=500"),
    *("-C fast&ib", "-w n[2-3]", "-x n[1-2]", "-N2 --contiguous", "-L matlab:2"),
    *("-t 20 --time-min=5", "-p whole", "-p whole --gres=gpu:2", "-p whole,main -n2"),
    *("-p whole --gres=gpu:1 --mem=700", "-p whole --gres=gpu:1 -n2 --mem-per-cpu=300"),
]


@pytest.fixture(scope="module")
def varied(needs_real_slurm):
    with real_slurm(site=Path(__file__).with_name("varied-site.toml"), synthetic=False) as slurm:
        yield slurm


@pytest.fixture
def slurm(varied):
    yield varied
    varied.empty()


@pytest.fixture
def poller(slurm, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
    return Poller(SlurmConfig(source="commands", describe_seconds=3600))


def test_nodes_have_what_jobs_can_get(source):
    nodes = {node.name: node for node in source.ask("site").named_nodes}
    gres = {"gpu": 2, "gpu:3090": 2, "shard": 8, "lscratch:ssd": 800 * 2**30}
    assert {name: nodes["n1"].gres[name] for name in gres} == gres
    shape = nodes["n1"].cpus, nodes["n1"].threads_per_core, nodes["n1"].sockets, nodes["n1"].tmp_mb
    assert (shape, nodes["n1"].features) == ((16, 2, 2, 1000), ("fast", "ib"))
    assert nodes["n3"] == Node("n3", ("main",), 7, 15000, weight=5)


def test_cloud_nodes_that_are_powered_down_are_in_service(source):
    nodes = source.ask("site").named_nodes
    assert nodes[:20] == tuple(
        Node(f"cloud{n}", ("cloud",), 2, 8000, features=("spot",), is_powered_down=True)
        for n in range(1, 21)
    )
    assert [node.name for node in nodes[20:]] == ["n1", "n2", "n3"]


def test_partitions_have_the_cluster_s_settings_where_they_have_none(source):
    site = source.ask("site")
    main, whole = site.partition("main"), site.partition("whole")
    assert (main.memory_per_cpu_mb, main.max_memory_per_cpu_mb, main.cpus_per_gpu) == (500, 6000, 2)
    assert (whole.memory_per_cpu_mb, whole.memory_per_node_mb) == (None, 2000)
    assert (whole.is_exclusive, whole.memory_per_gpu_mb, whole.priority_tier) == (True, 3000, 3)
    assert whole.billing_weights == {"cpu": 1, "mem": 0.5 / 1024}
    assert (site.licenses, site.config.bf_window) == ({"matlab": 3}, 5400)
    assert Site.from_dict(json.loads(json.dumps(site.to_dict()))) == site


def test_a_node_under_maintenance_is_in_service(slurm, source):
    create = "scontrol create reservation reservationname=now starttime=now duration=9"
    with slurm.undone(f"{create} flags=maint users=root nodes=n3", "scontrol delete res=now"):
        eventually(lambda: "maint" in slurm.run("sinfo", "-hn", "n3", "-o", "%T").stdout)
        assert source.ask("site").named_nodes[-1].is_in_service


def outcomes(submission, site):
    """All that the scheduler model goes by, in each of the job's partitions."""
    partitions = (submission.partition or "main").split(",")
    demands = [resolve(submission, name, site, AccountingLimits()) for name in partitions]
    table = node_table(site)
    return {
        each.layout.partition: (
            *(table.shape(each.layout), table.masks(each.layout)),
            *(each.time_limit, each.time_min, each.licenses),
        )
        for each in demands
    }


def test_a_pending_job_is_read_as_it_was_submitted(slurm, source):
    sbatch = ["sbatch", "--parsable", "--wrap=true", "--begin=now+1hour"]  # It warns of some.
    submitted = {int(slurm.run(*sbatch, *each.split()).stdout): each for each in OPTIONS}
    site, jobs = source.ask("site"), {job.job_id: job for job in source.ask("jobs")}
    read = {text: outcomes(jobs[n].submission, site) for n, text in submitted.items()}
    asked = {text: outcomes(parse_submission(text.split(), {}), site) for text in OPTIONS}
    # From 24.11 a partition's DefMemPerGPU hides whether a job's memory is for a CPU or a node.
    hidden = [OPTIONS[-1]] if slurm.version >= (24, 11) else []
    assert [text for text in OPTIONS if read[text] != asked[text]] == hidden


def test_a_running_job_s_options_give_what_it_holds(slurm, source):
    options = ["-n3", "-N2 -c3 --mem=900", "--gres=gpu:1 --mem-per-gpu=2G", "-n5 -N1 -O"]
    ids = [slurm.submit("-x", "n3", *each.split()) for each in options]
    for job_id in ids:
        slurm.wait_for(job_id, "RUNNING")
    site, jobs = source.ask("site"), {job.job_id: job for job in source.ask("jobs")}
    for job_id in ids:
        shown = slurm.run("squeue", "-hj", job_id, "-O", "tres-alloc:99").stdout.strip()
        held = parse_tres(shown)
        layout = resolve(jobs[job_id].submission, "main", site, AccountingLimits()).layout
        tres = node_table(site).fit(layout).tres
        assert (tres["cpu"], tres["node"]) == (int(held["cpu"]), int(held["node"]))
        assert tres["mem"] == parse_megabytes(held["mem"])


def test_gpus_count_though_accounting_leaves_them_out(slurm, source, poller):
    running = slurm.submit("-N2", "--gres=gpu:3090:2")
    slurm.wait_for(running, "RUNNING")
    waiting = slurm.submit("-n3", "--gpus-per-task=1")
    assert source.jobs(running)[0].request[5:7] == (4, "3090")
    assert source.jobs(waiting)[0].request[5:7] == (3, "")

    with open_store(slurm.sandbox.db) as store:

        def stored():
            return [job.request.gpus for job in store.jobs.read() if job.job_id == running]

        eventually(lambda: stored() == [4])
        slurm.empty()

        def ended():
            jobs = read_window(int(time.time()) - 600, int(time.time()) + 1, 60)
            return [job for job in jobs if job.job_id == running and job.state is State.CANCELLED]

        store.jobs.add(eventually(ended))
        assert stored() == [4]


def test_doctor_names_what_is_lost_and_what_is_left_out(slurm):
    checks = json.loads(slurm.swhen("doctor", "--json", check=False).stdout)["checks"]
    warnings = {each["check"]: each["detail"] for each in checks if each["verdict"] == "warning"}
    assert warnings["gpus"].startswith("AccountingStorageTRES lacks gres/gpu")
    assert "SchedulerParameters=assoc_limit_stop, Exclusive" in warnings["scheduling"]
    assert warnings["scheduling"].endswith(" of cloud")


def test_a_poll_makes_the_same_calls_whatever_is_queued(slurm, poller):
    first = poller.poll()
    running = slurm.submit("-N3", "--exclusive")
    slurm.wait_for(running, "RUNNING")
    waiting, held = slurm.submit("-p", "main,whole", "--array=1-500"), slurm.submit("--hold")
    later = slurm.submit("--begin=now+1hour")
    eventually(lambda: later in poller.poll().details.estimates)
    before = calls.copy()
    poll = poller.poll()
    assert calls - before == {"scontrol": 2, "squeue": 1, "sprio": 1}
    assert set(poll.details.priorities) == {(waiting, "main"), (waiting, "whole"), (later, "main")}
    assert held not in poll.details.estimates
    assert poll.details.cpus_in_use["n1"] == 16
    assert (poll.site is first.site, poll.limits) == (True, None)
    assert first.limits is not None

    with slurm.undone(
        "scontrol update node=n3 state=drain reason=x", "scontrol update node=n3 state=resume"
    ):
        assert not poller.poll().site.named_nodes[-1].is_in_service


def test_a_poll_does_without_priorities_and_limits(slurm, poller, tmp_path, monkeypatch):
    for name in ("sprio", "sacctmgr", "sshare"):
        (tmp_path / name).symlink_to("/bin/false")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    job_id = slurm.submit("--begin=now+1hour")
    priority = eventually(lambda: poller.poll().details.priorities.get((job_id, "main")))
    assert priority.total == int(slurm.field(job_id, "%Q"))
