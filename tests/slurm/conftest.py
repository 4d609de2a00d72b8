"""Each way of reading the cluster, for tests on a real Slurm.

pyslurm reads slurm.conf once for each process, so every reading is made in a new one.
"""

import base64
import importlib.util
import pickle
import sys

import pytest

from support import eventually

READ = """
import base64, pickle, sys
from swhen.slurm.command import SlurmError
from swhen.slurm.command_reader import CommandReader
from swhen.slurm.pyslurm_reader import PyslurmReader
try:
    reader = globals()[sys.argv[1]](60)
    site = reader.site()
    result = site if sys.argv[2] == "site" else [reader.jobs(site)]
    if sys.argv[1:] == ["PyslurmReader", "jobs"]:
        result = [*result, CommandReader(60).jobs(site), reader.jobs(site)]
except SlurmError as error:
    result = error
print(base64.b64encode(pickle.dumps(result)).decode())
"""


def state_of(jobs):
    """Each field of each job, but for Slurm's estimates, which move with the clock."""
    state = {}
    for job in jobs:
        waiting = job.waiting._replace(estimate=bool(job.waiting.estimate))
        for name, value in job._replace(waiting=waiting)._asdict().items():
            parts = value._asdict() if hasattr(value, "_asdict") else {"": value}
            state |= {(*job.key, name, part): each for part, each in parts.items()}
    return state


class Reader:
    def __init__(self, slurm, source):
        self.slurm, self.source = slurm, source

    def read(self, what):
        done = self.slurm.run(sys.executable, "-c", READ, self.source, what)
        assert "left out" not in done.stderr, done.stderr
        return pickle.loads(base64.b64decode(done.stdout))

    def ask(self, what):
        """Whenever pyslurm is asked for jobs, squeue must give the same between two readings."""
        if what == "site":
            return self.read(what)

        def while_nothing_changes():
            readings = self.read(what)
            assert isinstance(readings, list), readings
            return state_of(readings[0]) == state_of(readings[-1]) and readings

        readings = eventually(while_nothing_changes)
        ours, other = state_of(readings[0]), state_of(readings[len(readings) // 2])
        pairs = {key: (ours.get(key), other.get(key)) for key in ours.keys() | other.keys()}
        differences = sorted((key, pair) for key, pair in pairs.items() if pair[0] != pair[1])
        assert not differences, "\n".join(map(str, ["pyslurm, then squeue:", *differences[:20]]))
        return readings[0]

    def jobs(self, job_id):
        return [job for job in self.ask("jobs") if job.key.base_id == job_id]


@pytest.fixture(params=["CommandReader", "PyslurmReader"])
def source(request, slurm):
    reader = Reader(slurm, request.param)
    if request.param == "PyslurmReader":
        if not importlib.util.find_spec("pyslurm"):
            pytest.skip("needs pyslurm")
        if isinstance(error := reader.ask("site"), Exception):
            pytest.skip(str(error))
    return reader
