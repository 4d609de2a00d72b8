"""Which jobs wait and which run. Training, backtests and the daemon all advance this one class."""

from collections.abc import Hashable, Sequence

from swhen.features.extractor import FeatureExtractor, QueuedJob
from swhen.jobs.events import Change, Event
from swhen.jobs.job import Request, State
from swhen.jobs.site import Site


class QueueState:
    def __init__(self, site: Site, extractors: Sequence[type[FeatureExtractor]]) -> None:
        self.site = site
        self.names = tuple(name for extractor in extractors for name in extractor.names)
        self.pending: dict[Hashable, QueuedJob] = {}
        self.running: dict[Hashable, QueuedJob] = {}
        self._extractors = [extractor(site) for extractor in extractors]

    def describe(self, site: Site) -> None:
        """Take note of a change in the cluster's nodes, partitions or reservations."""
        self.site = site
        for extractor in self._extractors:
            extractor.described(site)

    def features(self, request: Request, now: int) -> list[float]:
        """One value for each of `names`, for a request that would join the queue at `now`."""
        return self.features_of(QueuedJob(request, now), now)

    def features_of(self, entry: QueuedJob, now: int) -> list[float]:
        """The features of one of `pending`, with its place in the queue and its wait so far."""
        values: list[float] = []
        for extractor in self._extractors:
            values += extractor.read(entry, now)
        return values

    def apply(self, event: Event) -> None:
        """Advance by one event. A repeated QUEUED or STARTED stands for an edit of the job."""
        job, key = event.job, event.job.key
        waited = self.withdraw(key)
        if ran := self.running.pop(key, None):
            outcome = job.state if event.change is Change.ENDED else State.RUNNING
            for extractor in self._extractors:
                extractor.ended(ran, event.time, outcome)
        if event.change is Change.QUEUED:
            self.enqueue(key, job.request, event.time, job.priority)
        elif event.change is Change.STARTED:
            queued = waited.queued if waited else None
            entry = QueuedJob(job.request, queued, job.priority, event.time, job.allocation)
            self.running[key], entry.is_companion = entry, job.companion_of is not None
            for extractor in self._extractors:
                extractor.started(entry)

    def enqueue(self, key: Hashable, request: Request, now: int, priority: int | None) -> None:
        self.withdraw(key)
        entry = self.pending[key] = QueuedJob(request, now, priority)
        for extractor in self._extractors:
            extractor.queued(entry)

    def withdraw(self, key: Hashable) -> QueuedJob | None:
        """Take a job out of the queue, if it is there."""
        if entry := self.pending.pop(key, None):
            for extractor in self._extractors:
                extractor.dequeued(entry)
        return entry
