"""What a policy is shown of the live cluster: the latest poll, and Slurm's count of idle nodes."""

import math
import threading
import time
from collections import Counter
from heapq import nsmallest

from swhen.jobs.demand import Layout
from swhen.jobs.forecast import RunTime, expected_run_time
from swhen.jobs.job import Job, JobKey, State
from swhen.jobs.reasons import is_waiting_its_turn
from swhen.jobs.resolve import resolve
from swhen.jobs.totals import least_submission
from swhen.resize.types import PartitionLoad, PendingJob, RunningJob
from swhen.sched.nodes import NodeTable, node_table
from swhen.service.config import SlurmConfig
from swhen.service.queue.cache import QueueSnapshot
from swhen.service.queue.polled import PolledQueue
from swhen.slurm.resizing import SlurmResizeConfig, count_idle_nodes, read_resize_config

_MAX_WAITING = 500
"""Slurm's own backfill looks no further down the queue, by default."""


class PartitionStateCache:
    """However many jobs ask, Slurm is asked once for each poll, and around each resize."""

    def __init__(self, config: SlurmConfig, queue: PolledQueue) -> None:
        self._config, self._queue = config, queue
        self._lock = threading.Lock()
        self._partitions: dict[str, PartitionLoad] = {}
        self._idle: Counter[str] = Counter()
        self._as_of = 0.0
        self._polled: int | None = None
        self._run_times: dict[JobKey, RunTime | None] = {}
        self._rules_due = -math.inf
        self.last_rules: SlurmResizeConfig | None = None
        """For those who may not call Slurm."""

    def rules(self) -> SlurmResizeConfig:
        if self.last_rules is None or time.monotonic() >= self._rules_due:
            self._rules_due = time.monotonic() + self._config.describe_seconds
            self.last_rules = read_resize_config(self._config.timeout_seconds)
        return self.last_rules

    def partition(self, name: str) -> PartitionLoad:
        """Raises BlindError or SlurmError."""
        with self._lock:
            polled, snapshot = self._queue.polled, self._queue.snapshot()
            if polled != self._polled:
                as_of, self._idle = time.time(), count_idle_nodes(self._config.timeout_seconds)
                self._as_of, self._polled, self._partitions = as_of, polled, {}
                known = self._run_times
                keys = (job.key for job in snapshot.job_index.jobs)
                self._run_times = {key: known[key] for key in keys if key in known}
            if name not in self._partitions:
                self._partitions[name] = self._describe(name, snapshot)
            return self._partitions[name]

    def outdate(self) -> None:
        with self._lock:
            self._polled = None

    def _describe(self, name: str, snapshot: QueueSnapshot) -> PartitionLoad:
        """Which nodes a job has or wants is not known. So a waiting job counts if any node of ours
        would serve it, and a running one if all of its nodes must be ours."""
        site, jobs = snapshot.site, snapshot.job_index.jobs
        groups = site.nodes_of(name)
        names = {each for group in groups for each in group.partitions}
        wider = {each for each in names if all(each in group.partitions for group in groups)}
        within = {each for each in names if all(group in groups for group in site.nodes_of(each))}
        table = node_table(site)
        in_service = table.masks(Layout(name))

        def layout_here(job: Job) -> Layout:
            asked = job.submission or least_submission(job.request)
            return resolve(asked, name, site, snapshot.limits).layout

        waiting = (
            job
            for job in jobs
            if _lacks_only_nodes(job) and not wider.isdisjoint(job.request.partitions)
            if table.masks(layout_here(job)) == in_service
        )
        first = nsmallest(_MAX_WAITING, waiting, key=_rank)
        return PartitionLoad(
            self._as_of,
            self._idle[name],
            [self._waiting(job, _nodes_needed(layout_here(job), table)) for job in first],
            [
                self._running(job, snapshot.now - job.start)
                for job in jobs
                if job.start and not job.state.is_over and job.request.partition in within
            ],
        )

    def _waiting(self, job: Job, nodes: int) -> PendingJob:
        request, guess = job.request, self._run_time(job)
        limit = request.time_limit or math.inf
        run_time = min(limit, guess.median if guess else limit)
        return PendingJob(job.job_id, nodes, limit, run_time)

    def _running(self, job: Job, elapsed: int) -> RunningJob:
        limit = job.request.time_limit or math.inf
        end = expected_run_time(self._run_time(job) or (), elapsed, limit)
        nodes = job.allocation.nodes or 1
        return RunningJob(job.job_id, nodes, max(0, limit - elapsed), end - elapsed)

    def _run_time(self, job: Job) -> RunTime | None:
        if job.key not in self._run_times:
            snapshot = self._queue.snapshot()
            self._run_times[job.key] = snapshot.forecaster.run_time(job.request, snapshot.now)
        return self._run_times[job.key]


def _lacks_only_nodes(job: Job) -> bool:
    if job.state is not State.PENDING or not job.queued_at or not is_waiting_its_turn(job):
        return False
    return not (job.waiting.reservation or job.waiting.is_heterogeneous)


def _nodes_needed(layout: Layout, table: NodeTable) -> int:
    """For a job that is too large for the partition, more than it has."""
    fit = table.fit(layout)
    return len(fit.parts) if fit else len(table.nodes_of(layout.partition)) + 1


def _rank(job: Job) -> tuple[bool, int, int, JobKey]:
    """Polls do not follow priorities as they drift, but Slurm's reason tells which job is first."""
    return job.waiting.reason != "Resources", -(job.priority or 0), job.queued_at or 0, job.key
