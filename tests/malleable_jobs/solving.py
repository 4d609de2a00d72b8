"""A malleable job on a sandbox, which the tests steer and watch through files."""

import json
import shlex
import sys

import numpy as np

from malleable_jobs.mpis import EXAMPLES, PROGRAMS
from support import ROOT, eventually

TIMEOUT = 120
# The program's efficiency is about 1 on one rank, and 2/3 or less on more.
ACTIVE = {"mode": "active", "policy": "par-efficiency", "grow_above": 0.75, "shrink_below": 0.75}


class Solving:
    """A malleable job that runs the example's solver until it is told to finish."""

    def __init__(self, slurm, folder, run_options, *options, env=(), then=""):
        self.slurm, self.folder = slurm, folder
        folder.mkdir(exist_ok=True)
        run = ["env", f"PYTHONPATH={EXAMPLES}:{ROOT}/daemon", *env, "swhen", "run"]
        run += ["--interval=0.2", *run_options.split()]
        program = [sys.executable, PROGRAMS / "solve_until_stopped.py"]
        self.id = slurm.submit(
            *("--comment=swhen:malleable=1-3", *options),
            *(f"--chdir={folder}", f"--output={folder}/output"),
            script=shlex.join(map(str, [*run, *program])) + then,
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
        self.wait_until(lambda: sum(self.parts().values()) == nodes)
        self.wait_until(lambda: not self.slurm.run("squeue", "-hn", "swhen-expander").stdout)

    def parts(self):
        """How many nodes it holds or awaits, and each of its companions, by id."""
        rows = (row.split() for row in self.slurm.run("squeue", "-ho%i %D %k").stdout.splitlines())
        own = f"swhen:companion={self.id}"
        return {
            int(id_): int(n) for id_, n, comment in rows if own == comment or id_ == str(self.id)
        }

    def places(self, ranks):
        """Where each rank of the last launch of that size ran, and on what."""
        return [json.loads(self.read(f"place-{rank}-of-{ranks}")) for rank in range(ranks)]

    def reports(self, efficiency):
        (self.folder / "next").write_text(str(efficiency))
        (self.folder / "next").replace(self.folder / "efficiency")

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
        eventually(lambda: not self.parts(), 5)
        numbers = [number for number, _ in self.steps]
        assert numbers == list(range(1, len(numbers) + 1))
        fixed = [sys.executable, EXAMPLES / "mpdata.py", "--size=48", f"--steps={len(numbers)}"]
        self.slurm.empty()
        self.slurm.run("srun", "-N1", *fixed, "--output", self.folder / "fixed.npy")
        assert np.array_equal(*(np.load(self.folder / name) for name in ("field.npy", "fixed.npy")))
        assert not [*self.folder.glob("swhen-*"), *self.folder.glob("slurm_job_*")]


def rigid(slurm, *options):
    return slurm.submit("--exclusive", *options)


def beside_a_rigid_job(slurm, folder, run_options, *options, **more):
    """The solver on the last node, so that it will not be its own first. Also frees the others."""
    blocker = rigid(slurm, "--nodelist=n1,n2")
    slurm.wait_for(blocker, "RUNNING")
    job = Solving(slurm, folder, run_options, "-N1", *options, **more)
    job.computes_on(1)
    return job, lambda: slurm.run("scancel", blocker)
