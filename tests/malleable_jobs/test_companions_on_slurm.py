"""`swhen run` with real MPI ranks and companions, on a real Slurm that binds cores and GPUs."""

import json
import os
import shlex
import shutil
import signal
import sys

import psutil
import pytest

from malleable_jobs.mpis import open_mpi
from malleable_jobs.solving import ACTIVE, Solving, beside_a_rigid_job, rigid
from real_slurm import real_slurm, require
from support import eventually, running
from swhen.sites.site_file import Nodes, SiteFile

KIND = {"cores": 2, "gres": {"gpu:a100": 4}}
SITE = SiteFile(
    nodes=[
        Nodes(count=3, partitions=["main"], **KIND),
        Nodes(count=8, partitions=["more"], **KIND),
    ],
    partitions={"main": {"Default": "YES", "DefaultTime": "60"}, "more": {"DefaultTime": "60"}},
    slurm=[
        *("TaskPlugin=task/affinity", "DefMemPerCPU=500", "KillWait=30"),
        *(
            "SchedulerParameters=batch_sched_delay=0,bf_interval=2",
            "AccountingStorageEnforce=limits",
        ),
    ],
    sacctmgr=["add account lab", "add user $USER Account=lab"],
)
NOTHING_EXPORTED = ["SLURM_EXPORT_ENV=NONE"]
SAY_PLACE = (
    "import json, os; print(json.dumps({'cpus': list(os.sched_getaffinity(0)), **os.environ}))"
)


@pytest.fixture(scope="module")
def bound(needs_real_slurm):
    require(len(os.sched_getaffinity(0)) > 1, "two cores")
    with real_slurm(site=SITE, synthetic=False, settings={"resize": ACTIVE}) as slurm:
        yield slurm


@pytest.fixture
def slurm(bound):
    yield bound
    bound.empty()


def neighbour(slurm, node, output):
    """Starts a job on a core and two GPUs of the node. Returns its id, and which it got."""
    script = f"srun {shlex.join([sys.executable, '-c', SAY_PLACE])}; sleep 600"
    job = slurm.submit(f"--nodelist={node}", "--gpus=2", f"--output={output}", script=script)
    eventually(lambda: output.exists() and output.read_text().endswith("\n"))
    return job, json.loads(output.read_text())


def assert_apart(places):
    """Each has GPUs, and no two have a core or a GPU in common."""
    taken = []
    for place in places:
        gpus = place["CUDA_VISIBLE_DEVICES"].split(",")
        assert all(gpus)
        taken += [(place["SLURMD_NODENAME"], "cpu", cpu) for cpu in place["cpus"]]
        taken += [(place["SLURMD_NODENAME"], "gpu", gpu) for gpu in gpus]
    assert len(set(taken)) == len(taken), sorted(taken)


def processes_of_jobs(slurm):
    servers = slurm.sandbox.cluster.pids
    family = psutil.Process(servers["slurmctld"]).parent().children(recursive=True)
    return [process for process in family if process.pid not in servers.values()]


def listeners_of_jobs(slurm):
    family = {process.pid for process in processes_of_jobs(slurm)}
    listening = [c for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN]
    return {connection.laddr.ip for connection in listening if connection.pid in family}


def before_each(slurm, program, commands):
    """Has jobs run these commands in place of one of Slurm's, which is `$real` to them."""
    wrapper = slurm.folder / "bin" / program
    wrapper.write_text(f"#!/bin/sh\nreal={shutil.which(program)}\n{commands}\n")
    wrapper.chmod(0o755)
    return wrapper


