"""How the daemon is doing. Any thread may read it, or speak for a part of its own."""

import logging
import os
import time
from typing import Any

from swhen import __version__
from swhen.jobs.advice import Accuracy
from swhen.jobs.dispatching import DispatchReview
from swhen.jobs.status import DaemonStatus, Problem
from swhen.jobs.users import user_name
from swhen.service.queue.cache import QueueCache, QueueUnavailableError

_log = logging.getLogger(__name__)


class StatusTracker:
    def __init__(self, queue: QueueCache) -> None:
        self.accuracy: Accuracy | None = None
        self.dispatch_review: DispatchReview | None = None
        self._queue = queue
        self._status = DaemonStatus(
            version=__version__, started=int(time.time()), user=user_name(os.geteuid())
        )
        self._problems: dict[str, str] = {}
        self._why_no_odds: str | None = None

    def update(self, **fields: Any) -> None:
        """Of `DaemonStatus`. For the main thread alone."""
        self._status = self._status._replace(**fields)

    def problem(self, part: str) -> str:
        """As it was last noted; empty if there is none."""
        return self._problems.get(part, "")

    def note(self, part: str, reason: str) -> None:
        """A problem is logged when it comes, and when an empty reason ends it, not between."""
        if reason == self.problem(part):
            return
        self._problems[part] = reason
        if reason:
            _log.warning("%s: %s", part, reason)
        else:
            _log.info("%s: well again", part)

    def note_odds(self, why_none: str) -> None:
        """Empty while there are odds. Only a change from one to the other is logged."""
        if self._why_no_odds is not None and bool(why_none) != bool(self._why_no_odds):
            level = logging.WARNING if why_none else logging.INFO
            _log.log(level, "%s", f"no odds: {why_none}" if why_none else "giving odds")
        self._why_no_odds = why_none

    def status(self) -> DaemonStatus:
        """The queue is looked at afresh, so that this is true even if the main loop is stuck."""
        why_no_odds = self._why_no_odds
        try:
            self._queue.snapshot()
        except QueueUnavailableError as error:
            why_no_odds = str(error)
        parts = self._problems | {"odds": why_no_odds or ""}
        return self._status._replace(
            problems=tuple(Problem(part, why) for part, why in parts.items() if why),
            gives_odds=not why_no_odds,
            snapshot_age=self._queue.age(),
        )
