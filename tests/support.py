"""What tests of every folder share."""

import csv
import io
import os
import pwd
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from swhen.jobs.job import Allocation, Job, Request, State

ROOT = Path(__file__).parent.parent
SAMPLES = Path(__file__).parent / "samples"
BIN = Path(sys.executable).parent
ADA, BOB = "games", "daemon"
"""Accounts that every system has. From 25.11 Slurm takes "nobody" for no user at all."""
"""Two unprivileged users that every Linux has."""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")


def swhen(*arguments, env=None, check=True, program="swhen"):
    """Run an installed command, as a user would."""
    result = subprocess.run(
        [BIN / program, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert not check or result.returncode == 0, result.stderr
    return result


def swhen_in_this_process(arguments):
    from swhen.cli.main import swhen as command

    command.main(arguments)


def as_user(user):
    """The start of a command line that runs as `user`, who may read a checkout of root's."""
    if user is None:
        return []
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    gid = pwd.getpwnam(user).pw_gid
    return ["setpriv", f"--reuid={user}", f"--regid={gid}", "--clear-groups", *reading]


@contextmanager
def acting_as(user):
    """This very process, and so whatever it starts, for a while."""
    uid = pwd.getpwnam(user).pw_uid
    os.setresuid(uid, uid, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def refusal(*arguments, **options):
    """The message with which a command fails."""
    result = swhen(*arguments, check=False, **options)
    assert result.returncode != 0
    return result.stderr.strip()


def exported(db, *options):
    return list(csv.DictReader(io.StringIO(swhen("export", "--db", db, *options).stdout)))


def eventually(condition, timeout=60):
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.1)
    return value


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def running(word, processes):
    """Those of `processes` whose command line has `word`, or a path to it. Any may have ended."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if word in (Path(each).name for each in process.cmdline()):
                found.append(process)
    return found


def job(job_id, submit, start=None, end=None, state=None, **asked):
    request = Request(**{"user": "ada", "partition": "main", "cpus": 1, "time_limit": 600} | asked)
    usual = State.PENDING if start is None else State.RUNNING
    if end is not None:
        usual = State.CANCELLED if start is None else State.COMPLETED
    allocation = Allocation(request.cpus, request.nodes) if start else Allocation()
    return Job(job_id, submit, request, state or usual, submit, start, end, allocation)


def run_sanitized(package, module, script, folder):
    """What a script prints beside a build of the package's C under ASan and UBSan."""
    ask = ["gcc", "-print-file-name=libasan.so"]
    asan = shutil.which("gcc") and subprocess.check_output(ask, text=True).strip()
    if not asan or not Path(asan).is_absolute():
        pytest.skip("needs gcc and its libasan")
    flags = ["-std=c11", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    flags += ["-fsanitize=address,undefined", f"-I{sysconfig.get_path('include')}"]
    sources = ROOT.glob(f"daemon/swhen/{package}/native/*.c")
    build = ["gcc", *flags, f"-I{np.get_include()}", *sources, "-o", folder / f"{module}.so"]
    subprocess.run(build, check=True)
    env = os.environ | {"LD_PRELOAD": asan, "ASAN_OPTIONS": "detect_leaks=0"}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert run.stderr == ""
    return run.stdout
