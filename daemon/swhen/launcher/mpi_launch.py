"""One launch of the program: its launcher's process, and the line to its leading rank."""

import contextlib
import math
import os
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from swhen.jobs.errors import SwhenError
from swhen.launcher.launchers import Launcher

_MAX_MESSAGE = 8192
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 30


class LaunchError(SwhenError):
    """A launch did not do as it was told."""


class SilenceError(LaunchError):
    """A launch is running, but does not answer."""


class MpiProgram(NamedTuple):
    command: Sequence[str]
    launcher: Launcher


class MpiLaunch:
    def __init__(self, program: MpiProgram, hosts: Sequence[str]) -> None:
        self.hosts = list(hosts)
        self._ranks = len(hosts) * program.launcher.ranks_per_node
        # Not in $TMPDIR, which may be shared between nodes, or too long for a socket's path.
        self._folder = tempfile.TemporaryDirectory(prefix="swhen-run-", dir="/tmp")
        folder = Path(self._folder.name)
        command, environment = program.launcher.invocation(program.command, hosts, folder)
        path = f"{folder}/socket"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(path)
        self._socket.listen()
        environment["SWHEN_RUN"] = f"{socket.gethostname()}:{path}"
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
                " set --mpiexec, or SLURM_MPI_TYPE, to suit the program's MPI"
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
