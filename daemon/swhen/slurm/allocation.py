"""A running job's nodes, as the job itself reads and changes them on stock Slurm."""

import contextlib
import math
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence

from swhen.jobs.resizing import EXPANDER_NAME, NO_LIMITS
from swhen.slurm.command import SlurmError, new_terminator, run, split_table

TIMEOUT = 60
_ATTEMPTS = 5
_QUEUE_SECONDS = 5
"""How long an expander may wait for nodes that were idle a moment ago."""
_FINDS_SLURM = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET")
_INHERITED = {
    "Partition": "--partition",
    "Account": "--account",
    "QOS": "--qos",
    "Feature": "--constraint",
    "MinCpus": "--mincpus",
}
_INHERITED_VARIABLES = {
    "SLURM_MEM_PER_NODE": "--mem",
    "SLURM_MEM_PER_CPU": "--mem-per-cpu",
    "SLURM_MEM_PER_GPU": "--mem-per-gpu",
    "SLURM_CPUS_PER_TASK": "--cpus-per-task",
}


def environment_outside_the_job() -> dict[str, str]:
    """Without the variables that sbatch and srun would take for options."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _FINDS_SLURM or not name.startswith(("SLURM_", "SLURMD_", "SBATCH_", "SRUN_"))
    }


class OwnAllocation:
    def __init__(self, job_id: int, ranks_per_node: int = 1) -> None:
        self.job_id = job_id
        self.ranks_per_node = ranks_per_node

    def hosts(self) -> list[str]:
        """The batch host comes first, since it cannot be given back."""
        job = self.read("NodeList", "BatchHost")
        hosts = run(["scontrol", "show", "hostnames", job["nodelist"]], TIMEOUT).split()
        if not hosts:
            raise SlurmError(f"job {self.job_id} has no nodes")
        return sorted(hosts, key=lambda host: host != job["batchhost"])

    def reserve(self, nodes: int) -> int:
        """Start an expander on that many further nodes, and return its id.

        It asks for as much of each node as the job did. Slurm itself passes on `--exclusive`.
        """
        command = [
            *("salloc", "--no-shell", f"--immediate={_QUEUE_SECONDS}"),
            *(f"--job-name={EXPANDER_NAME}", f"--dependency=expand:{self.job_id}"),
            *(f"--nodes={nodes}", f"--ntasks-per-node={self.ranks_per_node}"),
            *(f"{name}={value}" for name, value in self.inherited_options().items()),
        ]
        granted, said = _salloc(command)
        named = re.search(r"job allocation (\d+)", said)
        if granted and named:
            return int(named[1])
        if named:
            cancel_quietly(int(named[1]))
        complaints = re.findall(r"error: (.+)", said) or ["it gave no nodes in time"]
        raise SlurmError(f"salloc failed: {'; '.join(complaints)}")

    def merge(self, expander_id: int) -> None:
        _update(f"JobId={expander_id}", "NumNodes=0")

    def keep(self, hosts: Sequence[str]) -> bool:
        """Give back all other nodes, if there are any. Slurm kills whatever still runs there."""
        held = self.hosts()
        kept = [host for host in held if host in hosts]
        if kept != held:
            _update(f"JobId={self.job_id}", f"NodeList={','.join(kept)}")
        return kept != held

    def inherited_options(self) -> dict[str, str]:
        """Those that ask for other nodes of the same kind, and for as much memory on each."""
        job = self.read("NodeList", "MinMemory", *_INHERITED)
        options = {option: job[field.lower()] for field, option in _INHERITED.items()}
        options |= {option: os.getenv(name, "") for name, option in _INHERITED_VARIABLES.items()}
        if job["minmemory"] == "0" and not options["--mem-per-gpu"]:
            options |= {"--mem": "0", "--mem-per-cpu": ""}  # Slurm sets no variable for all of it.
        avoided = run(["squeue", "-h", f"--jobs={self.job_id}", "--format=%x"], TIMEOUT).split()
        options["--exclude"] = ",".join([job["nodelist"], *avoided])
        return {name: value for name, value in options.items() if value not in ("", "(null)")}

    def read(self, *fields: str) -> dict[str, str]:
        """squeue's fields, by their names in lower case. Slurm remembers an ended job a while."""
        end = new_terminator()
        columns = ",".join(f"{field}:{end}" for field in fields)
        squeue = ["squeue", "-h", "--states=all", f"--jobs={self.job_id}", f"--Format={columns}"]
        for row in split_table(run(squeue, TIMEOUT), end, fields):
            return row
        raise SlurmError(f"job {self.job_id} is not running")

    def end_time(self) -> float:
        """When its time limit is reached, which is never if it has none.

        Backfill gives a year to a job that asked for no limit.
        """
        job = self.read("EndTime", "TimeLimit")
        has_end = job["endtime"].isdigit() and job["timelimit"] not in NO_LIMITS
        return int(job["endtime"]) if has_end else math.inf


def cancel_quietly(job_id: int) -> None:
    """If it fails, a companion ends by itself, and the daemon cancels an expander."""
    with contextlib.suppress(SlurmError):
        run(["scancel", "--quiet", str(job_id)], TIMEOUT)


def _salloc(command: Sequence[str]) -> tuple[bool, str]:
    """Whether it succeeded, and what it said: the job's id is told only on stderr."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("SALLOC_")}
    try:
        result = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT
        )
    except OSError as error:
        raise SlurmError(f"cannot run salloc: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        return False, (error.stderr or b"").decode(errors="replace")
    return result.returncode == 0, result.stderr.decode(errors="replace")


def _update(*settings: str) -> None:
    # After a resize, scontrol leaves two scripts in its working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                run(["scontrol", "update", *settings], TIMEOUT)
                return
            except SlurmError as error:
                if not attempts_left or "temporarily unavailable" not in str(error):
                    raise
                time.sleep(1)
