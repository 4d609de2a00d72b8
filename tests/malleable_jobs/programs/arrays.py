"""Checks its own state after each resize. Ends once the file `stop` exists. Mirrors arrays.c.

The file `fault` names what should go wrong from then on. Only the last rank has work to do.
"""

import sys
import time
from pathlib import Path

import numpy as np
from mpi4py import MPI

from swhen.client.malleable import Malleable, handover

ROWS, WORK_SECONDS = 1001, 0.1
handover._PIECE_BYTES = 1000


def has_fault(name):
    return Path("fault").exists() and Path("fault").read_text() == name


def move_lineage(handover):
    """The sizes of all worlds so far, as the digits of a number."""
    global lineage
    if not handover.is_leaving and has_fault("crash"):
        comm.Abort(4)
    if handover.folder and not handover.is_leaving:
        lineage = int((handover.folder / "lineage").read_text())
    elif handover.folder and comm.rank == 0:
        (handover.folder / "lineage").write_text(str(lineage))
    elif handover.peers:
        theirs = handover.peers.allreduce(lineage, MPI.MAX)
        lineage = lineage if handover.is_leaving else theirs
    if handover.is_leaving and comm.rank == comm.size - 1 and has_fault("refuse"):
        raise OSError("the program's own hand-over returned 5")


job, lineage = Malleable(), 0
comm = job.comm
if has_fault("always") or (comm.size == 3 and has_fault("start")):
    sys.exit(3)
rows = job.block(ROWS + (comm.size == 3 and has_fault("size")))
even = np.zeros((len(rows), 3), order="F")
lopsided = np.zeros(ROWS if comm.rank == comm.size - 1 else 0, np.int16)
clock = np.array(0.0)

done = job.begin(even, lopsided, clock, move_lineage)
lineage = lineage * 10 + comm.size
ring = comm.Create_cart([comm.size])
while True:
    assert (even == np.arange(rows.start * 3, rows.stop * 3).reshape(-1, 3) * done).all()
    assert (lopsided == np.arange(len(lopsided)) % 7 * done).all()
    assert clock == done / 4 or has_fault("drift")
    if comm.bcast(Path("stop").exists()):
        break
    even += np.arange(rows.start * 3, rows.stop * 3).reshape(-1, 3)
    lopsided += np.arange(len(lopsided), dtype=np.int16) % 7
    done += 1
    clock += 0.25 + comm.rank * has_fault("drift")
    time.sleep(WORK_SECONDS if len(lopsided) else 0)
    ring.Ibarrier().Wait()
    given = 0.125 if has_fault("given") else None
    if job.sync(even, lopsided, clock, move_lineage, efficiency=given):
        sys.exit()
if comm.rank == 0:
    Path("result").write_text(f"{lineage}\n")
