"""The process that starts a sandbox's servers and outlives its owner to clean up after them.

It reads orders on its standard input. When that closes, for whatever reason and even by `kill -9`
of the owner, it kills all of its descendants and removes the sandbox's folder. It is a subreaper,
so jobs and steps that detach themselves remain its descendants.
"""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from swhen.jobs.errors import SwhenError

_PR_SET_CHILD_SUBREAPER = 36


class Reaper:
    def __init__(self, folder: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
        )

    def start(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> int:
        """Start a server with its output added to `log`, and return its process id."""
        orders, replies = self._process.stdin, self._process.stdout
        assert orders is not None
        assert replies is not None
        print(json.dumps([list(command), dict(environment), str(log)]), file=orders, flush=True)
        if not (reply := replies.readline().strip()).isdigit():
            raise SwhenError(f"cannot start {command[0]}: {reply or 'the reaper has gone'}")
        return int(reply)

    def close(self) -> None:
        """Returns when nothing is left."""
        if self._process.returncode is None:
            self._process.communicate()


def _serve(folder: Path) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGCHLD, lambda *_: _reap())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        os.chdir(folder)
        for line in sys.stdin:
            os.write(sys.stdout.fileno(), f"{_spawn(*json.loads(line))}\n".encode())
    except BrokenPipeError:
        pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _kill_descendants()
        shutil.rmtree(folder, ignore_errors=True)


def _spawn(command: list[str], env: dict[str, str], log: str) -> int | OSError:
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    try:
        return os.posix_spawn(
            command[0], command, env, file_actions=streams, setsid=True, setsigdef=[signal.SIGPIPE]
        )
    except OSError as error:
        return error


def _reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _kill_descendants() -> None:
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.02)
        _reap()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
