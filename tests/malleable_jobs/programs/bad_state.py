"""Prints what each of two ranks is told of each kind of state that a resize could not move."""

import numpy as np
from mpi4py import MPI

from swhen.client.malleable import Malleable


class OnGpu(dict):
    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")


rank, good = MPI.COMM_WORLD.rank, np.zeros(3)
for begun, synced in [
    *(([good, item], []) for item in (0.5, np.float64(0.5), [0.5], np.array([None]))),
    *(([good, item], []) for item in (np.broadcast_to(1, 2), np.ma.zeros(2), OnGpu(), lambda: 0)),
    ([good, 0.5 if rank else good], []),
    ([good] * (1 + rank), []),
    ([good, np.array(rank)], []),
    ([good], [good, good]),
    ([good], [0.5]),
    ([np.array(1.5), np.zeros(0) if rank else np.array(2)], [lambda handover: 0]),
]:
    job, said = Malleable(), "taken"
    try:
        job.begin(*begun)
        job.sync(*synced)
    except TypeError as error:
        said = str(error).removeprefix("item 2 of the state must ").partition(", since")[0]
    if len(set(job.comm.allgather(said))) == 1 and rank == 0:
        print(said.partition(":")[0])
