"""A program's side of a malleable job: it measures itself, and obeys `swhen run`."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from time import perf_counter

import numpy as np
from mpi4py import MPI

from swhen.client.malleable.control_socket import GONE, ControlSocket
from swhen.client.malleable.handover import Handover
from swhen.client.malleable.state import State, check_state
from swhen.client.malleable.stopwatch import IN_MPI, timed
from swhen.jobs.errors import SwhenError

_LONG_ITERATION = 2.0
_PATIENCE = 0.005
"""After a long iteration a verdict is awaited for this share of it, or it would go stale."""


class Malleable:
    """A program's handle on resizing. All ranks make one, and call `begin` and `sync` together.

        job = Malleable(steps)
        for step in range(job.begin(field), steps):
            advance(field, job.comm)
            if job.sync(field):
                sys.exit()

    Without `swhen run`, the program keeps its size.
    """

    def __init__(self, iterations: int | None = None) -> None:
        """`iterations` is how many the whole run takes, if that is known."""
        self.comm = timed(MPI.COMM_WORLD)
        """MPI_COMM_WORLD. Time in it, and in its communicators and requests, is communication."""
        self._iterations = iterations
        self._own = MPI.COMM_WORLD.Dup()
        self._control: ControlSocket | None = None
        self._has_begun = False
        self._begun_with: Sequence[State] | None = None
        """Kept until the first `sync` has been compared with it."""
        self._restart(0)

    def block(self, rows: int) -> range:
        """This rank's share of that many rows."""
        rank, size = self._own.rank, self._own.size
        return range(rows * rank // size, rows * (rank + 1) // size)

    def communicating(self) -> AbstractContextManager[None]:
        """Counts a `with` block as communication, for MPI calls that do not go through `comm`."""
        return IN_MPI

    def begin(self, *state: State) -> int:
        """After a resize, fills the state in place. Returns how many iterations are done.

        All ranks raise TypeError if any has state that a resize could not move.
        """
        check_state(self._own, state)
        self._begun_with = state
        self._has_begun = True
        self._restart(0)
        if address := os.environ.get("SWHEN_RUN"):
            self._control = control = ControlSocket(self._own, address)
            control.say("hello", self._own.size)
            if self._obey(control, state) != "run":
                raise SwhenError(f"`swhen run` is not reachable at {address}")
        return self._done

    def sync(self, *state: State, efficiency: float | None = None) -> bool:
        """Ends an iteration. True if another launch has the state now, and this one must exit.

        `efficiency`, from 0 to 1 and since `begin`, is reported in place of the measured one.
        """
        if not self._has_begun:
            raise SwhenError("call begin() before sync()")
        if efficiency is not None and not 0 <= efficiency <= 1:
            raise ValueError(f"efficiency must be from 0 to 1, not {efficiency}")
        if self._begun_with is not None:
            check_state(self._own, state, self._begun_with)
            self._begun_with = None
        self._done += 1
        if not (control := self._control) or self._done == self._iterations:
            return False
        with IN_MPI:
            order = control.poll(0)
        if order == "measure":
            order = self._measure(control, efficiency)
        if order == "pause":
            control.say("paused", self._done)
            order = self._obey(control, state)
        if order in ("leave", GONE):
            self._control = None
        return order == "leave"

    def _restart(self, done: int) -> None:
        self._done = self._done_at_start = done
        self._started_at = perf_counter()
        IN_MPI.seconds = 0

    def _measure(self, control: ControlSocket, efficiency: float | None) -> str:
        """Returns the order that follows, if it comes in time."""
        elapsed, count = perf_counter() - self._started_at, self._done - self._done_at_start
        times = np.zeros((self._own.size if self._own.rank == control.leader else 1, 2))
        with IN_MPI:
            self._own.Gather(np.array([elapsed, elapsed - IN_MPI.seconds]), times, control.leader)
            (longest, most), mean = times.max(axis=0), times[:, 1].mean()
            left = -1 if self._iterations is None else self._iterations - self._done
            given = -1 if efficiency is None else efficiency
            control.say("report", count, longest, mean, most, given, left)
            each = elapsed / count
            order = control.poll(each * _PATIENCE if each > _LONG_ITERATION else 0)
        return self._measure(control, efficiency) if order == "measure" else order

    def _obey(self, control: ControlSocket, state: Sequence[State]) -> str:
        """Follows orders until one ends the pause, and returns that one."""
        while True:
            order, _, detail = control.wait().partition(" ")
            if order == "run":
                self._restart(int(detail))
            if order not in ("save", "load", "connect", "accept"):
                return order
            try:
                if order in ("save", "load"):
                    self._move(Handover(self._own, order == "save", folder=Path(detail)), state)
                else:
                    self._meet(control, detail, state)
            except (SwhenError, MPI.Exception) as error:
                control.say("failed", " ".join(str(error).split()))
            else:
                control.say("done")

    def _meet(self, control: ControlSocket, port: str, state: Sequence[State]) -> None:
        """The old launch is given a port, and the new one opens it."""
        if is_leaving := bool(port):
            peers = self._own.Connect(port, root=control.leader)
        else:
            port = MPI.Open_port() if self._own.rank == control.leader else ""
            control.say("port", port)
            peers = self._own.Accept(port, root=control.leader)
            if port:
                MPI.Close_port(port)
        try:
            self._move(Handover(self._own, is_leaving, peers), state)
        finally:
            peers.Disconnect()

    def _move(self, handover: Handover, state: Sequence[State]) -> None:
        """If one rank of either launch fails, all do."""
        for item in state:
            failure = ""
            try:
                item(handover) if callable(item) else handover.move(item)
            except Exception as error:
                failure = str(error) or repr(error)
            failures = self._own.allgather(failure)
            failures += handover.peers.allgather(failure) if handover.peers else []
            if any(failures):
                raise SwhenError(max(failures))