@pytest.mark.parametrize("mpi", ["MPICH", "Open MPI"])
def test_it_grows_beside_neighbours_and_shrinks_for_waiting_jobs(slurm, tmp_path, mpi):
    """Its first node's cores and GPUs have other numbers than its companion's."""
    _, first = neighbour(slurm, "n3", tmp_path / "n3")
    env = open_mpi() if mpi == "Open MPI" else []
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, "--by=spawn", "--gpus=2", env=env)
    job.reports(0.5)
    free_the_others()
    eventually(lambda: slurm.run("sinfo", "-hp", "main", "-t", "idle", "-o%D").stdout == "2\n")
    slurm.wait_for_polls()  # Or it might take the two nodes one by one.
    job.reports(0.9)
    job.computes_on(3)
    _, companion = sorted(job.parts())
    assert job.parts() == {job.id: 1, companion: 2}
    assert listeners_of_jobs(slurm) - {"::1"} == {"127.0.0.1"}
    late = [neighbour(slurm, node, tmp_path / node) for node in ("n1", "n2")]
    assert_apart([first, *(place for _, place in late), *job.places(3)])
    assert [place["SLURM_JOB_ID"] for place in job.places(3)] == [str(job.id)] * 3
    slurm.run("scancel", *(each for each, _ in late))
    slurm.run("scancel", "--signal=USR1", job.id)
    job.wait_until(lambda: len(list(tmp_path.glob("signalled-*"))) == 3)

    job.reports(0.5)
    for nodes, parts in (2, {job.id: 1, companion: 1}), (1, {job.id: 1}):
        waiting = rigid(slurm, "-N1")
        job.says(f"job {waiting} can then start")
        job.computes_on(nodes)
        slurm.wait_for(waiting, "RUNNING")
        assert job.parts() == parts
        assert_apart([first, *job.places(nodes)])
    with slurm.client() as client:
        eventually(lambda: [size.nodes for size in client.sizes(job.id)] == [1, 3, 2, 1])
    job.finish()
    said = "by relaunch, through a checkpoint, and not in memory: two launches of Open MPI"
    assert (said in job.read("output")) == (mpi == "Open MPI")
    assert "still on" not in job.read("output")


def test_ranks_split_a_node_and_companions_go_before_the_jobs_own_nodes(slurm, tmp_path):
    shape = ["-N2", "--ntasks-per-node=2", "--gpus-per-task=2"]
    job = Solving(slurm, tmp_path, "", *shape)
    job.reports(0.9)
    job.computes_on(3, ranks_per_node=2)
    assert_apart(places := job.places(6))
    numbers = [(int(place["SLURM_PROCID"]), int(place["SLURM_LOCALID"])) for place in places]
    assert numbers == [(rank, rank % 2) for rank in range(6)]

    job.reports(0.5)
    for nodes in 2, 1:
        slurm.wait_for(rigid(slurm, "-N1"), "RUNNING")
        job.computes_on(nodes, ranks_per_node=2)
        assert job.parts() == {job.id: nodes}
        assert_apart(job.places(2 * nodes))
    job.finish()


def test_a_job_that_asked_for_gpus_in_all_keeps_its_share_when_it_shrinks(slurm, tmp_path):
    job = Solving(slurm, tmp_path, "", "-N3", "--gpus=12")
    job.reports(0.5)
    slurm.wait_for(job.id, "RUNNING")
    slurm.wait_for(rigid(slurm, "-N1"), "RUNNING")
    job.computes_on(2)
    assert [place["CUDA_VISIBLE_DEVICES"] for place in job.places(2)] == ["0,1,2,3"] * 2


def test_no_companion_outlives_its_job_with_the_daemon_dead(slurm, tmp_path):
    def start(end, partition="more"):
        then = "; sleep 600" * (end == "launcher")
        return Solving(slurm, tmp_path / end, "--max-nodes=2", "-N1", "-p", partition, then=then)

    def kill_launcher(job):
        (launcher,) = [
            each
            for each in running("swhen", processes_of_jobs(slurm))
            if each.cwd() == str(job.folder)
        ]
        launcher.kill()

    ends = {
        "cancel": lambda job: slurm.run("scancel", job.id),
        "kill": lambda job: slurm.run("scancel", "--signal=KILL", "--full", job.id),
        "requeue": lambda job: slurm.run("scontrol", "requeue", job.id),
        "launcher": kill_launcher,
        "time-out": lambda job: slurm.wait_for(job.id, "TIMEOUT"),
    }
    jobs = {end: start(end, "main" if end == "cancel" else "more") for end in ends}
    for job in jobs.values():
        job.reports(0.9)
        job.wait_until(lambda job=job: slurm.field(job.id, "%T") == "RUNNING")
    for job in jobs.values():
        job.computes_on(2)
    slurm.stop("swhend", signal.SIGKILL)
    try:
        (companion,) = jobs["time-out"].parts().keys() - {jobs["time-out"].id}
        slurm.run("scontrol", "update", f"JobId={jobs['time-out'].id}", "EndTime=now+1")
        for end, job in jobs.items():
            assert end == "time-out" or len(job.parts()) == 2
            ends[end](job)
            eventually(lambda job=job: job.parts().keys() <= {job.id}, 5)
        assert slurm.field(companion, "%T") != "TIMEOUT"
        assert slurm.field(jobs["launcher"].id, "%T") == "RUNNING"
    finally:
        slurm.restart_daemon(resize=ACTIVE)


