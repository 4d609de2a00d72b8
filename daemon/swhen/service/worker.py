"""The daemon's child processes. Whatever is slow or may hang runs in one, away from the answers."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

from swhen.jobs.errors import SwhenError
from swhen.service.config import Config

Report = Callable[[object], None]
"""How a worker's task sends a message to the daemon."""
Task = Callable[[Config, Report], None]

_log = logging.getLogger(__name__)


def configure_logging() -> None:
    has_own_clock = "JOURNAL_STREAM" in os.environ
    layout = "%(levelname)s %(message)s"
    logging.basicConfig(
        level=logging.INFO, format=layout if has_own_clock else f"%(asctime)s {layout}"
    )


class Worker:
    """One run of a task. It ends with the daemon, even if the daemon is killed."""

    def __init__(self, task: Task, config: Config) -> None:
        context = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork.
        self.messages, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_work, args=(task, config, sender), daemon=True)
        self._process.start()
        sender.close()

    def receive(self) -> object | None:
        """The next message; None once the worker has ended, when it must not be asked again."""
        try:
            message: object = self.messages.recv()
        except (EOFError, OSError):
            self.stop()
            return None
        return message

    def stop(self) -> None:
        """Killing is safe: all that a worker leaves behind is written in transactions."""
        self._process.kill()
        self._process.join()
        self.messages.close()


def _work(task: Task, config: Config, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    configure_logging()
    try:
        task(config, sender.send)
    except SwhenError as error:
        _log.error("%s", error)
    except BrokenPipeError:
        pass


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
