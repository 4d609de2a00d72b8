"""The daemon's lasting threads. One that fails is run again, and is a problem for a while."""

import logging
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from swhen.jobs.units import MINUTE

_LONGEST_REST = 30.0
_SHOWN_FOR = 5 * MINUTE
"""Long enough for monitoring to see it."""

_failures: dict[str, tuple[float, str]] = {}
_log = logging.getLogger(__name__)


class SupervisedThread(threading.Thread):
    """Calls `target` until it returns. The rest before each new call doubles, from none."""

    def __init__(self, target: Callable[[], object], name: str) -> None:
        super().__init__(name=name, daemon=True)
        self._work = target

    def run(self) -> None:
        rest = 0.0
        while True:
            began = time.monotonic()
            try:
                self._work()
            except Exception as error:
                _record(self.name, "failed and was started again", error)
                rest = rest if time.monotonic() - began < _LONGEST_REST else 0
                time.sleep(rest)
                rest = min(2 * rest or 0.05, _LONGEST_REST)
            else:
                return


@contextmanager
def surviving() -> Iterator[None]:
    """For a step whose failure need not end the rest of a thread's round."""
    try:
        yield
    except Exception as error:
        _record(threading.current_thread().name.removesuffix("Thread").lower(), "failed", error)


def record_death(death: threading.ExceptHookArgs) -> None:
    """As `threading.excepthook`, for the threads that serve one call and those of libraries."""
    name = re.sub(r"[-_]\d+", "", death.thread.name) if death.thread else "unnamed"
    _record(name, "died", death.exc_value)


def recent_failures() -> str:
    """Empty if no thread has failed lately."""
    oldest = time.monotonic() - _SHOWN_FOR
    return "; ".join(said for moment, said in _failures.copy().values() if moment > oldest)


def _record(name: str, fate: str, error: BaseException | None) -> None:
    said = f"the {name} thread {fate}: {type(error).__name__}"
    moment, last_said = _failures.get(name, (-math.inf, ""))
    if said != last_said or time.monotonic() - moment > _SHOWN_FOR:
        _log.error("%s", said, exc_info=error)
    _failures[name] = time.monotonic(), said
