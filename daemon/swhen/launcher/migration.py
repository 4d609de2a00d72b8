"""The two ways to move a paused program's state into a launch on other nodes.

Each leaves `launch` computing again: at the new size, or else at the old one, with an error raised.
"""

import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from swhen.jobs.errors import SwhenError
from swhen.launcher.mpi_launch import LaunchError, MpiLaunch, MpiProgram, SilenceError

NOT_IN_MEMORY = "resizing by relaunch, through a checkpoint, and not in memory: {}"
_ITERATION_FILE = "swhen-iteration"
_LAST_WORDS_SECONDS = 60
"""How long old ranks get to notice that the new ones have died."""


class StrandedError(SwhenError):
    """No launch is left that could carry on."""


class MigrationMethod(ABC):
    launch: MpiLaunch
    resumed_at = 0.0
    """When a new launch last began to compute, by the monotonic clock."""

    def __init__(self, program: MpiProgram, timeout: float) -> None:
        self._program = program
        self._timeout = timeout
        """For a launch to start, and to end."""

    def start(self, hosts: Sequence[str]) -> None:
        self.launch = MpiLaunch(self._program, hosts)
        try:
            self.launch.greet()
        except LaunchError:
            return  # It has ended, and its status says how.
        except BaseException:
            self.launch.end()
            raise
        self.launch.tell("run", 0)

    def resume(self, hosts: Sequence[str], checkpoint: Path) -> None:
        iteration = (checkpoint / _ITERATION_FILE).read_text()
        launch = MpiLaunch(self._program, hosts)
        try:
            launch.greet(self._timeout)
            launch.tell("load", checkpoint.absolute())
            launch.expect("done")
        except BaseException:
            launch.end()
            raise
        self._carry_on(launch, iteration)

    @contextmanager
    def prepared(self, hosts: Sequence[str]) -> Iterator[None]:
        """Does what it can of a `move` to these hosts while the program still computes."""
        yield

    @abstractmethod
    def move(self, hosts: Sequence[str], iteration: str) -> None: ...

    def _carry_on(self, launch: MpiLaunch, iteration: str) -> None:
        launch.tell("run", iteration)
        self.launch, self.resumed_at = launch, time.monotonic()

    def _dismiss(self, launch: MpiLaunch) -> None:
        launch.tell("leave")
        launch.has_ended(self._timeout)
        launch.end()


class Relaunch(MigrationMethod):
    """The old launch writes a checkpoint and ends, and the new one starts from that."""

    def __init__(self, program: MpiProgram, timeout: float, folder: Path) -> None:
        super().__init__(program, timeout)
        self._folder = folder.absolute()

    def move(self, hosts: Sequence[str], iteration: str) -> None:
        old = self.launch
        checkpoint = self._save(iteration)
        self._dismiss(old)
        try:
            self.resume(hosts, checkpoint)
        except SwhenError:
            self._fall_back(old.hosts, checkpoint)
            shutil.rmtree(checkpoint, ignore_errors=True)
            raise
        shutil.rmtree(checkpoint, ignore_errors=True)

    def _save(self, iteration: str) -> Path:
        checkpoint = None
        try:
            checkpoint = Path(tempfile.mkdtemp("", "swhen-checkpoint-", self._folder))
            self.launch.tell("save", checkpoint)
            self.launch.expect("done")
            (checkpoint / _ITERATION_FILE).write_text(iteration)
        except (OSError, LaunchError) as error:
            if checkpoint:
                shutil.rmtree(checkpoint, ignore_errors=True)
            self.launch.tell("run", iteration)
            raise LaunchError(f"cannot write a checkpoint in {self._folder}: {error}") from error
        return checkpoint

    def _fall_back(self, hosts: Sequence[str], checkpoint: Path) -> None:
        try:
            self.resume(hosts, checkpoint)
        except SwhenError as error:
            raise StrandedError(
                f"the program starts at neither size: {error}."
                f" Continue it with `swhen run --resume {checkpoint}`"
            ) from error


class Spawn(Relaunch):
    """The new launch starts beside the old, and takes the state over an intercommunicator.

    They meet by MPI_Comm_connect, and only once the new one is up. MPI_Comm_spawn would tie their
    fates: it never returns if a child fails to start. An MPI that opens no port is relaunched.
    """

    def __init__(
        self, program: MpiProgram, timeout: float, folder: Path, say: Callable[[str], None]
    ) -> None:
        super().__init__(program, timeout, folder)
        self._say = say
        self._has_ports = True
        self._ready: tuple[MpiLaunch, str] | None = None
        """A launch that awaits the state, and its port."""

    @contextmanager
    def prepared(self, hosts: Sequence[str]) -> Iterator[None]:
        self._ready = self._start_beside(hosts)
        try:
            yield
        finally:
            if self._ready:
                self._ready[0].end()
                self._ready = None

    def move(self, hosts: Sequence[str], iteration: str) -> None:
        old, ready, self._ready = self.launch, self._ready, None
        try:
            if ready := ready or self._start_beside(hosts):
                old.tell("connect", ready[1])
                self._await_hand_over(old, ready[0])
        except BaseException:
            if ready:
                ready[0].end()
            old.tell("run", iteration)
            raise
        if not ready:
            super().move(hosts, iteration)
            return
        self._carry_on(ready[0], iteration)
        self._dismiss(old)

    def _start_beside(self, hosts: Sequence[str]) -> tuple[MpiLaunch, str] | None:
        if not self._has_ports:
            return None
        new, port = MpiLaunch(self._program, hosts), None
        try:
            new.greet(self._timeout)
            new.tell("accept")
            with suppress(LaunchError):
                port = new.expect("port", self._timeout)
        finally:
            if not port:
                new.end()
        if not port:
            self._has_ports = False
            self._say(NOT_IN_MEMORY.format("this MPI opens no port"))
        return (new, port) if port else None

    def _await_hand_over(self, old: MpiLaunch, new: MpiLaunch) -> None:
        try:
            old.expect("done", _LAST_WORDS_SECONDS, peer=new)
        except SilenceError:
            raise StrandedError("the new ranks died while they took the state over") from None
        new.expect("done", self._timeout)
