"""Submissions that the plugin has told of, but that no poll has shown yet.

The plugin runs before Slurm accepts a job or gives it an id. So a submission counts as queued at
once, and gives way at the next poll either to the real job or, if Slurm refused it, to nothing.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Generic, TypeVar

from swhen.features.state import QueueState
from swhen.jobs.job import Job, Request

_MAX_KEPT = 50_000
_AMOUNTS = ("cpus", "nodes", "gpus", "memory_mb")


@dataclass(eq=False, slots=True)
class Notice:
    """A submission that the plugin told of, and when."""

    request: Request
    sent: float

    def could_be(self, job: Job) -> bool:
        noted, seen = self.request, job.request
        return (
            self.sent >= job.submit - 1
            and noted.time_limit == seen.time_limit
            and seen.gpu_type in ("", noted.gpu_type)
            and set(seen.partitions) <= set(noted.partitions)
            and (noted.cpus or 0) <= (seen.cpus or 0)
            and (noted.nodes or 0) <= (seen.nodes or 0)
        )


_Notice = TypeVar("_Notice", bound=Notice)


class NoticeMatcher(Generic[_Notice]):
    """Pairs notices, which have no job ids, with jobs: by user and name, in order of arrival."""

    def __init__(self, notices: Iterable[_Notice]) -> None:
        self.unpaired: defaultdict[tuple[str, str], deque[_Notice]] = defaultdict(deque)
        for notice in notices:
            self.unpaired[notice.request.user, notice.request.name].append(notice)

    def take(self, job: Job) -> _Notice | None:
        notices = self.unpaired[job.request.user, job.request.name]
        due = takewhile(lambda notice: notice.sent < job.submit + 1, notices)
        if found := next((notice for notice in due if notice.could_be(job)), None):
            notices.remove(found)
        return found


class UnconfirmedSubmissions:
    def __init__(self) -> None:
        self._notices: list[Notice] = []
        self._state: QueueState | None = None
        self._polled = 0

    def add(self, request: Request, sent: float) -> None:
        if sent >= self._polled and len(self._notices) < _MAX_KEPT:
            self._notices.append(Notice(request, sent))
            self._enqueue(self._notices[-1])

    def requests(self) -> list[Request]:
        return [notice.request for notice in self._notices]

    def leave(self) -> None:
        """Step out of the queue, so that it holds only what Slurm has confirmed."""
        if self._state:
            for notice in self._notices:
                self._state.withdraw(notice)
        self._state = None

    def confirm(self, new_jobs: Iterable[Job]) -> Iterator[Job]:
        """Newly seen jobs, with the amounts that they asked for if a notice has them.

        Of a job that started before any poll saw it, squeue shows only what it was given.
        """
        matcher = NoticeMatcher(list(self._notices))
        for job in sorted(new_jobs, key=lambda job: job.key):
            if (notice := matcher.take(job)) and job.start:
                amounts = {name: getattr(notice.request, name) for name in _AMOUNTS}
                job = job._replace(request=job.request._replace(**amounts))
            yield job

    def settle(self, polled: int) -> None:
        """Drop those that a poll has decided."""
        self._polled = polled
        self._notices = [notice for notice in self._notices if notice.sent >= polled]

    def join(self, state: QueueState) -> None:
        self._state = state
        for notice in self._notices:
            self._enqueue(notice)

    def _enqueue(self, notice: Notice) -> None:
        if self._state:
            self._state.enqueue(notice, notice.request, int(notice.sent), priority=None)
