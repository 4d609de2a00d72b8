"""Starts mpiexec's daemon on each node, as a step of whichever job holds that node.

The file SWHEN_STEPS has the `srun` that all steps share, and `jobs`: each node's job, in the order
of the ranks. MPICH calls this once, as it would srun. Open MPI calls it for each node, as it would
ssh.
"""

import json
import os
import signal
import sys
from pathlib import Path

ALIAS = "swhen-node-"
"""Open MPI knows each node as this and its index. So it takes none for its own host, where it
would start ranks outside any step."""
_SPARE_THE_DAEMON = "trap '' USR1 USR2; "
"""Slurm sends `--signal` to every process of a step. It is meant for the ranks."""
_NUMBER_THE_NODE = (
    'nodes=" $1 "; shift; nodes=${nodes#*" $SLURMD_NODENAME="}; SLURM_NODEID=${nodes%% *} exec "$@"'
)
"""Hydra's proxy takes SLURM_NODEID for its index, which Slurm counts from 0 in each step."""


def _step(srun: list[str], job: int, nodes: list[str]) -> list[str]:
    size = [f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}", "--ntasks-per-node=1"]
    return [*srun, f"--jobid={job}", f"--nodelist={','.join(nodes)}", *size]


def _for_hydra(srun: list[str], jobs: dict[str, int], arguments: list[str]) -> list[list[str]]:
    is_proxy = (word.endswith("pmi_proxy") for word in arguments)
    proxy = arguments[list(is_proxy).index(True) :]
    indexes = " ".join(f"{node}={index}" for index, node in enumerate(jobs))
    task = ["/bin/sh", "-c", _SPARE_THE_DAEMON + _NUMBER_THE_NODE, "sh", indexes, *proxy]
    return [
        [*_step(srun, job, [node for node in jobs if jobs[node] == job]), *task]
        for job in dict.fromkeys(jobs.values())
    ]


def _for_open_mpi(srun: list[str], jobs: dict[str, int], arguments: list[str]) -> list[list[str]]:
    alias, *words = arguments
    node = list(jobs)[int(alias.removeprefix(ALIAS))]
    return [
        [*_step(srun, jobs[node], [node]), "/bin/sh", "-c", _SPARE_THE_DAEMON + " ".join(words)]
    ]


def _run_together(commands: list[list[str]]) -> int:
    """If one fails, the others are ended: mpiexec would wait for its nodes for ever."""
    if len(commands) == 1:
        os.execvp(commands[0][0], commands[0])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    running = {os.posix_spawnp(command[0], command, os.environ) for command in commands}
    try:
        while running:
            pid, status = os.wait()
            running.discard(pid)
            if status:
                return 1
        return 0
    finally:
        for pid in running:
            os.kill(pid, signal.SIGTERM)


if __name__ == "__main__":
    steps = json.loads(Path(os.environ["SWHEN_STEPS"]).read_text())
    plan = _for_open_mpi if sys.argv[1].startswith(ALIAS) else _for_hydra
    sys.exit(_run_together(plan(steps["srun"], steps["jobs"], sys.argv[1:])))
