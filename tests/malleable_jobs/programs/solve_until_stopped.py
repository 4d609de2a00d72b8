"""The example's solver, for as many steps as it takes the test to make the file `stop`.

While the file `hold` exists, ranks that have just started wait, and make the file `held`.
The file `efficiency` holds what to report in place of the measured one.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import mpdata
import numpy as np

from swhen.client.malleable import Malleable

job = Malleable()
signal.signal(signal.SIGUSR1, lambda *_: Path(f"signalled-{job.comm.rank}").touch())
while Path("hold").exists():
    Path("held").touch()
    time.sleep(0.05)
if Path(f"fault-on-{job.comm.size}").exists():
    sys.exit(3)

names = ("SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "SLURM_PROCID", "SLURM_LOCALID")
place = {name: os.getenv(name) for name in names} | {"cpus": sorted(os.sched_getaffinity(0))}
Path(f"place-{job.comm.rank}-of-{job.comm.size}").write_text(json.dumps(place))

solver = mpdata.Solver(job.comm, 48, job.block(48))
steps = job.begin(solver.field)
while not job.comm.bcast(Path("stop").exists()):
    solver.advance()
    mpdata.pretend(job.comm, 0.15, 0.5)
    steps += 1
    if job.comm.rank == 0:
        with Path("steps").open("a") as log:
            print(steps, job.comm.size, file=log)
    given = float(Path("efficiency").read_text()) if Path("efficiency").exists() else None
    if job.sync(solver.field, efficiency=given):
        sys.exit()
if (field := solver.gather()) is not None:
    np.save("field.npy", field)
