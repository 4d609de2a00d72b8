"""Driving the sandbox from tests."""

import contextlib
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest

from support import BIN, as_user, eventually, running
from swhen.client import Client
from swhen.sandbox.sandbox import open_sandbox
from swhen.slurm.installation import headers_version, installed_prefix
from swhen.slurm.resizing import MERGE_CRASHES

LONG_DEADLINE_MS = 500
"""The default 20 ms can be missed on a busy test machine, and no test here is about speed."""


def require(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def needs_merging():
    if headers_version(installed_prefix()) >= MERGE_CRASHES:
        pytest.skip("swhen grows no job on this Slurm, whose slurmctld would crash")


@contextmanager
def real_slurm(nodes=4, **options):
    with open_sandbox(nodes, **options) as sandbox:
        slurm = Slurm(sandbox)
        with (slurm.folder / "job_submit_swhen.conf").open("a") as settings:
            settings.write(f"DeadlineMs={LONG_DEADLINE_MS}\n")
        slurm.restart_controller()
        slurm.wait_for_polls()  # A poll that met the restart was slow, which delays the next.
        yield slurm


class Slurm:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.folder = sandbox.cluster.folder

    @property
    def env(self):
        return self.sandbox.environment

    @property
    def version(self):
        return tuple(map(int, self.run("sinfo", "-V").stdout.split()[1].split(".")[:2]))

    def run(self, *command, check=True, user=None, env=None):
        result = subprocess.run(
            list(map(str, command)),
            env=self.env | (env or {}),
            cwd="/tmp",
            user=user,
            capture_output=True,
            errors="backslashreplace",
            timeout=120,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def swhen(self, *arguments, user=None, check=True, env=None):
        result = self.run(*as_user(user), BIN / "swhen", *arguments, check=check, env=env)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def submit(self, *options, script="sleep 600", user=None):
        sbatch = ["sbatch", "--parsable", "--output=/dev/null", *options, "--wrap", script]
        result = self.run(*sbatch, user=user)
        assert result.stderr == ""
        return int(result.stdout)

    def note(self, *options):
        """swhen's lines on `sbatch --test-only`."""
        lines = self.run("sbatch", "--test-only", *options, "--wrap", "true").stderr.splitlines()
        prefix = "sbatch: swhen: "
        return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]

    def field(self, job_id, code):
        return self.run("squeue", "-h", "-t", "all", "-j", job_id, "-o", code).stdout.strip()

    def wait_for(self, job_id, state):
        eventually(lambda: self.field(job_id, "%T") == state)

    def wait_for_polls(self, count=2):
        """Wait until the daemon has taken in `count` polls that began after this call."""
        with self.client() as client:

            def last_poll():
                asked, age = time.time(), client.status().snapshot_age
                return 0 if age is None else asked - age

            for _ in range(count):
                now = time.time()
                eventually(lambda since=now: last_poll() > since)

    def client(self):
        return Client(self.sandbox.address)

    def kill(self, server, number):
        os.kill(self.sandbox.cluster.pids[server], number)

    def signal_workers(self, number):
        children = psutil.Process(self.sandbox.cluster.pids["swhend"]).children()
        for worker in running("--multiprocessing-fork", children):
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.send_signal(number)

    def stop(self, server, number=signal.SIGTERM):
        with contextlib.suppress(ProcessLookupError):
            self.kill(server, number)
        eventually(lambda: not psutil.pid_exists(self.sandbox.cluster.pids[server]))

    def restart_daemon(self, **settings):
        self.stop("swhend")
        self.sandbox.start_daemon(settings)

    def reload_daemon(self, **settings):
        """Much quicker than a restart."""
        before = self.log("swhend").count("reloaded the settings")
        self.sandbox.write_settings(settings)
        self.kill("swhend", signal.SIGHUP)
        eventually(lambda: self.log("swhend").count("reloaded the settings") > before)

    def restart_controller(self):
        self.stop("slurmctld")
        self.sandbox.cluster.start_controller()
        eventually(lambda: "unk" not in self.run("sinfo", "-h", "-o", "%t").stdout)

    @contextmanager
    def configured(self, *lines):
        """With further lines in slurm.conf, of which the last for each name counts."""
        path = self.folder / "slurm.conf"
        original = path.read_text()
        names = tuple(line.partition("=")[0] + "=" for line in lines)
        kept = [line for line in original.splitlines() if not line.startswith(names)]
        path.write_text("\n".join([*kept, *lines, ""]))
        try:
            self.restart_controller()
            yield
        finally:
            path.write_text(original)
            self.restart_controller()

    @contextmanager
    def undone(self, command, undo):
        """Two commands, as strings: one for before the block, and one for after."""
        self.run(*command.split())
        try:
            yield
        finally:
            self.empty()
            self.run(*undo.split())

    def log(self, server):
        return self.sandbox.cluster.log(server).read_text(errors="replace")

    def empty(self):
        """Cancel every job, and wait until they are gone."""
        if ids := self.run("squeue", "-ah", "-o", "%F").stdout.split():
            self.run("scancel", *set(ids), check=False)
        eventually(lambda: not self.run("squeue", "-ah").stdout)
