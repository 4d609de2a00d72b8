"""For how long a resize keeps the example solver from computing, by companion and by merge.

Each trial grows a job from one node to three on a sandbox, and shrinks it again for a waiting job.
The ranks time the pause themselves: from the end of the old ones' last step to the start of the new
ones' first. The two ways of growing take turns. The sandbox binds no cores, or it could not merge.
"""

import argparse
import os
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

POLICY = {"mode": "active", "policy": "par-efficiency", "grow_above": 0.75, "shrink_below": 0.75}
STEP_SECONDS = 0.05
TRIAL_SECONDS = 180


def rank(size: int) -> None:
    """Reports a high efficiency in its first launch and a low one after, and ends in its third."""
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))
    from mpdata import Solver

    from swhen.client.malleable import Malleable

    job, log = Malleable(), Path("times")
    solver = Solver(job.comm, size, job.block(size))
    done = job.begin(solver.field)
    if job.comm.rank == 0:
        with log.open("a") as file:
            print(time.time(), file=file)
    while not (done and job.comm.size == 1):
        solver.advance()
        time.sleep(STEP_SECONDS)
        if job.comm.rank == 0:
            Path(f"last-step-on-{job.comm.size}").write_text(str(time.time()))
        if job.sync(solver.field, efficiency=0.5 if done else 0.9):
            return


def trial(sandbox, by: str, library: str, size: int) -> tuple[float, float]:
    """The pause of growing, and that of shrinking."""

    def slurm(*command: str) -> str:
        return subprocess.check_output(command, env=sandbox.environment, text=True)

    with tempfile.TemporaryDirectory() as name:
        folder, deadline = Path(name), time.monotonic() + TRIAL_SECONDS

        def starts(count: int) -> list[float]:
            log = folder / "times"
            while not log.exists() or log.read_text().count("\n") < count:
                if time.monotonic() > deadline:
                    sys.exit(f"the job did not resize:\n{(folder / 'output').read_text()}")
                time.sleep(0.1)
            return list(map(float, log.read_text().split()))

        run = ["env", f"MPI4PY_LIBMPI={library}"] if library else []
        run += ["swhen", "run", f"--by={by}", "--sizes=1,3", "--interval=0.5"]
        run += [sys.executable, str(Path(__file__).resolve()), "--as-rank", f"--size={size}"]
        shape = ["-N1", "--mincpus=4", "--mem=0", "--comment=swhen:malleable=1-3"]
        slurm("sbatch", *shape, f"--chdir={folder}", "-o", "output", "--wrap", shlex.join(run))
        starts(2)
        slurm("sbatch", "-N2", "--exclusive", "-o", "/dev/null", "--wrap", "true")
        _, grown, shrunk = starts(3)
        while slurm("squeue", "--noheader"):
            time.sleep(0.2)
        on_one, on_three = (float((folder / f"last-step-on-{n}").read_text()) for n in (1, 3))
        return grown - on_one, shrunk - on_three


def grow_by(sandbox, way: str) -> None:
    def reloads() -> int:
        return sandbox.cluster.log("swhend").read_text().count("reloaded the settings")

    before = reloads()
    sandbox.write_settings({"resize": POLICY | {"grow_by": way}})
    os.kill(sandbox.cluster.pids["swhend"], signal.SIGHUP)
    sandbox.cluster.wait_for("swhend", lambda: reloads() > before)


def compare(libraries: list[str], repeats: int, size: int) -> None:
    from swhen.launcher.installed_mpi import Family, mpiexec_of
    from swhen.sandbox.sandbox import open_sandbox

    print("| MPI | `--by` | Growing: companion | merge | Ratio | Shrinking: companion | merge |")
    print("|---|---|---|---|---|---|---|")
    with open_sandbox(3, plugin_settings=["DeadlineMs=500"], synthetic=False) as sandbox:
        for library in libraries:
            os.environ.pop("MPI4PY_LIBMPI", None)
            os.environ.update({"MPI4PY_LIBMPI": library} if library else {})
            if not (mpi := mpiexec_of([sys.executable])):
                sys.exit(f"mpi4py cannot load {library or 'an MPI'}")
            for by in ["relaunch", "spawn"] if mpi.family is Family.MPICH else ["relaunch"]:
                pauses = defaultdict(list)
                for _, way in product(range(repeats), ("companion", "merge")):
                    grow_by(sandbox, way)
                    pauses[way].append(trial(sandbox, by, library, size))
                (grow, shrink), (merge, unmerge) = (
                    map(statistics.median, zip(*each, strict=True)) for each in pauses.values()
                )
                cells = [f"{grow:.2f} s", f"{merge:.2f} s", f"{grow / merge:.2f}"]
                cells += [f"{shrink:.2f} s", f"{unmerge:.2f} s"]
                print(f"| {mpi} | `{by}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", metavar="LIBMPI", help="further MPIs, for mpi4py")
    parser.add_argument("--repeats", type=int, default=5, help="the medians of so many are printed")
    parser.add_argument("--size", type=int, default=512, help="cells along each side")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        rank(options.size)
    else:
        compare(["", *options.libraries], options.repeats, options.size)
