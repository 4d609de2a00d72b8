"""Fitting a job that was not in the roll-outs into them, behind the jobs of higher priority."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from swhen.jobs.demand import Layout
from swhen.projection.futures import Floats, Futures
from swhen.projection.queue_model import Place, QueueModel
from swhen.sched.engine import Timeline
from swhen.sched.problem import NEVER, Probe


class Insertion:
    def __init__(self, model: QueueModel, futures: Futures) -> None:
        self._model, self._futures = model, futures
        self._orders = [place.order for place in model.places]
        self._first_unreached = {
            partition.name: self._find_first_unreached(partition.name)
            for partition in (model.site.partitions if futures.overflow else ())
        }

    def probe(self, place: Place) -> Probe:
        return self._model.probe(place, bisect_left(self._orders, place.order))

    def starts(self, place: Place, timelines: Sequence[Timeline], ready: Floats) -> Floats:
        """Its earliest in each timeline, from the time that it is `ready` there."""
        probe, partition, overflow = (
            self.probe(place),
            place.resolved.partition,
            self._futures.overflow,
        )
        is_ordinary = not (probe.preemption_class or probe.reservation)
        if is_ordinary and probe.rank >= self._first_unreached.get(partition, NEVER):
            times = np.maximum(ready, self.beside_running_jobs(probe))
            is_beyond = np.ones(len(times), bool)
        else:
            pairs = zip(timelines, ready.tolist(), strict=True)
            times = np.array([_earliest(timeline, probe, time) for timeline, time in pairs])
            is_beyond = times >= [each.horizon for each in timelines]
        if overflow and is_beyond.any():
            times = np.maximum(
                times, overflow.turn_of(partition, probe.rank)[: len(times)] * is_beyond
            )
        return times

    def beside_running_jobs(self, probe: Probe) -> float:
        """The fluid estimate knows nothing of the very nodes that a job needs. This does."""
        return _earliest(self._futures.without_queue, probe)

    def opening(self, place: Place) -> float:
        """When begin times, reservations and outages would let it start on an empty cluster."""
        if not self._model.closures:
            return place.not_before
        return _earliest(self._futures.idle, self.probe(place))

    def with_job(self, place: Place, seconds: int, timelines: Sequence[Timeline]) -> list[Timeline]:
        """The timelines as they would be with the job in them, running for so long."""
        probe, added = self.probe(place), []
        for each in timelines:
            start, parts = each.earliest(probe)
            added.append(
                each.with_job(probe, start, start + seconds, parts) if start < NEVER else each
            )
        return added

    def _find_first_unreached(self, partition: str) -> int:
        """From this rank on not even the smallest job starts before the roll-outs stop."""
        layout, table = Layout(partition), self._model.table
        smallest = Probe(table.shape(layout), table.masks(layout)[0], 0, 1, 0, NEVER)

        def is_unreached(rank: int) -> bool:
            return all(
                _earliest(each, smallest._replace(rank=rank, not_after=each.horizon - 1)) == np.inf
                for each in self._futures.timelines
            )

        return bisect_left(range(len(self._orders) + 1), True, key=is_unreached)


def _earliest(timeline: Timeline, probe: Probe, ready: float = 0) -> float:
    if ready > probe.not_before:
        probe = probe._replace(not_before=int(min(ready, NEVER)))
    time, _ = timeline.earliest(probe)
    return time if time < NEVER else np.inf
