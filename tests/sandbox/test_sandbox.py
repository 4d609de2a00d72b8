import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from real_slurm import LONG_DEADLINE_MS, Slurm
from support import BIN, SAMPLES, eventually, refusal, running
from swhen.sandbox.cluster import Cluster
from swhen.sandbox.sandbox import open_sandbox

TOO_SHORT = SAMPLES / "22.05.8/sacct-P-alloc.txt"


@pytest.fixture
def temporary(needs_real_slurm, tmp_path_factory):
    """A TMPDIR of the sandbox's own, by which its files and processes can be found."""
    return tmp_path_factory.mktemp("t")


def start(temporary, script, *options):
    command = [BIN / "swhen", "sandbox", "--nodes", "2", *options, "--", "sh", "-c", script]
    environment = os.environ | {"TMPDIR": str(temporary)}
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    )


def processes(temporary):
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("TMPDIR") == str(temporary)
    ]


def assert_nothing_is_left(temporary):
    eventually(lambda: not processes(temporary) and not list(temporary.iterdir()))


def test_it_runs_a_command_on_a_real_log_and_returns_its_status(temporary, start_of_real_log):
    script = """
        sbatch -o /dev/null --wrap 'setsid sleep 600 & sleep 600' >/dev/null
        until squeue -h -t running | grep -q .; do sleep 0.1; done
        sinfo -h -p main -o %D; swhen forecast -t 10; swhen export | wc -l
        kill -0 $SWHEN_DAEMON_PID && exit 7
    """
    sandbox = start(temporary, script, "--history", start_of_real_log("KTH"))
    nodes, *forecast, rows = sandbox.communicate()[0].splitlines()
    assert (sandbox.returncode, nodes) == (7, "2")
    assert "%" in forecast[1]
    assert int(rows) > 2900
    assert not processes(temporary)
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_if_it_is_stopped_while_starting(temporary, number):
    sandbox = start(temporary, "true")
    eventually(lambda: list(temporary.glob("*/logs/slurmdbd.log")))
    sandbox.send_signal(number)
    sandbox.communicate()
    assert sandbox.returncode in (130, -signal.SIGKILL)
    assert_nothing_is_left(temporary)


def test_nothing_is_left_after_ctrl_c(temporary):
    sandbox = start(temporary, "echo ready; exec sleep 600", "--history", TOO_SHORT)
    assert sandbox.stdout.readline() == "ready\n"
    eventually(lambda: running("sleep", processes(temporary)))
    sandbox.send_signal(signal.SIGINT)
    sandbox.communicate()
    assert sandbox.returncode == 130
    assert_nothing_is_left(temporary)


def test_with_too_short_a_history_it_gives_odds_from_the_queue_alone(temporary):
    options = "--history", TOO_SHORT, "--plugin", f"DeadlineMs={LONG_DEADLINE_MS}"
    sandbox = start(temporary, "sbatch --test-only --wrap true 2>&1", *options)
    said = sandbox.communicate()[0]
    assert "swhen: likely to start within a minute" in said
    assert "these odds rest on the queue alone" in said


def test_a_bad_history_is_named(temporary):
    message = refusal("sandbox", "--history", __file__, "true", env={"TMPDIR": str(temporary)})
    assert "line 1: a log must be sacct's text" in message
    assert_nothing_is_left(temporary)


def test_a_line_that_slurm_cannot_read_is_named(temporary):
    options = "--slurm", "KillWiat=2", "--untrained", "true"
    assert "KillWiat" in refusal("sandbox", *options, env={"TMPDIR": str(temporary)})
    assert_nothing_is_left(temporary)


def test_its_servers_listen_on_loopback_only(slurm):
    servers = [pid for pid in slurm.sandbox.cluster.pids.values() if Path(f"/proc/{pid}").exists()]
    addresses = [
        connection.laddr.ip
        for pid in servers
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert addresses == ["127.0.0.1"] * 6


def test_every_node_works_on_a_slurm_built_without_multiple_slurmds(slurm, monkeypatch):
    """No package is built so: this runs the layout for one, on whichever Slurm there is."""
    is_built_with = "MULTIPLE_SLURMD" in slurm.run("scontrol", "show", "config").stdout
    assert (
        "NodeHostName=localhost" in slurm.run("scontrol", "show", "node").stdout
    ) is is_built_with
    monkeypatch.setattr(Cluster, "_has_multiple_slurmd", lambda _: False)
    with open_sandbox(3, synthetic=False) as sandbox:
        run = Slurm(sandbox).run
        names = run("srun", "-N3", "printenv", "SLURMD_NODENAME").stdout.split()
        assert sorted(names) == ["n1", "n2", "n3"]
        twice = 'c=$(munge -n -S $0); for _ in 1 2; do echo "$c" | unmunge -S $0 || exit; done'
        run("sh", "-c", twice, sandbox.environment["SWHEN_MUNGE_SOCKET"])
