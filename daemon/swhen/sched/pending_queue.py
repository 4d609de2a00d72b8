"""The jobs that wait for one pool, arranged so that a backfill pass need not visit them all."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import NamedTuple

Rank = tuple[float, int]
"""Lower goes first. Jobs of equal rank go by their number."""


class QueueEntry(NamedTuple):
    rank: Rank
    job: int
    demand: int
    """Packed."""
    plan: float
    """How long the scheduler expects it to run."""
    larger: tuple[int, ...] = ()
    """What a moldable job would rather have, largest first."""


class PendingQueue:
    """Jobs of one demand and plan form one group: if its first cannot start, none of it can.

    So a burst of ten thousand like jobs costs a pass no more than one job does.
    """

    def __init__(self) -> None:
        self.firsts: list[QueueEntry] = []
        """The first of each group, in order."""
        self._groups: dict[tuple[int, float], list[QueueEntry]] = {}
        self._entries: dict[int, QueueEntry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[QueueEntry]:
        """In no order."""
        return iter(self._entries.values())

    def add(self, entry: QueueEntry) -> None:
        self._entries[entry.job] = entry
        group = self._groups.setdefault((entry.demand, entry.plan), [])
        if not group or entry < group[0]:
            if group:
                del self.firsts[bisect_left(self.firsts, group[0])]
            insort(self.firsts, entry)
        insort(group, entry)

    def remove(self, job: int) -> QueueEntry:
        entry = self._entries.pop(job)
        group = self._groups[entry.demand, entry.plan]
        del group[place := bisect_left(group, entry)]
        if place == 0:
            del self.firsts[bisect_left(self.firsts, entry)]
            if group:
                insort(self.firsts, group[0])
            else:
                del self._groups[entry.demand, entry.plan]
        return entry
