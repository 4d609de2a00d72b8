"""examples/Snakefile, under the real Snakemake and its Slurm executor."""

import sys

from real_slurm import require
from support import BIN, ROOT

PACKAGES = BIN.with_name("snakemake")


def snakemake(slurm, folder, *options, **env):
    require(PACKAGES.exists(), "Snakemake, which `make test` installs")
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "examples/Snakefile", "-d", folder]
    command += ["--executor=slurm", "--jobs=2", "--slurm-init-seconds-before-status-checks=2"]
    command += ["--seconds-between-status-checks=1", "--config", "partitions=main,short"]
    env |= {"XDG_CACHE_HOME": str(folder), "PYTHONPATH": str(PACKAGES)}
    result = slurm.run(*command, *options, env=env)
    return result.stdout + result.stderr


def test_jobs_are_submitted_to_the_partition_that_can_start_them(slurm, tmp_path):
    state = "scontrol update partition=main state="
    with slurm.undone(f"{state}down", f"{state}up"):
        slurm.wait_for_polls(5)
        snakemake(slurm, tmp_path)
    assert [path.read_text() for path in tmp_path.glob("?.txt")] == ["short\n"] * 2
    submitted = slurm.run("sacct", "-XnP", "-o", "SubmitLine").stdout.splitlines()
    assert [" -p short " in line for line in submitted if str(tmp_path) in line] == [True] * 2


def test_with_no_daemon_slurm_gets_the_whole_list(slurm, tmp_path):
    said = snakemake(slurm, tmp_path, "--dry-run", SWHEN_ADDRESS=f"unix:{tmp_path}/none")
    assert "swhen chose no partition: swhend is not reachable" in said
    assert "slurm_partition=main,short" in said
