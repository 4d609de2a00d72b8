"""A companion's batch script: it lasts for as long as its main job's `swhen run` holds it.

    python -m swhen.launcher.programs.companion JOB RESTARTS HOST SOCKET

It waits in a step of the main job. So Slurm itself ends the wait when that job ends, and neither
the daemon nor any polling is needed. The step can also fail or be signalled while the job runs on,
and then it is started again: a companion that ended first would take the program with it.
A signal for the program, as from `--signal`, is passed on to the companion's own steps.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from swhen.slurm.allocation import TIMEOUT, OwnAllocation, environment_outside_the_job
from swhen.slurm.command import SlurmError, run

_ALIVE = ("RUNNING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING")
_LONGEST_PAUSE = 2


def hold(main: OwnAllocation, restarts: str, host: str, socket: str) -> None:
    step = [
        *("srun", f"--jobid={main.job_id}", f"--nodelist={host}", "--nodes=1", "--ntasks=1"),
        *("--overlap", "--mem=0", "--gres=none", "--mpi=none", "--job-name=swhen-watch"),
        *(sys.executable, "-I", "-S", str(Path(__file__).with_name("await_hang_up.py")), socket),
    ]
    environment, pause = environment_outside_the_job(), 0.25
    while (status := subprocess.call(step, env=environment)) and _may_be_running(main, restarts):
        if (number := status - 128) in (signal.SIGUSR1, signal.SIGUSR2):
            with contextlib.suppress(SlurmError):
                run(["scancel", f"--signal={number}", os.environ["SLURM_JOB_ID"]], TIMEOUT)
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _may_be_running(main: OwnAllocation, restarts: str) -> bool:
    """A requeued job has the same id, but is another run."""
    try:
        job = main.read("State", "RestartCnt")
    except SlurmError as error:
        return not any(words in str(error) for words in ("Invalid job id", "is not running"))
    return job["state"] in _ALIVE and job["restartcnt"] == restarts


if __name__ == "__main__":
    hold(OwnAllocation(int(sys.argv[1])), *sys.argv[2:])
