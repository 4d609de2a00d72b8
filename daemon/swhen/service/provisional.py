"""Submissions that the plugin has told of, but that no poll has shown yet.

The plugin runs before Slurm accepts a job or gives it an id. So a submission counts as queued at
once, and gives way at the next poll either to the real job or, if Slurm refused it, to nothing.
"""

from dataclasses import dataclass

from swhen.cluster.state import QueueState
from swhen.jobs.job import Request

_MAX_KEPT = 50_000


@dataclass(eq=False, slots=True)
class _Notice:
    request: Request
    sent: float


class Provisional:
    def __init__(self) -> None:
        self._notices: list[_Notice] = []
        self._state: QueueState | None = None
        self._polled = 0

    def add(self, request: Request, sent: float) -> None:
        if sent >= self._polled and len(self._notices) < _MAX_KEPT:
            self._notices.append(_Notice(request, sent))
            self._enqueue(self._notices[-1])

    def leave(self) -> None:
        """Step out of the queue, so that it holds only what Slurm has confirmed."""
        if self._state:
            for notice in self._notices:
                self._state.withdraw(notice)
        self._state = None

    def settle(self, polled: int) -> None:
        """Drop those that a poll has decided."""
        self._polled = polled
        self._notices = [notice for notice in self._notices if notice.sent >= polled]

    def join(self, state: QueueState) -> None:
        self._state = state
        for notice in self._notices:
            self._enqueue(notice)

    def _enqueue(self, notice: _Notice) -> None:
        if self._state:
            self._state.enqueue(notice, notice.request, int(notice.sent), priority=None)
