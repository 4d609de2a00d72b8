"""`swhen run` with real MPI ranks, on a real Slurm whose plugin guards expansion."""

import re
import shlex
import shutil
import signal
import sys

import numpy as np
import psutil
import pytest

from malleable_jobs.mpis import EXAMPLES, PROGRAMS, build
from real_slurm import needs_merging, real_slurm
from support import BIN, ROOT, eventually

TIMEOUT = 120
# The program's efficiency is about 1 on one rank, and 2/3 or less on more.
ACTIVE = {"mode": "active", "policy": "par-efficiency", "grow_above": 0.75, "shrink_below": 0.75}
METHODS = ["spawn", "relaunch"]


@pytest.fixture(scope="module")
def guarded(needs_real_slurm):
    options = {"settings": {"resize": ACTIVE}, "plugin_settings": ["GuardExpansion=yes"]}
    with real_slurm(3, synthetic=False, **options) as slurm:
        yield slurm


@pytest.fixture
def slurm(guarded):
    yield guarded
    guarded.empty()


class Solving:
    """A malleable job that runs the example's solver until it is told to finish."""

    def __init__(self, slurm, folder, by, *options):
        self.slurm, self.folder = slurm, folder
        program = [sys.executable, PROGRAMS / "solve_until_stopped.py"]
        run = ["env", f"PYTHONPATH={EXAMPLES}", "swhen", "run", f"--by={by}"]
        run += ["--interval=0.2", "--sizes=1,3"]
        self.id = slurm.submit(
            *("--comment=swhen:malleable=1-3", "--mincpus=4", "--mem=0", *options),
            *(f"--chdir={folder}", f"--output={folder}/output"),
            script=shlex.join(map(str, [*run, *program])),
        )

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    @property
    def steps(self):
        """The number and the ranks of each step so far."""
        return [tuple(map(int, line.split())) for line in self.read("steps").splitlines()]

    def wait_until(self, condition):
        def is_met():
            assert self.slurm.field(self.id, "%T") in ("PENDING", "RUNNING"), self.read("output")
            return condition()

        eventually(is_met, TIMEOUT)

    def says(self, text):
        self.wait_until(lambda: text in self.read("output"))

    def computes_on(self, nodes, ranks_per_node=1):
        """It takes a further step at that size, and nothing else holds a node on its behalf."""
        before = len(self.steps)
        self.wait_until(lambda: nodes * ranks_per_node in (n for _, n in self.steps[before:]))
        self.wait_until(lambda: self.slurm.field(self.id, "%D") == str(nodes))
        self.wait_until(lambda: not self.slurm.run("squeue", "-hn", "swhen-expander").stdout)

    def hold_new_ranks_after(self, action):
        (self.folder / "held").unlink(missing_ok=True)
        (self.folder / "hold").touch()
        action()
        self.wait_until((self.folder / "held").exists)

    def let_go(self):
        (self.folder / "hold").unlink()

    def finish(self):
        """It ends well, with every step taken once, and with the field of a fixed-size run."""
        (self.folder / "stop").touch()
        eventually(lambda: self.slurm.field(self.id, "%T") != "RUNNING", TIMEOUT)
        self.slurm.wait_for(self.id, "COMPLETED")
        numbers = [number for number, _ in self.steps]
        assert numbers == list(range(1, len(numbers) + 1))
        fixed = [sys.executable, EXAMPLES / "mpdata.py", "--size=48", f"--steps={len(numbers)}"]
        self.slurm.empty()
        self.slurm.run("srun", "-N1", *fixed, "--output", self.folder / "fixed.npy")
        assert np.array_equal(*(np.load(self.folder / name) for name in ("field.npy", "fixed.npy")))
        assert not [*self.folder.glob("swhen-*"), *self.folder.glob("slurm_job_*")]


def rigid(slurm, *options):
    return slurm.submit("--exclusive", *options)


def beside_a_rigid_job(slurm, folder, by):
    """The solver on the last node, so that it will not be its own first. Also frees the others."""
    blocker = rigid(slurm, "--nodelist=n1,n2")
    slurm.wait_for(blocker, "RUNNING")
    job = Solving(slurm, folder, by, "-N1")
    job.computes_on(1)
    return job, lambda: slurm.run("scancel", blocker)


def listeners_of_jobs(slurm):
    reaper = psutil.Process(slurm.sandbox.cluster.pids["slurmctld"]).parent()
    family = {process.pid for process in reaper.children(recursive=True)}
    family -= set(slurm.sandbox.cluster.pids.values())
    listening = [c for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN]
    return {connection.laddr.ip for connection in listening if connection.pid in family}


@pytest.mark.parametrize("by", METHODS)
def test_it_expands_onto_idle_nodes_and_shrinks_for_a_pending_job(slurm, tmp_path, by):
    needs_merging()
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, by)
    free_the_others()
    job.computes_on(3)
    assert list((slurm.folder / "shm").iterdir()), "MPI's shared memory is the sandbox's own"
    assert {"127.0.0.1"} <= listeners_of_jobs(slurm) <= {"127.0.0.1", "::1"}

    pending = slurm.submit("-N2")
    job.says(f"job {pending} can then start")
    job.computes_on(1)
    slurm.wait_for(pending, "RUNNING")
    with slurm.client() as client:
        eventually(lambda: [size.nodes for size in client.sizes(job.id)] == [1, 3, 1])
    assert (slurm.field(pending, "%N"), slurm.field(job.id, "%N")) == ("n[1-2]", "n3")
    job.finish()
    assert "swhen: shrink from 3 to 1 nodes at efficiency 0." in job.read("output")


