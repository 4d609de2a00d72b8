"""Each fault that `swhen doctor` should find, made for real. test_on_systemd.py has more."""

import json
import os
import shutil
import time

import pytest

from support import eventually, needs_root, swhen
from swhen.client import DaemonStatus
from swhen.doctor.context import CheckContext
from swhen.doctor.run_checks import run_checks
from swhen.jobs.status import LeftOut, Problem
from swhen.jobs.units import DAY


@pytest.fixture
def run_check(slurm, tmp_path, monkeypatch):
    """Checks the sandbox in this process, with copies of its files that a test may spoil."""
    for name in ("slurm.conf", "job_submit_swhen.conf", "swhen.toml"):
        shutil.copy(slurm.folder / name, tmp_path)
    shutil.copytree(slurm.folder / "plugins", tmp_path / "plugins")
    conf = tmp_path / "slurm.conf"
    conf.write_text(conf.read_text().replace(f"{slurm.folder}/plugins", f"{tmp_path}/plugins"))
    monkeypatch.setenv("SLURM_CONF", str(conf))
    monkeypatch.setenv("SWHEN_ADDRESS", slurm.sandbox.address)

    def check(name, **status):
        context = CheckContext(tmp_path / "swhen.toml", None)
        context.status = context.status._replace(**status)
        return next(finding for each, finding in run_checks(context) if each == name)

    return check


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_sound_installation_passes(slurm):
    eventually(slurm.note)
    eventually(lambda: slurm.swhen("doctor", check=False).returncode == 0)
    report = json.loads(slurm.swhen("doctor", "--json").stdout)
    found = {each["check"]: each["verdict"] for each in report["checks"]}
    assert report["ok"]
    for name in ("socket", "permissions", "pyslurm", "accounting", "history", "model", "engine"):
        assert found[name] == "ok"


def test_with_nothing_there_each_failure_has_its_fix(tmp_path):
    (tmp_path / "swhen.toml").write_text("colour = 1")
    result = swhen("doctor", "--config", tmp_path / "swhen.toml", check=False, env={"PATH": ""})
    lines = result.stdout.splitlines()
    failures = {
        line.split()[1]: lines[number + 1].strip()
        for number, line in enumerate(lines)
        if line.startswith("FAILED")
    }
    assert result.returncode == 1
    assert {"settings", "slurm", "socket"} <= set(failures)
    assert all(fix.startswith("fix: ") for fix in failures.values())
    assert "skipped  model        the daemon does not answer" in lines


def test_a_daemon_that_is_down_is_taken_for_its_store_s_owner(tmp_path):
    (tmp_path / "history.db").touch()
    (tmp_path / "swhen.toml").write_text(f"db = '{tmp_path}/history.db'\nslurm.source = 'none'")
    shown = swhen("doctor", "--config", tmp_path / "swhen.toml", check=False).stdout
    assert "there is no user" not in shown
    assert "FAILED   socket" in shown


def test_a_daemon_that_reads_no_cluster_is_not_blamed_for_it(run_check, tmp_path):
    replace(tmp_path / "swhen.toml", "[slurm]", "[slurm]\nsource = 'none'")
    assert [run_check(name).verdict for name in ("slurm", "model")] == ["skipped", "ok"]


def test_a_plugin_that_slurmctld_will_not_find_or_use(run_check, tmp_path):
    next(tmp_path.glob("plugins/swhen-*.so")).unlink()
    assert "has no build of it for Slurm" in run_check("plugin").detail
    (tmp_path / "plugins/job_submit_swhen.so").unlink()
    assert "slurmctld would not start" in run_check("plugin").detail


def test_a_plugin_that_is_wrongly_set_up(run_check, tmp_path):
    assert "sbatch --test-only" in run_check("plugin", plugin_calls=0).fix
    assert "DeadlineMs" in run_check("plugin", plugin_calls=100, plugin_timeouts=50).fix
    replace(tmp_path / "slurm.conf", "JobSubmitPlugins=swhen", "JobSubmitPlugins=swhen,lua")
    assert run_check("plugin").fix == "list swhen last in JobSubmitPlugins"
    replace(tmp_path / "job_submit_swhen.conf", "plugin.sock", "other.sock")
    assert run_check("plugin").fix.startswith("set Socket=")


def test_a_filter_that_is_missing_unreadable_or_doubles_the_plugin(run_check, tmp_path):
    replace(tmp_path / "slurm.conf", "JobSubmitPlugins=", "CliFilterPlugins=lua\nJobSubmitPlugins=")
    assert "sbatch and srun fail" in run_check("filter").detail
    (tmp_path / "cli_filter.lua").write_text("-- swhen")
    assert "each note comes twice" in run_check("filter").detail
    (tmp_path / "cli_filter.lua").chmod(0o600)
    assert run_check("filter").fix.startswith("chmod a+r")


def test_a_pyslurm_of_another_release(slurm, tmp_path):
    (tmp_path / "pyslurm.py").write_text("__version__ = '20.2.0'")
    result = slurm.swhen("doctor", env={"PYTHONPATH": str(tmp_path)}, check=False)
    assert "WARNING  pyslurm      pyslurm 20.2.0 does not match Slurm" in result.stdout


@needs_root
def test_a_store_or_socket_that_is_out_of_reach(slurm, run_check):
    finding = run_check("permissions", user="nobody")
    assert finding.verdict == "failed"
    assert finding.fix.startswith(f"chown nobody {slurm.folder} {slurm.sandbox.db}")
    assert os.getresuid() == (0, 0, 0)
    socket = slurm.folder / "swhen.sock"
    socket.chmod(0o600)
    try:
        assert run_check("socket").fix == f"chmod a+rw {socket}"
    finally:
        socket.chmod(0o666)


@pytest.mark.parametrize(
    ("check", "status", "verdict"),
    [
        ("model", {"trained": time.time() - 3 * DAY, "is_training": False}, "failed"),
        ("model", {"trained": None}, "warning"),
        ("history", {"history_jobs": 0, "trained": None}, "warning"),
        ("history", {"history_bytes": 10**18}, "warning"),
        ("accounting", {"accounted_until": time.time() - DAY}, "warning"),
        ("odds", {"gives_odds": False}, "failed"),
        ("records", {"left_out": [LeftOut("job", "stored", 1, ("7",))]}, "warning"),
        ("socket", {"version": DaemonStatus().version}, "warning"),
        *(
            (check, {"problems": [Problem(part, "it is broken")]}, "failed")
            for check, part in [
                *(("slurm", "queue"), ("accounting", "accounting"), ("history", "store")),
                *(("odds", "roll-outs"), ("socket", "sockets"), ("threads", "threads")),
                *(("model", "training"), ("engine", "engine"), ("changes", "dispatch")),
            ]
        ),
    ],
)
def test_what_the_daemon_reports_is_judged(run_check, check, status, verdict):
    finding = run_check(check, **status)
    assert (finding.verdict, bool(finding.fix)) == (verdict, True)
