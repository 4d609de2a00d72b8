"""Moving block arrays from one launch to the next, in memory or through a checkpoint."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from swhen.jobs.errors import SwhenError

Array = NDArray[np.generic]
_PIECE_BYTES = 1 << 30
"""MPI counts in ints."""


class Handover:
    """One side of a resize. Under spawn it has `peers`, and under relaunch a `folder`."""

    def __init__(
        self,
        comm: MPI.Intracomm,
        is_leaving: bool,
        peers: MPI.Intercomm | None = None,
        folder: Path | None = None,
    ) -> None:
        self.is_leaving = is_leaving
        """Whether this launch gives the state, or takes it."""
        self.peers = peers
        """An intercommunicator to the other launch."""
        self.folder = folder
        """The checkpoint, which all ranks share."""
        self._comm = comm
        self._arrays_moved = 0

    def move(self, block: Array) -> None:
        """Give or fill this rank's block of an array that is split by rows, in order of rank.

        Blocks may have any length, or none, so long as the whole is the same in both launches.
        If it has no dimensions on any rank, it is one value that they share.
        """
        if not _is_shared(self._comm, value := np.asarray(block)):
            self._move_block(block)
            return
        copy = value.reshape(1).copy()
        self._move_block(copy if self._comm.rank == 0 else copy[:0])
        if not self.is_leaving:
            block[...] = self._comm.bcast(copy)[0]
        elif differs_between_ranks(self._comm, value):  # Only now, for the peers awaited it.
            raise SwhenError(f"array {self._arrays_moved - 1} must be the same on all ranks")

    def _move_block(self, block: Array) -> None:
        whole = np.ascontiguousarray(block)
        data = whole.reshape(-1).view(np.uint8).data
        sizes = self._comm.allgather(len(data))
        start = sum(sizes[: self._comm.rank])
        if self.peers:
            self._exchange(self.peers, data, start, sum(sizes))
        else:
            self._file(data, start, sum(sizes))
        self._arrays_moved += 1
        if not self.is_leaving and whole is not block:
            block[...] = whole

    def _exchange(self, peers: MPI.Intercomm, data: memoryview, start: int, total: int) -> None:
        theirs = peers.allgather(len(data))
        self._check(total, sum(theirs))
        post = peers.Isend if self.is_leaving else peers.Irecv
        MPI.Request.Waitall(
            [
                post(data[piece], rank)
                for rank, (first, end) in enumerate(pairwise(accumulate(theirs, initial=0)))
                for piece in _pieces(max(first - start, 0), min(end - start, len(data)))
            ]
        )

    def _file(self, data: memoryview, start: int, total: int) -> None:
        mode = MPI.MODE_WRONLY | MPI.MODE_CREATE if self.is_leaving else MPI.MODE_RDONLY
        file = MPI.File.Open(self._comm, f"{self.folder}/swhen-array-{self._arrays_moved}", mode)
        try:
            if not self.is_leaving:
                self._check(total, file.Get_size())
            transfer, status = file.Write_at if self.is_leaving else file.Read_at, MPI.Status()
            for piece in _pieces(0, len(data)):
                transfer(start + piece.start, data[piece], status)
                if status.Get_count() != len(data[piece]):
                    raise SwhenError(f"array {self._arrays_moved} was cut short")
        finally:
            file.Close()

    def _check(self, ours: int, theirs: int) -> None:
        if ours != theirs:
            old, new = (ours, theirs) if self.is_leaving else (theirs, ours)
            raise SwhenError(f"array {self._arrays_moved} must have {old} bytes in all, not {new}")


def differs_between_ranks(comm: MPI.Intracomm, array: Array) -> bool:
    """Collective: whether it should be a shared value, but is not."""
    return _is_shared(comm, array) and len(set(comm.allgather(array.tobytes()))) > 1


def _is_shared(comm: MPI.Intracomm, array: Array) -> bool:
    return bool(comm.allreduce(array.ndim == 0, MPI.LAND))


def _pieces(start: int, end: int) -> Iterator[slice]:
    return (slice(at, min(at + _PIECE_BYTES, end)) for at in range(start, end, _PIECE_BYTES))