@pytest.mark.parametrize("by", METHODS)
def test_it_still_does_with_the_daemon_killed_in_mid_resize(slurm, tmp_path, by):
    needs_merging()
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, by)
    try:
        job.hold_new_ranks_after(free_the_others)
        slurm.stop("swhend", signal.SIGKILL)
        job.let_go()
        job.says("staying at this size: swhend is not reachable")
        slurm.restart_daemon(resize=ACTIVE)
        job.computes_on(3)

        job.hold_new_ranks_after(lambda: rigid(slurm, "-N2", "--job-name=pending"))
        slurm.stop("swhend", signal.SIGKILL)
        job.let_go()
        job.computes_on(1)
        eventually(lambda: slurm.run("squeue", "-hn", "pending", "-t", "running").stdout)
        job.finish()
    finally:
        slurm.restart_daemon(resize=ACTIVE)


def test_nodes_go_back_if_the_new_ranks_do_not_start(slurm, tmp_path):
    """And though slurmctld refuses the first attempt to give them back."""
    needs_merging()
    scontrol = slurm.folder / "bin/scontrol"
    scontrol.write_text(
        f'#!/bin/sh\ncase "$*" in *NodeList=*) rm "$0"; exit 1; esac\n'
        f'exec {shutil.which("scontrol")} "$@"\n'
    )
    scontrol.chmod(0o755)
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, "spawn")
    (tmp_path / "fault").touch()
    free_the_others()
    job.says("swhen: still on n3: the program ended with status")
    slurm.wait_for(rigid(slurm, "--nodelist=n1,n2"), "RUNNING")
    job.computes_on(1)
    job.finish()
    assert not scontrol.exists()


def test_it_carries_on_if_the_daemon_hangs_or_dies_before_the_claim(slurm, tmp_path):
    needs_merging()
    salloc = slurm.folder / "bin/salloc"
    original = salloc.read_text()
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, "relaunch")
    try:
        slurm.kill("swhend", signal.SIGSTOP)
        before = len(job.steps)
        job.wait_until(lambda: len(job.steps) > before + 12)
        assert "gave no answer" not in job.read("output"), "it computed on without waiting"
        slurm.kill("swhend", signal.SIGCONT)

        pid = slurm.sandbox.cluster.pids["swhend"]
        then_kill = f" && kill -9 {pid} && while kill -0 {pid} 2>/dev/null; do sleep 0.05; done\n"
        salloc.write_text(original.replace("exec ", "").rstrip() + then_kill)
        free_the_others()
        job.says("swhen: still on n3: swhend is not reachable")
        job.computes_on(1)
        slurm.wait_for(rigid(slurm, "--nodelist=n1,n2"), "RUNNING")
        job.finish()
    finally:
        salloc.write_text(original)
        slurm.restart_daemon(resize=ACTIVE)


def test_the_c_example_ends_as_at_a_fixed_size_with_its_status(slurm, tmp_path):
    minimal = build(EXAMPLES / "minimal.c", tmp_path)
    fixed = slurm.run("srun", "-N1", minimal, 20).stdout
    assert fixed.endswith(" cells are over 0.5 after 20 steps\n")
    four_ranks = ["salloc", "-N2", "--ntasks-per-node=2", "swhen", "run", minimal, 20]
    assert slurm.run(*four_ranks).stdout == fixed
    uneven = slurm.run("salloc", "-N2", "-n3", "swhen", "run", "true", check=False)
    assert "each node must have as many tasks, not 2,1: use --ntasks-per-node" in uneven.stderr

    failed = slurm.run("salloc", "swhen", "run", "sh", "-c", "exit 7", check=False)
    assert failed.returncode == 7
    alone = ["swhen", "run", "--launcher=srun -N1 -n1", minimal, 20]
    refused = slurm.run("salloc", "-N2", *alone, check=False)
    assert "MPI_COMM_WORLD must have 2 ranks, not 1" in refused.stderr
    assert refused.returncode


def test_the_manuals_job_runs_the_manuals_program(slurm, tmp_path):
    page = (ROOT / "docs/malleable.md").read_text()
    for name, language in {"job.sh": "sh", "mpdata.py": "python"}.items():
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    path = {"PATH": f"{BIN}:{slurm.env['PATH']}"}
    slurm.run("sbatch", "--wait", "-D", tmp_path, "-o", "output", tmp_path / "job.sh", env=path)
    assert (tmp_path / "output").read_text().endswith("5000000.0\n")


def test_where_expansion_is_forbidden_it_is_told_so_and_still_shrinks(slurm, tmp_path):
    with slurm.configured("SchedulerParameters=batch_sched_delay=0,bf_interval=2"):
        job = Solving(slurm, tmp_path, "relaunch", "-N2", "--ntasks-per-node=2", "-c2")
        job.says("this job can only shrink: this site's Slurm does not permit jobs to grow")
        pending = rigid(slurm, "-N2")
        job.computes_on(1, ranks_per_node=2)
        slurm.wait_for(pending, "RUNNING")
        job.finish()
    assert "expand" not in job.read("output")
