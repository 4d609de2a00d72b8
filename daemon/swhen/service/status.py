"""How the daemon is doing. Any thread may read it, or speak for a part of its own."""

import logging
import os
import time
from typing import Any

from swhen import __version__
from swhen.jobs.advice import Accuracy
from swhen.jobs.status import DaemonStatus, Problem
from swhen.jobs.users import user_name
from swhen.service.queue.cache import QueueCache

_log = logging.getLogger(__name__)


class StatusTracker:
    def __init__(self, queue: QueueCache) -> None:
        self.accuracy: Accuracy | None = None
        self._queue = queue
        self._status = DaemonStatus(
            version=__version__, started=int(time.time()), user=user_name(os.geteuid())
        )
        self._problems: dict[str, str] = {}

    def update(self, **fields: Any) -> None:
        """Of `DaemonStatus`. For the main thread alone."""
        self._status = self._status._replace(**fields)

    def note(self, part: str, reason: str) -> None:
        """A problem is logged when it comes, and when an empty reason ends it, not between."""
        if reason == self._problems.get(part, ""):
            return
        self._problems[part] = reason
        if reason:
            _log.warning("%s: %s", part, reason)
        else:
            _log.info("%s: well again", part)

    def status(self) -> DaemonStatus:
        problems = (Problem(part, why) for part, why in self._problems.copy().items() if why)
        return self._status._replace(problems=tuple(problems), snapshot_age=self._queue.age())
