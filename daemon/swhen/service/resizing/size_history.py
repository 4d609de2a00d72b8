"""Running jobs' sizes over time, with their companions, as Slurm showed them. What a job says only
annotates them."""

import threading
import time
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from swhen.history.size_table import SizeHistory
from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job, State
from swhen.jobs.resizing import Size, registered_range
from swhen.slurm.resizing import JobAllocation


class SizeRecorder:
    """A malleable job is stored from the first, so that a resize is noticed even if it happens
    while the daemon is down. Any other job is stored once it has been resized."""

    def __init__(self, db: Path) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._running: dict[int, SizeHistory] = {}
        self._unsaved: dict[tuple[int, int], SizeHistory] = {}

    def follow(self, jobs: Iterable[Job], also: Container[int]) -> list[int]:
        """Take in a poll. Returns the jobs that it shows at a size other than the last one known.

        A poll may be older than that size, so it is only a reason to look at them. For the same
        cause the jobs in `also` are kept, though it does not show them running.
        """
        sizes, ends = dict[int, Job](), dict[int, int | None]()
        borrowed = Counter[int]()
        for job in jobs:
            if job.state.is_over:
                ends[job.job_id] = job.end
            elif job.start and job.companion_of:
                borrowed[job.companion_of] += job.allocation.nodes or 0
            elif job.start:
                sizes[job.job_id] = job
        self._begin(
            SizeHistory(job.job_id, job.submit, job.request.user, (Size(job.start, nodes),))
            for job in sizes.values()
            if job.start and (nodes := job.allocation.nodes)
        )
        with self._lock:
            for job_id in self._running.keys() - sizes.keys():
                if job_id not in also:
                    self._end(job_id, ends.get(job_id) or int(time.time()))
            return [
                job_id
                for job_id, history in self._running.items()
                if job_id in sizes
                and sizes[job_id].state is State.RUNNING
                and (sizes[job_id].allocation.nodes or 0) + borrowed[job_id]
                != history.sizes[-1].nodes
            ]

    def observe(self, job: JobAllocation, companions: Sequence[JobAllocation]) -> None:
        """Call it in the order in which Slurm was asked."""
        now, nodes = int(time.time()), job.nodes + sum(each.nodes for each in companions)
        first = SizeHistory(
            job.job_id, job.submit, job.request.user, (Size(job.start or now, job.nodes),)
        )
        try:
            self._begin([first])
        except SwhenError:
            return  # A store that cannot be read must not stop a resize. A later poll catches up.
        with self._lock:
            history = self._running.get(job.job_id, first)
            if (last := history.sizes[-1]).nodes != nodes:
                started = companions[-1].start if companions and nodes > last.nodes else None
                since = started if started and started >= last.since else now
                self._keep(history._replace(sizes=(*history.sizes, Size(since, nodes))))
            elif len(history.sizes) == 1 and registered_range(job.admin_comment):
                self._keep(history)

    def annotate(
        self, job_id: int, since: float, efficiency: float, seconds: float, reason: str
    ) -> None:
        """Explain the job's present size, if it has taken that since the time given."""
        with self._lock:
            if (history := self._running.get(job_id)) and len(history.sizes) > 1:
                *earlier, last = history.sizes
                if last.since >= int(since) and not last.reason:
                    last = last._replace(efficiency=efficiency, seconds=seconds, reason=reason)
                    self._keep(history._replace(sizes=(*earlier, last)))

    def of(self, job_id: int) -> SizeHistory | None:
        with self._lock:
            unsaved = (each for each in self._unsaved.values() if each.job_id == job_id)
            if history := self._running.get(job_id) or max(unsaved, default=None):
                return history
        with open_store(self._db) as store:
            return store.sizes.latest(job_id)

    def is_running(self, job_id: int) -> bool:
        """Takes no lock, so the plugin's thread may ask."""
        return job_id in self._running

    def save(self) -> None:
        with self._lock:
            unsaved = list(self._unsaved.items())
        if not unsaved:
            return
        with open_store(self._db) as store, store.writing():
            for _, history in unsaved:
                store.sizes.put(history)
        with self._lock:
            for key, history in unsaved:
                if self._unsaved[key] is history:
                    del self._unsaved[key]

    def _begin(self, histories: Iterable[SizeHistory]) -> None:
        """Start following those that are new, from where the store left off if it knows them."""
        if not (new := [each for each in histories if not self._is_followed(each)]):
            return
        with open_store(self._db) as store:
            stored = [store.sizes.latest(each.job_id) for each in new]
        with self._lock:
            for fresh, old in zip(new, stored, strict=True):
                if not self._is_followed(fresh):
                    old = self._unsaved.get(fresh[:2], old)
                    self._running[fresh.job_id] = old if old and old[:2] == fresh[:2] else fresh

    def _end(self, job_id: int, end: int) -> None:
        *earlier, last = (history := self._running.pop(job_id)).sizes
        if earlier:
            last = last._replace(until=max(last.since, end))
            self._unsaved[history[:2]] = history._replace(sizes=(*earlier, last))

    def _is_followed(self, history: SizeHistory) -> bool:
        known = self._running.get(history.job_id)
        return known is not None and known.submit >= history.submit

    def _keep(self, history: SizeHistory) -> None:
        self._running[history.job_id] = self._unsaved[history[:2]] = history
