"""A pyslurm that fails, on a real Slurm. It is a stand-in, so that it fails when told to."""

import os
import sys
import urllib.request
from types import SimpleNamespace

import pytest

from support import eventually, free_address
from swhen.service.config import SlurmConfig
from swhen.service.workers.poller import open_source
from swhen.slurm.command import SlurmError

BROKEN = """
__version__ = {!r}
Job = None
def job():
    raise RuntimeError("no answer")
"""
RECORD = dict.fromkeys(
    [
        *("array_job_id", "array_task_id", "array_task_str", "partition", "time_limit", "account"),
        *("qos", "name", "work_dir", "tres_req_str", "tres_alloc_str", "nodes", "eligible_time"),
        *("start_time", "end_time", "priority", "state_reason", "resv_name", "admin_comment"),
    ]
) | {"job_id": 900_001, "job_state": "PENDING", "user_id": 0, "submit_time": 100}


@pytest.fixture
def version(slurm):
    return slurm.run("scontrol", "--version").stdout.split()[-1]


@pytest.fixture
def replies(slurm, version, monkeypatch):
    """What pyslurm gives in each poll to come."""
    replies = []
    jobs = SimpleNamespace(get=lambda: replies.pop(0))
    stand_in = SimpleNamespace(__version__=version, Job=None, job=lambda: jobs)
    monkeypatch.setitem(sys.modules, "pyslurm", stand_in)
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
    monkeypatch.setenv("SLURM_BITSTR_LEN", "0")
    return replies


def test_squeue_stands_in_for_just_the_polls_that_fail(slurm, replies, caplog):
    job_id, reader = slurm.submit("--hold"), open_source(SlurmConfig(source="auto"))
    replies += [{900_001: RECORD}, None, {900_001: RECORD, 900_002: {}}, {900_001: RECORD}]
    polls = [(job_id in [job.job_id for job in reader.jobs()], reader.fell_back) for _ in range(4)]
    assert polls == [(False, False), (True, True), (True, True), (False, False)]
    assert caplog.text.count("pyslurm failed, so squeue is asked") == 1


def test_it_does_not_where_only_pyslurm_is_wanted(replies, left_out):
    reader = open_source(SlurmConfig(source="pyslurm"))
    replies += [{900_001: RECORD, 900_002: {}}, None]
    assert [job.job_id for job in reader.jobs()] == [900_001]
    assert left_out() == ["1 job could not be read (900002)"]
    with pytest.raises(SlurmError, match="pyslurm failed: AttributeError"):
        reader.jobs()


def test_the_daemon_gives_odds_and_counts_such_polls(slurm, version, tmp_path, monkeypatch):
    (tmp_path / "pyslurm.py").write_text(BROKEN.format(version))
    path, address = f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}", free_address()
    slurm.submit("--hold")
    try:
        with monkeypatch.context() as patch, slurm.client() as client:
            patch.setitem(slurm.sandbox.cluster.environment, "PYTHONPATH", path.rstrip(":"))
            slurm.restart_daemon(metrics={"listen": address})
            eventually(lambda: client.status().fallback_polls >= 2)
            assert (client.status().gives_odds, client.status().pending_jobs) == (True, 1)
            assert "through pyslurm; squeue stood in for " in slurm.swhen("status").stdout
            assert "pyslurm      squeue stood in for " in slurm.swhen("doctor", check=False).stdout
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            metrics = opener.open(f"http://{address}/metrics", timeout=30).read().decode()
            assert float(metrics.partition("\nswhen_fallback_polls_total ")[2].split()[0]) >= 2
            assert "no answer" in slurm.log("swhend")
    finally:
        slurm.restart_daemon()
