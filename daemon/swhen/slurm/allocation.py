"""A running job's nodes, as the job itself reads and changes them on stock Slurm."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence

from swhen.jobs.resizing import EXPANDER_NAME
from swhen.slurm.command import SlurmError, new_terminator, run, split_table

_TIMEOUT = 60
_ATTEMPTS = 5
_QUEUE_SECONDS = 5
"""How long an expander may wait for nodes that were idle a moment ago."""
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
    "SLURM_CPUS_PER_TASK": "--cpus-per-task",
}


class OwnAllocation:
    def __init__(self, job_id: int, ranks_per_node: int = 1) -> None:
        self.job_id = job_id
        self.ranks_per_node = ranks_per_node

    def hosts(self) -> list[str]:
        """The batch host comes first, since it cannot be given back."""
        job = self._read("NodeList", "BatchHost")
        hosts = run(["scontrol", "show", "hostnames", job["nodelist"]], _TIMEOUT).split()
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
            *self._like_the_job(),
        ]
        granted, said = _salloc(command)
        named = re.search(r"job allocation (\d+)", said)
        if granted and named:
            return int(named[1])
        if named:
            self.cancel(int(named[1]))
        complaints = re.findall(r"error: (.+)", said) or ["it gave no nodes in time"]
        raise SlurmError(f"salloc failed: {'; '.join(complaints)}")

    def merge(self, expander_id: int) -> None:
        _update(f"JobId={expander_id}", "NumNodes=0")

    def cancel(self, expander_id: int) -> None:
        """Harmless after a merge. If it fails, the daemon cancels the expander later."""
        with contextlib.suppress(SlurmError):
            run(["scancel", "--quiet", str(expander_id)], _TIMEOUT)

    def keep(self, hosts: Sequence[str]) -> bool:
        """Give back all other nodes, if there are any. Slurm kills whatever still runs there."""
        held = self.hosts()
        kept = [host for host in held if host in hosts]
        if kept != held:
            _update(f"JobId={self.job_id}", f"NodeList={','.join(kept)}")
        return kept != held

    def _like_the_job(self) -> list[str]:
        job = self._read("NodeList", "MinMemory", *_INHERITED)
        options = {option: job[field.lower()] for field, option in _INHERITED.items()}
        options |= {option: os.getenv(name, "") for name, option in _INHERITED_VARIABLES.items()}
        if job["minmemory"] == "0":  # All of it, for which Slurm sets no variable.
            options |= {"--mem": "0", "--mem-per-cpu": ""}
        options["--exclude"] = job["nodelist"]
        return [f"{name}={value}" for name, value in options.items() if value not in ("", "(null)")]

    def _read(self, *fields: str) -> dict[str, str]:
        end = new_terminator()
        columns = ",".join(f"{field}:{end}" for field in fields)
        output = run(["squeue", "-h", f"--jobs={self.job_id}", f"--Format={columns}"], _TIMEOUT)
        for row in split_table(output, end, fields):
            return row
        raise SlurmError(f"job {self.job_id} is not running")


def _salloc(command: Sequence[str]) -> tuple[bool, str]:
    """Whether it succeeded, and what it said: the job's id is told only on stderr."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("SALLOC_")}
    try:
        result = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT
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
                run(["scontrol", "update", *settings], _TIMEOUT)
                return
            except SlurmError as error:
                if not attempts_left or "temporarily unavailable" not in str(error):
                    raise
                time.sleep(1)
