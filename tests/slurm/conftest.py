"""Each way of reading the cluster, for tests on a real Slurm.

pyslurm reads slurm.conf once for each process, so every reading is made in a new one.
"""

import base64
import importlib.util
import pickle
import sys

import pytest

READ = """
import base64, pickle, sys
from swhen.slurm.command import SlurmError
from swhen.slurm.command_reader import CommandReader
from swhen.slurm.pyslurm_reader import PyslurmReader
try:
    reader = globals()[sys.argv[1]](60)
    site = reader.site()
    result = site if sys.argv[2] == "site" else reader.jobs(site)
except SlurmError as error:
    result = error
print(base64.b64encode(pickle.dumps(result)).decode())
"""


class Reader:
    def __init__(self, slurm, source):
        self.slurm, self.source = slurm, source

    def ask(self, what):
        done = self.slurm.run(sys.executable, "-c", READ, self.source, what)
        assert "pyslurm failed" not in done.stderr or "decode" in done.stderr, done.stderr
        return pickle.loads(base64.b64decode(done.stdout))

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
