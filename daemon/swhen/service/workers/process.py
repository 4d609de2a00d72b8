"""The daemon's child processes. Whatever is slow or may hang runs in one, away from the answers."""

import contextlib
import logging
import multiprocessing
import os
import signal
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

from swhen.jobs.errors import SwhenError
from swhen.jobs.left_out import omissions
from swhen.service.config import Config
from swhen.service.systemd import configure_logging
from swhen.slurm import command

Report = Callable[[object], None]
"""How a worker's task sends a message to the daemon."""
Task = Callable[[Config, Report], None]

_LONGEST_PAUSE_IN_A_MESSAGE = 20
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ended:
    """A worker's last message."""

    failure: str = ""


class Worker:
    """One run of a task. It ends with the daemon, even if the daemon is killed."""

    def __init__(self, task: Task, config: Config) -> None:
        context = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork.
        self.messages, sender = context.Pipe()
        # A worker that is frozen in the middle of a message must not freeze its reader.
        with socket.fromfd(self.messages.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as reader:
            timeval = struct.pack("ll", _LONGEST_PAUSE_IN_A_MESSAGE, 0)
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)
        self._process = context.Process(target=_work, args=(task, config, sender), daemon=True)
        self._process.start()
        sender.close()
        self.last_heard = time.monotonic()

    def receive(self) -> object:
        try:
            message, calls, left_out = self.messages.recv()
        except BlockingIOError:
            return Ended("its process stopped in the middle of a message")
        except (EOFError, OSError):
            self._process.join(1)
            status = self._process.exitcode or 0
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            return Ended(f"its process {how}")
        command.calls.update(calls)
        omissions.merge(left_out)
        self.last_heard = time.monotonic()
        return message

    def stop(self) -> None:
        """Killing is safe: all that a worker leaves behind is written in transactions."""
        assert self._process.pid is not None
        self._process.kill()
        with contextlib.suppress(ProcessLookupError):  # With any command that it was waiting for.
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.join(5)
        self.messages.close()


def _work(task: Task, config: Config, sender: Connection) -> None:
    os.setpgid(0, 0)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # It may log from the terminal's background.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    configure_logging()
    reported = 0.0

    def report(message: object) -> None:
        nonlocal reported
        left_out, reported = omissions.since(reported), time.monotonic()
        sender.send((message, Counter(command.calls), left_out))
        command.calls.clear()

    with contextlib.suppress(ConnectionError):
        try:
            task(config, report)
        except SwhenError as error:
            report(Ended(str(error)))
        except ConnectionError:
            raise
        except Exception as error:
            _log.exception("a worker failed")
            report(Ended(f"its process failed with {type(error).__name__}"))
        else:
            report(Ended())


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGKILL)
