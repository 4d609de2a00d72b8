"""The example's solver, for as many steps as it takes the test to make the file `stop`.

While the file `hold` exists, ranks that have just started wait, and make the file `held`.
"""

import sys
import time
from pathlib import Path

import mpdata
import numpy as np

from swhen.client.malleable import Malleable

job = Malleable()
while Path("hold").exists():
    Path("held").touch()
    time.sleep(0.05)
if Path("fault").exists():
    sys.exit(3)

solver = mpdata.Solver(job.comm, 48, job.block(48))
steps = job.begin(solver.field)
while not job.comm.bcast(Path("stop").exists()):
    solver.advance()
    mpdata.pretend(job.comm, 0.15, 0.5)
    steps += 1
    if job.comm.rank == 0:
        with Path("steps").open("a") as log:
            print(steps, job.comm.size, file=log)
    if job.sync(solver.field):
        sys.exit()
if (field := solver.gather()) is not None:
    np.save("field.npy", field)
