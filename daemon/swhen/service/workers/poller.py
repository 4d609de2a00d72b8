"""The worker that reads the cluster, at a bounded rate, and reports only what has changed."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.forecast import Status
from swhen.jobs.job import Job, JobKey, State
from swhen.jobs.priority import Priority
from swhen.jobs.queue_details import QueueDetails
from swhen.jobs.site import Site
from swhen.service.config import Config, SlurmConfig
from swhen.service.workers.process import Report
from swhen.slurm.command import SlurmError
from swhen.slurm.command_reader import CommandReader
from swhen.slurm.limits import read_limits
from swhen.slurm.priorities import read_priorities
from swhen.slurm.pyslurm_reader import PyslurmReader
from swhen.slurm.reader import ClusterReader
from swhen.slurm.scontrol import why_view_is_partial
from swhen.slurm.site_description import SiteReader

_PERIOD_PER_SECOND_OF_WORK = 5
_CLOCK_SLACK = 30
"""Seconds by which clocks may differ or be corrected. More is a jump."""
_T = TypeVar("_T")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Poll:
    """The cluster as it stood just before a whole second, so that no second is seen in halves."""

    moment: int
    changed: list[Job]
    gone: list[JobKey]
    site: Site
    is_first: bool = False
    """If so, `changed` is the whole queue, and nothing is known of what went before."""
    source: str = ""
    details: QueueDetails = field(default_factory=QueueDetails)
    limits: AccountingLimits | None = None
    """None if they have not changed, or were not read."""
    described: int = 0
    """Every change to a partition before this second is in `site`."""
    fell_back: bool = False
    """Whether pyslurm failed, and squeue stood in."""


@dataclass(frozen=True)
class PollFailure:
    status: Status
    reason: str


class Poller:
    def __init__(self, config: SlurmConfig) -> None:
        self._config = config
        self._source: ClusterReader | None = None
        self._cluster = SiteReader(config.timeout_seconds)
        self._limits: AccountingLimits | None = None
        self._sent_limits: AccountingLimits | None = None
        self._failures: dict[str, str] = {}
        self.described = -math.inf
        """When the settings and limits, which have a period of their own, were last read."""
        self._described_from = 0
        self._hidden = ""
        self._known: dict[JobKey, Job] | None = None
        self._boot = time.time() - time.monotonic()

    def poll(self) -> Poll | PollFailure:
        try:
            source = self._source = self._source or open_source(self._config)
            if time.monotonic() - self.described >= self._config.describe_seconds:
                self._describe()
            if self._hidden:
                self._known = None
                return PollFailure(Status.PARTIAL_VIEW, self._hidden)
            moment, jobs = int(time.time()), source.jobs(self._cluster.site)
            self._cluster.read_nodes()
        except SlurmError as error:
            self.described = -math.inf  # slurmctld may come back configured otherwise.
            return PollFailure(Status.STALE, str(error))
        if self._clock_has_jumped():
            self._known, moment = None, int(time.time())
        future = time.time() + _CLOCK_SLACK
        seen = [_as_of(job, moment, future) for job in jobs if not moment <= job.submit < future]
        priorities = self._try("priorities", read_priorities) or {}
        details = _details(seen, priorities, self._cluster.cpus_in_use)
        poll = replace(
            self._compare(moment, seen, source.name),
            details=details,
            described=self._described_from,
            fell_back=source.fell_back,
        )
        if poll.is_first or self._limits != self._sent_limits:
            poll = replace(poll, limits=self._limits)
        self._sent_limits = self._limits
        return poll

    def _describe(self) -> None:
        self._hidden = why_view_is_partial(self._config.timeout_seconds)
        if not self._hidden:
            began = int(time.time())
            self._cluster.describe()
            self._described_from = began
            self._limits = self._try("limits", read_limits) or self._limits
        self.described = time.monotonic()

    def _try(self, what: str, read: Callable[[float], _T]) -> _T | None:
        """None if it fails, which is logged once: the queue is worth having without it."""
        try:
            result = read(self._config.timeout_seconds)
        except (SlurmError, ValueError, KeyError) as error:
            if self._failures.get(what) != str(error):
                _log.warning("the %s cannot be read: %s", what, error)
            self._failures[what] = str(error)
            return None
        self._failures.pop(what, None)
        return result

    def _clock_has_jumped(self) -> bool:
        before, self._boot = self._boot, time.time() - time.monotonic()
        if has_jumped := abs(jump := self._boot - before) > _CLOCK_SLACK:
            _log.warning("the clock has jumped by %+.0f s, so the queue is read afresh", jump)
        return has_jumped

    def _compare(self, moment: int, jobs: list[Job], source: str) -> Poll:
        is_first, before = self._known is None, self._known or {}
        known = self._known = {job.key: _without_drift(job) for job in jobs}
        changed = [job for job in jobs if before.get(key := job.key) != known[key]]
        gone = list(before.keys() - known.keys())
        return Poll(moment, changed, gone, self._cluster.site, is_first, source)


def _details(
    jobs: list[Job], factors: Mapping[tuple[int, str], Priority], cpus_in_use: Mapping[str, int]
) -> QueueDetails:
    """sprio leaves out jobs that are not yet eligible, and those whose priority was set by hand."""
    pending = {job.job_id: job for job in jobs if job.state is State.PENDING}.values()
    priorities = {
        (job.job_id, partition): factors.get((job.job_id, partition)) or Priority(job.priority)
        for job in pending
        if job.priority
        for partition in job.request.partitions
    }
    estimates = {job.job_id: job.waiting.estimate for job in pending if job.waiting.estimate}
    return QueueDetails(priorities, estimates, cpus_in_use)


def _as_of(job: Job, moment: int, future: float) -> Job:
    """What happened during the poll is held back, but not what a clock that ran ahead has dated."""
    is_ahead = max(job.submit, job.start or 0, job.end or 0) >= future
    return job if is_ahead else job.before(moment)


def _without_drift(job: Job) -> Job:
    """Priorities and estimates change all the time, which is no news. A first estimate is."""
    waiting = job.waiting._replace(estimate=job.waiting.estimate and 1)
    return job._replace(priority=None, waiting=waiting)


def open_source(config: SlurmConfig) -> ClusterReader:
    if config.source != "commands":
        try:
            source = PyslurmReader(config.timeout_seconds, falls_back=config.source == "auto")
        except SlurmError as error:
            if config.source == "pyslurm":
                raise
            _log.info("reading the cluster through Slurm's commands, since %s", error)
        else:
            _log.info("reading the cluster through pyslurm")
            return source
    return CommandReader(config.timeout_seconds)


def poll_loop(config: Config, report: Report) -> None:
    poller = Poller(config.slurm)
    while True:
        began = time.monotonic()
        report(poller.poll())
        work = time.monotonic() - max(began, poller.described)
        period = min(work * _PERIOD_PER_SECOND_OF_WORK, config.slurm.stale_seconds / 2)
        time.sleep(max(0.0, max(config.slurm.poll_seconds, period) - work - 0.5))
        time.sleep(-time.time() % 1)  # On the second, a poll has nothing to hold back.
