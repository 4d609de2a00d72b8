"""Submissions that the plugin has told of, but that no poll has shown yet.

The plugin runs before Slurm accepts a job or gives it an id. So a submission counts as queued at
once, and gives way at the next poll either to the real job or, if Slurm refused it, to nothing.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from swhen.features.state import QueueState
from swhen.jobs.job import Job, Request

_MAX_KEPT = 50_000
_AMOUNTS = ("cpus", "nodes", "gpus", "memory_mb")


@dataclass(eq=False, slots=True)
class _Notice:
    request: Request
    sent: float

    def could_be(self, job: Job) -> bool:
        noted, seen = self.request, job.request
        return (
            self.sent >= job.submit - 1
            and (noted.time_limit, noted.gpu_type) == (seen.time_limit, seen.gpu_type)
            and (noted.cpus or 0) <= (seen.cpus or 0)
            and (noted.nodes or 0) <= (seen.nodes or 0)
        )

    def restore(self, job: Job) -> Job:
        amounts = {name: getattr(self.request, name) for name in _AMOUNTS}
        return job._replace(request=job.request._replace(**amounts))


class UnconfirmedSubmissions:
    def __init__(self) -> None:
        self._notices: list[_Notice] = []
        self._state: QueueState | None = None
        self._polled = 0

    def add(self, request: Request, sent: float) -> None:
        if sent >= self._polled and len(self._notices) < _MAX_KEPT:
            self._notices.append(_Notice(request, sent))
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

        Of a job that started before any poll saw it, squeue shows only what it was given. Notices
        have no ids, so they are paired with jobs by user and name, in order of arrival.
        """
        candidates: defaultdict[tuple[str, str], deque[_Notice]] = defaultdict(deque)
        for notice in list(self._notices):
            candidates[notice.request.user, notice.request.name].append(notice)
        for job in sorted(new_jobs, key=lambda job: job.key):
            notices = candidates[job.request.user, job.request.name]
            while notices and notices[0].sent < job.submit + 1:
                if (notice := notices.popleft()).could_be(job):
                    job = notice.restore(job) if job.start else job
                    break
            yield job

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
