"""`swhen run` with real MPI ranks, on a real Slurm that grows jobs by guarded merges."""

import re
import shutil

import pytest

from malleable_jobs.mpis import EXAMPLES, build
from malleable_jobs.solving import ACTIVE, Solving, beside_a_rigid_job, rigid
from real_slurm import needs_merging, real_slurm
from support import BIN, ROOT, eventually

WHOLE_NODES = ("--mincpus=4", "--mem=0")


@pytest.fixture(scope="module")
def guarded(needs_real_slurm):
    settings = {"resize": ACTIVE | {"grow_by": "merge"}}
    options = {"settings": settings, "plugin_settings": ["GuardExpansion=yes"]}
    with real_slurm(3, synthetic=False, **options) as slurm:
        yield slurm


@pytest.fixture
def slurm(guarded):
    yield guarded
    guarded.empty()


def test_it_expands_onto_idle_nodes_and_shrinks_for_a_pending_job(slurm, tmp_path):
    needs_merging()
    job, free_the_others = beside_a_rigid_job(slurm, tmp_path, "--sizes=1,3", *WHOLE_NODES)
    free_the_others()
    job.computes_on(3)
    assert job.parts() == {job.id: 3}
    assert list((slurm.folder / "shm").iterdir()), "MPI's shared memory is the sandbox's own"

    pending = slurm.submit("-N2")
    job.says(f"job {pending} can then start")
    job.computes_on(1)
    slurm.wait_for(pending, "RUNNING")
    with slurm.client() as client:
        eventually(lambda: [size.nodes for size in client.sizes(job.id)] == [1, 3, 1])
    assert (slurm.field(pending, "%N"), slurm.field(job.id, "%N")) == ("n[1-2]", "n3")
    job.finish()
    assert "swhen: shrink from 3 to 1 nodes at efficiency 0." in job.read("output")


def test_nodes_go_back_if_the_new_ranks_do_not_start(slurm, tmp_path):
    """And though slurmctld refuses the first attempt to give them back."""
    needs_merging()
    scontrol = slurm.folder / "bin/scontrol"
    scontrol.write_text(
        f'#!/bin/sh\ncase "$*" in *NodeList=*) rm "$0"; exit 1; esac\n'
        f'exec {shutil.which("scontrol")} "$@"\n'
    )
    scontrol.chmod(0o755)
    job, free_the_others = beside_a_rigid_job(
        slurm, tmp_path, "--by=spawn --sizes=1,3", *WHOLE_NODES
    )
    (tmp_path / "fault-on-3").touch()
    free_the_others()
    job.says("swhen: still on n3: the program ended with status")
    slurm.wait_for(rigid(slurm, "--nodelist=n1,n2"), "RUNNING")
    job.computes_on(1)
    job.finish()
    assert not scontrol.exists()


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
    assert (tmp_path / "output").read_text().endswith("50.0 5000000.0\n")


def test_where_expansion_is_forbidden_it_is_told_so_and_still_shrinks(slurm, tmp_path):
    with slurm.configured("SchedulerParameters=batch_sched_delay=0,bf_interval=2"):
        job = Solving(
            slurm, tmp_path, "--sizes=1,3", *WHOLE_NODES, "-N2", "--ntasks-per-node=2", "-c2"
        )
        job.says("this job can only shrink: this site's Slurm does not permit jobs to grow")
        pending = rigid(slurm, "-N2")
        job.computes_on(1, ranks_per_node=2)
        slurm.wait_for(pending, "RUNNING")
        job.finish()
    assert "expand" not in job.read("output")
