"""The 44 attributes of Jancauskas et al.: 8 of the job, and 12 each of system, partition and user.

They bear those authors' names, in which a partition is a class and a CPU is a task. What a job does
not state counts as zero, as does a job without a time limit in the sums of requested time.
"""

from collections import defaultdict
from dataclasses import dataclass

from swhen.features.extractor import FeatureExtractor, QueuedJob, code_of
from swhen.jobs.job import Request, State
from swhen.jobs.site import Site

NOMINAL = ("site", "username", "class")
"""These are codes for names: only their equality means anything."""

_OF_THE_JOB = (
    *NOMINAL,
    *("when_submitted", "time_requested", "cpu_time_requested"),
    *("tasks_requested", "nodes_requested"),
)
_OF_A_LOAD = (
    *("jobs_running", "jobs_queued", "tasks_running", "tasks_queued"),
    *("nodes_running", "nodes_queued", "time_running", "time_used", "time_queued"),
    *("cpu_time_running", "cpu_time_used", "cpu_time_queued"),
)


@dataclass(slots=True)
class _Totals:
    """Sums over a set of jobs. They are whole numbers, so a job leaves exactly as it came."""

    jobs: int = 0
    cpus: int = 0
    nodes: int = 0
    time: int = 0
    cpu_time: int = 0
    starts: int = 0
    cpu_starts: int = 0

    def add(self, entry: QueuedJob, sign: int) -> None:
        cpus, limit = sign * entry.cpus, entry.request.time_limit or 0
        self.jobs += sign
        self.cpus += cpus
        self.nodes += sign * entry.nodes
        self.time += sign * limit
        self.cpu_time += cpus * limit
        self.starts += sign * entry.start
        self.cpu_starts += cpus * entry.start


class _Load:
    def __init__(self) -> None:
        self.running = _Totals()
        self.queued = _Totals()

    def read(self, now: int) -> tuple[int, ...]:
        running, queued = self.running, self.queued
        return (
            *(running.jobs, queued.jobs, running.cpus, queued.cpus, running.nodes, queued.nodes),
            *(running.time, running.jobs * now - running.starts, queued.time),
            *(running.cpu_time, running.cpus * now - running.cpu_starts, queued.cpu_time),
        )


_IDLE = _Load()


class LoadFeatures(FeatureExtractor):
    """A job that waits in several partitions counts in each, and is read against the first."""

    names = (
        *_OF_THE_JOB,
        *(f"{scope}_{name}" for scope in ("sys", "class", "user") for name in _OF_A_LOAD),
    )

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._system = _Load()
        self._partitions: defaultdict[str, _Load] = defaultdict(_Load)
        self._users: defaultdict[str, _Load] = defaultdict(_Load)

    def queued(self, entry: QueuedJob) -> None:
        for load in self._loads(entry.request):
            load.queued.add(entry, +1)

    def dequeued(self, entry: QueuedJob) -> None:
        for load in self._loads(entry.request):
            load.queued.add(entry, -1)

    def started(self, entry: QueuedJob) -> None:
        for load in self._loads(entry.request):
            load.running.add(entry, +1)

    def ended(self, entry: QueuedJob, now: int, state: State) -> None:
        for load in self._loads(entry.request):
            load.running.add(entry, -1)

    def read(self, entry: QueuedJob, now: int) -> tuple[int, ...]:
        request = entry.request
        partition = request.partitions[0]
        limit, cpus = request.time_limit or 0, request.cpus or 0
        return (
            *(code_of(self.site.name), code_of(request.user), code_of(partition)),
            *(now, limit, limit * cpus, cpus, request.nodes or 0),
            *self._system.read(now),
            *self._partitions.get(partition, _IDLE).read(now),
            *self._users.get(request.user, _IDLE).read(now),
        )

    def _loads(self, request: Request) -> list[_Load]:
        partitions = [self._partitions[name] for name in request.partitions]
        return [self._system, self._users[request.user], *partitions]
