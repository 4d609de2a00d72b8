"""How long the latest jobs to start had waited, and how fast they started, in groups like a job."""

import math
from collections.abc import Hashable

from swhen.features.extractor import UNKNOWN, FeatureExtractor, QueuedJob
from swhen.features.recent_values import RecentValues
from swhen.jobs.site import Site

_GROUPS = ("all", "class", "size", "length", "shape", "user", "twin")
_FEW, _MANY = 5, 30
_STEPS = 1024
"""Waits are kept as logarithms, in this many steps to each doubling."""

_NO_STARTS = (UNKNOWN,) * 5


class RecentWaits(FeatureExtractor):
    """For each group: the last wait, the geometric means of the last 5 and 30, the time since the
    last start, and the time for each start since the earliest of the 30."""

    names = tuple(
        f"{group}_{name}"
        for group in _GROUPS
        for name in ("last_wait", "few_waits", "many_waits", "since_start", "start_gap")
    )

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._starts = RecentValues(_MANY)

    def started(self, entry: QueuedJob) -> None:
        if entry.queued is not None:
            steps = round(_STEPS * math.log2(1 + entry.waited(entry.start)))
            for group in _groups(entry):
                self._starts.note(group, entry.start, steps)

    def read(self, entry: QueuedJob, now: int) -> list[float]:
        values: list[float] = []
        for group in _groups(entry):
            times, waits = self._starts.recall(group, now)
            if not times:
                values += _NO_STARTS
                continue
            values += _mean(waits[-1:]), _mean(waits[-_FEW:]), _mean(waits)
            values += max(0, now - times[-1]), max(0, now - times[0]) / len(times)
        return values


def _groups(entry: QueuedJob) -> tuple[Hashable, ...]:
    request = entry.request
    queue = request.partition, request.qos, bool(request.gpus), request.gpu_type
    size = (request.gpus or request.cpus or 0).bit_length()
    length = entry.limit.bit_length()
    return (
        "all",
        ("class", queue),
        ("size", queue, size),
        ("length", queue, length),
        ("shape", queue, size, length // 2),
        ("user", request.user),
        ("twin", queue, request.user, request.cpus, request.gpus, request.time_limit),
    )


def _mean(steps: list[int]) -> float:
    return math.exp2(sum(steps) / (_STEPS * len(steps))) - 1
