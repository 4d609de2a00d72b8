"""What a policy is shown of the live cluster: the scheduler model, and the nodes that are idle."""

import math
import threading
import time
from collections.abc import Iterator, Set
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from swhen.jobs.demand import Layout
from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import COMPANION_SPARE_SECONDS
from swhen.projection.projection import Projection
from swhen.projection.queue_model import QueueModel
from swhen.projection.running import Holding
from swhen.resize.outlook import QueueOutlook
from swhen.resize.types import PartitionLoad, PendingJob
from swhen.sched.problem import CPU
from swhen.service.config import SlurmConfig
from swhen.service.queue.polled import PolledQueue
from swhen.service.resizing.jobs import MalleableJob
from swhen.slurm.resizing import SlurmResizeConfig, read_idle_nodes, read_resize_config

_MAX_WAITING = 500
"""Slurm's own backfill looks no further down the queue, by default."""
_MAX_JOBS_ROLLED_OUT = 1000
"""With more, a check reads one of the poll's roll-outs and runs none of its own."""


class NotPolledError(SwhenError):
    """The model does not have the job on the nodes that it holds now."""


class JobView(NamedTuple):
    """The cluster as it bears on one malleable job."""

    model: QueueModel
    load: PartitionLoad


class PartitionStateCache:
    """However many jobs ask, Slurm is asked once for each poll, and around each resize."""

    def __init__(self, config: SlurmConfig, queue: PolledQueue) -> None:
        self._config, self._queue = config, queue
        self._lock = threading.Lock()
        self._idle: Set[str] = frozenset()
        self._as_of = 0.0
        self._polled: int | None = None
        self._rules_due = -math.inf
        self.last_rules: SlurmResizeConfig | None = None
        """For those who may not call Slurm."""

    def rules(self) -> SlurmResizeConfig:
        if self.last_rules is None or time.monotonic() >= self._rules_due:
            self._rules_due = time.monotonic() + self._config.describe_seconds
            self.last_rules = read_resize_config(self._config.timeout_seconds)
        return self.last_rules

    def idle(self) -> tuple[float, Set[str]]:
        """When Slurm was asked, and the nodes. Raises SlurmError."""
        with self._lock:
            if (polled := self._queue.polled) != self._polled:
                as_of, self._idle = time.time(), read_idle_nodes(self._config.timeout_seconds)
                self._as_of, self._polled = as_of, polled
            return self._as_of, self._idle

    def view(self, malleable: MalleableJob) -> JobView:
        """Raises QueueUnavailableError, NotPolledError or SlurmError."""
        if (projection := self._queue.snapshot().projection) is None:
            raise NotPolledError("swhend knows none of the cluster's nodes")
        return JobView(projection.model, load_on(malleable, projection, *self.idle()))

    def outdate(self) -> None:
        with self._lock:
            self._polled = None


def load_on(
    malleable: MalleableJob, projection: Projection, as_of: float, idle: Set[str]
) -> PartitionLoad:
    model, job_id, held = projection.model, malleable.job.job_id, malleable.hosts
    ids = {job_id, *malleable.companion_ids}
    own = [row for row, each in enumerate(model.holdings) if each.job.job_id in ids]
    main = next((each for each in model.holdings if each.job.job_id == job_id), None)
    modelled = {part.node for row in own for part in model.holdings[row].parts}
    if not (main and main.parts) or modelled != set(model.table.indexes(held)):
        raise NotPolledError("swhend has not polled the queue since the job took its size")
    usable = _usable(model, main, idle, malleable.job.limit_left(as_of))
    waiting = list(islice(_waiting(model, main, {*modelled, *usable}), _MAX_WAITING))
    outlook = _outlook(projection, own) if model.places else None
    return PartitionLoad(as_of, [model.table.nodes[n].name for n in usable], waiting, held, outlook)


def _usable(model: QueueModel, main: Holding, idle: Set[str], limit_left: float) -> list[int]:
    """The idle nodes that could give the job what its own do, in the order that Slurm takes them.

    One that has come free since the poll is left out: the model does not know who wants it.
    """
    table, layout = model.table, main.demand.layout._replace(nodelist="", chooses_from="")
    shape = table.shape(layout)
    needs = np.min([part.amounts for part in main.parts], axis=0).tolist()
    if shape.takes_whole_nodes or shape.takes_all_memory:
        needs[CPU + 1 :] = shape.per_node[CPU + 1 :]
    masks = table.masks(layout)
    mask = next((each for each in masks if each[main.parts[0].node]), masks[0] if masks else b"")
    closed = {part.node for each in model.holdings for part in each.parts}
    for closure in model.closures:
        if closure.begins <= limit_left + COMPANION_SPARE_SECONDS:
            closed.update(closure.nodes)
    able = (
        node
        for node in (table.indexes(idle) if mask else ())
        if mask[node] and node not in closed
        if all(need <= has for need, has in zip(needs, table.rows[node].capacity, strict=True))
    )
    return sorted(able, key=lambda node: table.rows[node].weight)


def _waiting(model: QueueModel, main: Holding, nodes: Set[int]) -> Iterator[PendingJob]:
    """The jobs that lack nothing but nodes and could use some of these, in Slurm's order."""
    table, seen = model.table, set[int]()
    ours = np.frombuffer(table.masks(Layout(main.demand.layout.partition))[0], np.uint8) > 0

    @cache
    def terms(mask: bytes) -> tuple[bool, float, bool]:
        """Whether it could use any, how many nodes it has to choose from if all of the job's are
        among those, and whether it is barred from some of the partition."""
        allowed = np.frombuffer(mask, np.uint8) > 0
        is_barred, shared = bool((ours & ~allowed).any()), allowed[list(nodes)]
        return bool(shared.any()), int(allowed.sum()) if shared.all() else math.inf, is_barred

    for place in model.competing():
        job, layout = model.groups[place.group][0], place.resolved.demand.layout
        is_rival, choice, is_barred = terms(place.mask)
        is_plain = not (layout.reservation or job.waiting.is_heterogeneous or job.companion_of)
        if is_rival and is_plain and place.group not in seen and (fit := table.fit(layout)):
            seen.add(place.group)
            waited, needed = max(0, model.moment - (job.queued_at or model.moment)), len(fit.parts)
            yield PendingJob(job.job_id, needed, waited, choice - needed, is_barred)


def _outlook(projection: Projection, own: list[int]) -> QueueOutlook:
    model, futures = projection.model, projection.futures
    job_ids = np.array([group[0].job_id for group in model.groups], np.int64)
    known = futures.timelines[0] if len(job_ids) > _MAX_JOBS_ROLLED_OUT else None
    tables, run_times = futures.tables, futures.median_run_times
    return QueueOutlook(tables, run_times, job_ids, model.table.index, own, known)