def test_a_companion_never_ends_before_its_job(slurm, tmp_path):
    """Not when its step is killed, and not when the job is given more time than it has."""
    job = Solving(slurm, tmp_path, "--sizes=1,3", "-N1", "--time=10", env=NOTHING_EXPORTED)
    job.computes_on(3)
    _, companion = sorted(job.parts())
    assert slurm.field(companion, "%e") >= slurm.field(job.id, "%e")

    def watching_steps():
        steps = slurm.run("squeue", "-hs", f"--jobs={job.id}", "-o%i %j").stdout.splitlines()
        return {step.split()[0] for step in steps if step.endswith(" swhen-watch")}

    (step,) = watching_steps()
    slurm.run("scancel", "--signal=KILL", step)
    job.wait_until(lambda: watching_steps() - {step})
    job.computes_on(3)
    assert companion in job.parts()

    job.reports(0.5)
    slurm.run("scontrol", "update", f"JobId={job.id}", "TimeLimit=60")
    job.says(f"companion {companion} would reach its time limit before this job")
    job.computes_on(1)
    job.finish()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("MaxJobsPU", "is held back by the limit QOSMaxJobsPerUserLimit"),
        ("MaxSubmitJobsPU", "Slurm refused the companion: QOSMaxSubmitJobPerUserLimit"),
    ],
)
def test_it_computes_on_when_a_companion_meets_a_limit(slurm, tmp_path, name, words):
    """The limit is set too late for the daemon to know of it."""
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, "--by=spawn --sizes=1,3")
    job.reports(0.5)
    limit = "sacctmgr -i modify qos normal set"
    wrapper = before_each(slurm, "sbatch", f'{limit} {name}=1 >/dev/null; exec $real "$@"')
    try:
        free_the_others()
        job.reports(0.9)
        job.says(words)
        job.computes_on(1)
    finally:
        wrapper.unlink()
        slurm.run(*limit.split(), f"{name}=-1")
    job.finish()


@pytest.mark.parametrize(("mpi", "by"), [("MPICH", "spawn"), ("Open MPI", "relaunch")])
def test_ranks_that_do_not_start_cost_nothing_but_a_lost_companion_fails_the_job(
    slurm, tmp_path, mpi, by
):
    env = open_mpi() if mpi == "Open MPI" else []
    (tmp_path / "fault-on-3").touch()
    job = Solving(slurm, tmp_path, f"--by={by} --sizes=1,3", "-N1", env=env)
    job.says("swhen: still on n")
    job.computes_on(1)
    (tmp_path / "fault-on-3").unlink()
    slurm.reload_daemon(resize=ACTIVE)  # It would have the job wait before its next try.
    job.computes_on(3)
    _, companion = sorted(job.parts())
    slurm.run("scancel", companion)
    slurm.wait_for(job.id, "FAILED")
    assert f"swhen: companion {companion} is " in job.read("output")


def test_it_resizes_with_the_daemon_killed_in_mid_resize(slurm, tmp_path):
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, "--sizes=1,3")
    try:
        job.hold_new_ranks_after(free_the_others)
        slurm.stop("swhend", signal.SIGKILL)
        job.let_go()
        job.says("staying at this size: swhend is not reachable")
        slurm.restart_daemon(resize=ACTIVE)
        slurm.wait_for_polls()
        job.computes_on(3)

        job.hold_new_ranks_after(lambda: rigid(slurm, "-N2", "--job-name=pending"))
        slurm.stop("swhend", signal.SIGKILL)
        job.let_go()
        job.computes_on(1)
        eventually(lambda: slurm.run("squeue", "-hn", "pending", "-t", "running").stdout)
        job.finish()
    finally:
        slurm.restart_daemon(resize=ACTIVE)


def test_it_carries_on_if_the_daemon_hangs_or_dies_before_the_claim(slurm, tmp_path):
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, "--sizes=1,3")
    pid = slurm.sandbox.cluster.pids["swhend"]
    kill = f"kill -9 {pid} && while kill -0 {pid} 2>/dev/null; do sleep 0.05; done"
    wrapper = before_each(slurm, "sbatch", f'rm "$0"; $real "$@" && {kill}')
    try:
        slurm.kill("swhend", signal.SIGSTOP)
        before = len(job.steps)
        job.wait_until(lambda: len(job.steps) > before + 12)
        assert "gave no answer" not in job.read("output"), "it computed on without waiting"
        slurm.kill("swhend", signal.SIGCONT)

        free_the_others()
        job.says("swhen: still on n3: swhend is not reachable")
        job.computes_on(1)
        slurm.wait_for(rigid(slurm, "--nodelist=n1,n2"), "RUNNING")
        job.finish()
    finally:
        wrapper.unlink(missing_ok=True)
        slurm.restart_daemon(resize=ACTIVE)
