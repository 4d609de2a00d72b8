"""Which jobs wait and which run. Training, backtests and the daemon all advance this one class."""

from collections.abc import Hashable, Sequence

from swhen.cluster.gauge import Entry, Gauge
from swhen.jobs.events import Change, Event
from swhen.jobs.job import Request, State
from swhen.jobs.site import Site


class QueueState:
    def __init__(self, site: Site, gauges: Sequence[type[Gauge]]) -> None:
        self.site = site
        self.names = tuple(name for gauge in gauges for name in gauge.names)
        self.pending: dict[Hashable, Entry] = {}
        self.running: dict[Hashable, Entry] = {}
        self._gauges = [gauge(site) for gauge in gauges]

    def describe(self, site: Site) -> None:
        """Take note of a change in the cluster's nodes, partitions or reservations."""
        self.site = site
        for gauge in self._gauges:
            gauge.described(site)

    def features(self, request: Request, now: int) -> list[float]:
        """One value for each of `names`, for a request that would join the queue at `now`."""
        return self.features_of(Entry(request, now), now)

    def features_of(self, entry: Entry, now: int) -> list[float]:
        """Likewise for one of `pending`, with its place in the queue and the time it has waited."""
        values: list[float] = []
        for gauge in self._gauges:
            values += gauge.read(entry, now)
        return values

    def apply(self, event: Event) -> None:
        """Advance by one event. A repeated QUEUED or STARTED stands for an edit of the job."""
        job, key = event.job, event.job.key
        waited = self.withdraw(key)
        if ran := self.running.pop(key, None):
            outcome = job.state if event.change is Change.ENDED else State.RUNNING
            for gauge in self._gauges:
                gauge.ended(ran, event.time, outcome)
        if event.change is Change.QUEUED:
            self.enqueue(key, job.request, event.time, job.priority)
        elif event.change is Change.STARTED:
            queued = waited.queued if waited else None
            entry = Entry(job.request, queued, job.priority, event.time, job.allocation)
            self.running[key] = entry
            for gauge in self._gauges:
                gauge.started(entry)

    def enqueue(self, key: Hashable, request: Request, now: int, priority: int | None) -> None:
        self.withdraw(key)
        entry = self.pending[key] = Entry(request, now, priority)
        for gauge in self._gauges:
            gauge.queued(entry)

    def withdraw(self, key: Hashable) -> Entry | None:
        """Take a job out of the queue, if it is there."""
        if entry := self.pending.pop(key, None):
            for gauge in self._gauges:
                gauge.dequeued(entry)
        return entry
