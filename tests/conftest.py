import fcntl
import gzip
import os
import shutil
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
from swhen.sandbox.layout import sandbox_site
from swhen.sandbox.sandbox import train_store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# OpenBLAS would start a spinning thread for each core in each of the tests' many processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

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
def made_once(tmp_path_factory):
    """Gives this worker's copy of a store that only the first worker to need it makes."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def copy_of(make):
        with (shared / f"{make.__name__}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (db := shared / f"{make.__name__}.db").exists():
                make(draft := tmp_path_factory.mktemp("draft") / "history.db")
                draft.rename(db)
        return Path(shutil.copy(db, tmp_path_factory.mktemp("trained") / "history.db"))

    return copy_of


@pytest.fixture(scope="session")
def trained_db(made_once):
    """A synthetic history with its models. Copy it before changing it."""

    def trained(db):
        swhen("synthesize", "--db", db, "--days", 20)
        swhen("train", "--db", db)

    return made_once(trained)


@pytest.fixture(scope="session")
def sandbox_db(made_once):
    """What a sandbox of four nodes starts with."""

    def of_sandbox(db):
        train_store(db, sandbox_site(4))

    return made_once(of_sandbox)


@pytest.fixture(scope="session")
def needs_real_slurm():
    """Whatever starts a Slurm asks for this, which skips the test where there is none."""
    require(not missing_packages(), f"the packages {' '.join(missing_packages())}")


@pytest.fixture(scope="session")
def _one_slurm_for_all(needs_real_slurm, sandbox_db):
    with real_slurm(trained=sandbox_db) as slurm:
        yield slurm


@pytest.fixture
def slurm(_one_slurm_for_all):
    """A real, idle Slurm of four nodes, with the plugin and the daemon."""
    yield _one_slurm_for_all
    _one_slurm_for_all.empty()
