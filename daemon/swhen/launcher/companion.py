"""A companion, as its main job's `swhen run` holds it."""

import re
import select
import shlex
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Sequence

from swhen.jobs.errors import SwhenError
from swhen.launcher.programs import companion as batch_script
from swhen.slurm.allocation import OwnAllocation, cancel_quietly
from swhen.slurm.companions import NodeShare, submit_companion

_LOOK_SECONDS = 1.0
_LIMIT = re.compile(r"(QOS|Assoc|Max|Partition).*")
"""Reasons for waiting that a few seconds will not mend."""


class Companion:
    """Submits one. It lasts until `release`, or until this process or its job ends.

    Its script connects to a socket of ours, and ends when that is closed, as it is by any death.
    """

    def __init__(
        self,
        main: OwnAllocation,
        share: NodeShare,
        nodes: int,
        wanted: Sequence[str],
        held: Sequence[str],
        patience: float,
    ) -> None:
        self.hosts: list[str] = []
        self.end_time = 0.0
        self._deadline = time.monotonic() + patience
        self._patience = patience
        self._folder = tempfile.TemporaryDirectory(prefix="swhen-companion-", dir="/tmp")
        # Connections are never accepted. They wait in the backlog, and are reset when it closes.
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.bind(path := f"{self._folder.name}/socket")
            self._socket.listen(socket.SOMAXCONN)
            watched = [str(main.job_id), main.read("RestartCnt")["restartcnt"], held[0], path]
            script = shlex.join([sys.executable, "-P", "-m", batch_script.__name__, *watched])
            job_id = submit_companion(main, share, nodes, wanted, held, patience, f"exec {script}")
        except BaseException:
            self._hang_up()
            raise
        self.job = OwnAllocation(job_id)

    def await_start(self, is_wanted: Callable[[], bool]) -> None:
        """Returns once it runs, and is tied to its main job."""
        while not select.select([self._socket], [], [], _LOOK_SECONDS)[0]:
            job = self.job.read("State", "Reason")
            state, reason, name = job["state"], job["reason"], f"companion {self.job.job_id}"
            if not is_wanted():
                raise SwhenError("the program ended")
            if state not in ("PENDING", "CONFIGURING", "RUNNING"):
                raise SwhenError(f"{name} ended before it was used, as {state}")
            if state == "PENDING" and _LIMIT.fullmatch(reason):
                raise SwhenError(f"{name} is held back by the limit {reason}")
            if time.monotonic() > self._deadline:
                raise SwhenError(
                    f"{name} was not ready in {self._patience:.0f} s:"
                    f" it is {state}, and Slurm's reason is {reason}"
                )
        self.hosts, self.end_time = self.job.hosts(), self.job.end_time()

    def keep(self, hosts: Sequence[str]) -> None:
        """Gives back its other nodes. Its first must be among them."""
        if (kept := [host for host in self.hosts if host in hosts]) != self.hosts:
            self.job.keep(kept)
            self.hosts = kept

    def release(self) -> None:
        self._hang_up()
        cancel_quietly(self.job.job_id)

    def _hang_up(self) -> None:
        self._socket.close()
        self._folder.cleanup()
