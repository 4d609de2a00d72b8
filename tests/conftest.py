import gzip
import os
import signal
import time
from itertools import islice
from pathlib import Path

import pytest
from hypothesis import settings

from real_slurm import real_slurm, require
from support import swhen
from swhen.jobs.left_out import omissions
from swhen.sandbox.cluster import missing_packages

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A run in the background, or under nohup, ignores these. Its children must not inherit that.
for number in signal.SIGINT, signal.SIGHUP:
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that `make test-quick` leaves out, before `-m` selects by marks."""
    for item in items:
        if "needs_real_slurm" in item.fixturenames:
            item.add_marker("slurm")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_machine(tmp_path_factory):
    """No test may find this machine's own Slurm, daemon, store or time zone."""
    nowhere = tmp_path_factory.mktemp("nowhere")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("SBATCH_", "SWHEN_DB"))]:
            patch.delenv(name)
        (nowhere / "slurm.conf").touch()
        patch.setenv("SLURM_CONF", str(nowhere / "slurm.conf"))
        patch.setenv("SWHEN_ADDRESS", f"unix:{nowhere}/swhen.sock")
        patch.setenv("XDG_DATA_HOME", str(nowhere))
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield


@pytest.fixture
def left_out():
    """Gives what this process has left out during the test, in words."""
    omissions.clear()
    return lambda: list(map(str, omissions.summary()))


@pytest.fixture
def real_log():
    """Finds a log of the Parallel Workloads Archive by the start of its name."""

    def find(name):
        folder = os.environ.get("SWHEN_TRACES")
        found = folder and next(Path(folder).glob(f"{name}*.swf.gz"), None)
        return found or pytest.skip(f"needs the {name} log in the folder named by SWHEN_TRACES")

    return find


@pytest.fixture
def start_of_real_log(real_log, tmp_path):
    """Its first 3,000 lines, on which training is quick."""

    def cut(name):
        with gzip.open(real_log(name)) as log:
            (path := tmp_path / f"{name}.swf").write_bytes(b"".join(islice(log, 3000)))
        return path

    return cut


@pytest.fixture(scope="session")
def trained_db(tmp_path_factory):
    """A synthetic history with its models. Copy it before changing it."""
    db = tmp_path_factory.mktemp("trained") / "history.db"
    swhen("synthesize", "--db", db, "--days", 20)
    swhen("train", "--db", db)
    return db


@pytest.fixture(scope="session")
def needs_real_slurm():
    """Whatever starts a Slurm asks for this, which skips the test where there is none."""
    require(not missing_packages(), f"the packages {' '.join(missing_packages())}")


@pytest.fixture(scope="session")
def _one_slurm_for_all(needs_real_slurm):
    with real_slurm() as slurm:
        yield slurm


@pytest.fixture
def slurm(_one_slurm_for_all):
    """A real, idle Slurm of four nodes, with the plugin and the daemon."""
    yield _one_slurm_for_all
    _one_slurm_for_all.empty()
