"""One launch of the program: its launcher's process, and the line to its leading rank."""

import contextlib
import math
import os
import select
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

from swhen.jobs.errors import SwhenError

SRUN = (
    "srun --overlap --kill-on-bad-exit --nodes={nodes} --ntasks={ranks}"
    " --ntasks-per-node={ranks_per_node} --nodelist={hosts}"
)
_STALE_AFTER_A_RESIZE = (
    *("SLURM_NODELIST", "SLURM_NNODES", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE"),
    *("SLURM_JOB_NODELIST", "SLURM_JOB_NUM_NODES", "SLURM_JOB_CPUS_PER_NODE"),
)
_MAX_MESSAGE = 8192
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 30


class LaunchError(SwhenError):
    """A launch did not do as it was told."""


class SilenceError(LaunchError):
    """A launch is running, but does not answer."""


class MpiProgram(NamedTuple):
    command: Sequence[str]
    launcher: str = SRUN
    ranks_per_node: int = 1

    def command_line(self, hosts: Sequence[str]) -> list[str]:
        values = {
            "nodes": len(hosts),
            "ranks": len(hosts) * self.ranks_per_node,
            "ranks_per_node": self.ranks_per_node,
            "hosts": ",".join(hosts),
        }
        try:
            launcher = [word.format_map(values) for word in shlex.split(self.launcher)]
        except (KeyError, ValueError, AttributeError, TypeError) as error:
            known = ", ".join(f"{{{name}}}" for name in values)
            raise SwhenError(f"the launcher must be a command with {known}: {error}") from None
        return [*launcher, *self.command]


class MpiLaunch:
    def __init__(self, program: MpiProgram, hosts: Sequence[str]) -> None:
        self.hosts = list(hosts)
        self._ranks = len(hosts) * program.ranks_per_node
        command = program.command_line(hosts)
        # Not in $TMPDIR, which may be shared between nodes, or too long for a socket's path.
        self._folder = tempfile.TemporaryDirectory(prefix="swhen-run-", dir="/tmp")
        path = f"{self._folder.name}/socket"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(path)
        self._socket.listen()
        environment = {k: v for k, v in os.environ.items() if k not in _STALE_AFTER_A_RESIZE}
        environment |= {"SWHEN_RUN": f"{socket.gethostname()}:{path}", "SLURM_OVERLAP": "1"}
        with contextlib.suppress(OSError):
            os.lseek(0, 0, os.SEEK_SET)  # Each launch reads an input file from its start.
        try:
            self.process = subprocess.Popen(command, env=environment)
        except OSError as error:
            self._hang_up()
            raise LaunchError(f"cannot run {command[0]}: {error.strerror}") from error

    def greet(self, timeout: float = math.inf) -> None:
        """Wait until every rank is up, and ready for its state."""
        self._await_input(timeout)
        with self._socket as listener:
            self._socket = listener.accept()[0]
        if (ranks := self.expect("hello", timeout)) != str(self._ranks):
            raise SwhenError(
                f"MPI_COMM_WORLD must have {self._ranks} ranks, not {ranks}:"
                " set SLURM_MPI_TYPE, or --launcher, to suit the program's MPI"
            )

    def tell(self, *words: object) -> None:
        with contextlib.suppress(OSError):  # The next `expect` finds that it has gone.
            self._socket.send(os.fsencode(" ".join(map(str, words))))

    def expect(self, word: str, timeout: float = math.inf, peer: "MpiLaunch | None" = None) -> str:
        """The rest of its next message. With a `peer`, the time runs only once that has ended."""
        self._await_input(timeout, peer)
        try:
            message = self._socket.recv(_MAX_MESSAGE).decode(errors="replace")
        except ConnectionError:
            message = ""
        said, _, rest = message.partition(" ")
        if said != word:
            raise LaunchError(rest if said == "failed" else "the program ended")
        return rest

    def has_ended(self, within: float = 0) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(within)
        return self.process.returncode is not None

    def wait(self) -> int:
        """Leave it to itself until it ends. Returns its status, as a shell would."""
        self._hang_up()
        status = self.process.wait()
        return status if status >= 0 else 128 - status

    def end(self) -> None:
        self.process.terminate()
        if not self.has_ended(_GRACE_SECONDS):
            self.process.kill()
        self.wait()

    def _await_input(self, timeout: float, peer: "MpiLaunch | None" = None) -> None:
        since = time.monotonic()
        while not select.select([self._socket], [], [], _POLL_SECONDS)[0]:
            if self.has_ended():
                raise LaunchError(f"the program ended with status {self.process.returncode}")
            if peer and not peer.has_ended():
                since = time.monotonic()
            if time.monotonic() - since > timeout:
                raise SilenceError(f"the program gave no answer in {timeout:g} s")

    def _hang_up(self) -> None:
        self._socket.close()
        self._folder.cleanup()
