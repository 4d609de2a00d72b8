import os
import re
import subprocess

import pytest

from malleable_jobs.mpis import EXAMPLES
from support import BIN, refusal


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "SLURM_JOB_ID is not set"),
        (["--sizes", "2,x"], "it must be up to 1,000 node counts, like 2,4,8, not '2,x'"),
        (["--min-nodes", 4, "--max-nodes", 2], "--min-nodes must be at most 2, not 4"),
        (["--checkpoints", "/nowhere"], "'/nowhere' does not exist"),
        (["--mpiexec", "true"], "--mpiexec must be that of MPICH or Open MPI, not 'true'"),
        (["--mpiexec", "mpiexec", "--launcher", "srun"], "--mpiexec or --launcher, not both"),
    ],
)
def test_swhen_run_names_a_mistake(options, cause):
    assert cause in refusal("run", *options, "true", env={"SLURM_JOB_ID": ""})


def test_the_demo_prints_each_decision_and_ends_by_itself(needs_real_slurm):
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    demo = subprocess.run(
        [EXAMPLES / "demo-malleable"], env=os.environ | path, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    decisions = re.findall(
        r"swhen: (\w+) from \d to \d nodes at efficiency 0\.\d+.*: .", demo.stdout
    )
    assert {"expand", "shrink"} == set(decisions)
    assert "swhen-companion RUNNING" in demo.stdout
    assert demo.stdout.endswith("The two fields are the same to the last bit.\n")
