"""The jobs that wait for one pool, arranged so that a backfill pass need not visit them all."""

from bisect import bisect_left, insort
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
    """Jobs of one demand and plan stand in one line: if its first cannot start, none of it can.

    So a burst of ten thousand like jobs costs a pass no more than one job does.
    """

    def __init__(self) -> None:
        self.firsts: list[QueueEntry] = []
        """The first of each line, in order."""
        self._lines: dict[tuple[int, float], list[QueueEntry]] = {}
        self._entries: dict[int, QueueEntry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, entry: QueueEntry) -> None:
        self._entries[entry.job] = entry
        line = self._lines.setdefault((entry.demand, entry.plan), [])
        if not line or entry < line[0]:
            if line:
                del self.firsts[bisect_left(self.firsts, line[0])]
            insort(self.firsts, entry)
        insort(line, entry)

    def remove(self, job: int) -> QueueEntry:
        entry = self._entries.pop(job)
        line = self._lines[entry.demand, entry.plan]
        del line[place := bisect_left(line, entry)]
        if place == 0:
            del self.firsts[bisect_left(self.firsts, entry)]
            if line:
                insort(self.firsts, line[0])
            else:
                del self._lines[entry.demand, entry.plan]
        return entry
