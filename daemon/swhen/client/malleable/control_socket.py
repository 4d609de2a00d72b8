"""A launch's control socket to `swhen run`, whose package defines the messages."""

import contextlib
import os
import socket
import time
from array import array

from mpi4py import MPI

GONE = "gone"
"""Stands for an order once `swhen run` cannot be reached."""
_MAX_MESSAGE = 8192
_NAP_SECONDS = 0.002


class ControlSocket:
    """Takes orders from `swhen run`. All ranks call each method; the leader holds the socket."""

    def __init__(self, comm: MPI.Intracomm, address: str) -> None:
        host, _, path = address.partition(":")
        is_here = socket.gethostname() == host
        self.leader: int = comm.allreduce(comm.rank if is_here else comm.size - 1, MPI.MIN)
        self._comm = comm
        self._length = array("i", [0])
        self._socket = None
        if comm.rank == self.leader:
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            with contextlib.suppress(OSError):  # Reading will fail too.
                self._socket.connect(path)

    def say(self, *words: object) -> None:
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.send(os.fsencode(" ".join(map(str, words))), socket.MSG_NOSIGNAL)

    def poll(self, seconds: float) -> str:
        """An order, if one comes in that time."""
        order = self._read(seconds)
        self._comm.Bcast(self._length, self.leader)
        return self._comm.bcast(order, self.leader) if self._length[0] else ""

    def wait(self) -> str:
        """The next order. Ranks sleep meanwhile, for another launch may need their cores."""
        order = self._read(None)
        request = self._comm.Ibarrier()
        while not request.Test():
            time.sleep(_NAP_SECONDS)
        return str(self._comm.bcast(order, self.leader))

    def _read(self, seconds: float | None) -> str:
        if not self._socket:
            return ""
        self._socket.settimeout(seconds)
        try:
            order = os.fsdecode(self._socket.recv(_MAX_MESSAGE)) or GONE
        except (BlockingIOError, TimeoutError):
            order = ""
        except OSError:
            order = GONE
        self._length[0] = len(order)
        return order
