"""What a check that ends in "stay" adds to an iteration of 100 ms.

Real ranks run under `swhen run` on all of a sandbox's nodes, so the daemon always says stay. It is
asked as often as it allows. An iteration computes for 100 ms and ends in a barrier. The call that
follows is timed on the rank where it took longest. Use no more nodes than there are cores.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

ITERATION_SECONDS = 0.1


def rank(iterations: int) -> None:
    from mpi4py import MPI

    from swhen.client.malleable import Malleable

    job, state = Malleable(), np.zeros(1)
    rows = np.zeros((iterations, 4))
    measure = job._measure

    def note_and_measure(*arguments):
        rows[step, 3] = 1
        return measure(*arguments)

    with patch.object(job, "_measure", note_and_measure):
        for step in range(job.begin(state), iterations):
            began = time.perf_counter()
            while time.perf_counter() < began + ITERATION_SECONDS:
                pass
            job.comm.Barrier()
            computed, cpu = time.perf_counter(), time.thread_time()
            assert not job.sync(state)
            check = time.perf_counter() - computed, time.thread_time() - cpu
            rows[step, :3] = computed - began, *check
    job.comm.Allreduce(MPI.IN_PLACE, rows, MPI.MAX)
    if job.comm.rank == 0:
        for name, chosen in {"all checks": rows, "with a report": rows[rows[:, 3] > 0]}.items():
            work, checks, cpu, _ = chosen.T
            print(
                f"{name:14}{len(chosen):4}: median {np.median(checks) * 1e6:4.0f} us,"
                f" mean {checks.mean() * 1e6:4.0f} us, adding {checks.sum() / work.sum():.2%}"
                f" ({cpu.sum() / work.sum():.2%} in CPU time)"
            )


def job(nodes: int, iterations: int) -> None:
    from swhen.sandbox.sandbox import open_sandbox

    command = ["salloc", "--quiet", f"-N{nodes}", "--mem=0", f"--comment=swhen:malleable=1-{nodes}"]
    command += ["swhen", "run", "--interval=0.01", sys.executable, str(Path(__file__).resolve())]
    command += ["--as-rank", f"--iterations={iterations}"]
    with open_sandbox(nodes, settings={"resize": {"mode": "active"}}, synthetic=False) as sandbox:
        subprocess.run(command, env=sandbox.environment, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--iterations", type=int, default=300)
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        rank(options.iterations)
    else:
        job(options.nodes, options.iterations)
