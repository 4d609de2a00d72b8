"""Jobs as columns of numbers, so that a question about them all is one pass in C."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from itertools import count

import numpy as np

from swhen.features.extractor import QueuedJob


class JobColumns:
    """Jobs as arrays for the C scans, in order of their time and then of their arrival."""

    def __init__(self, *names: str) -> None:
        self._columns = {name: array("d") for name in names}
        self._ranks: list[tuple[int, int]] = []
        self._rank_of: dict[QueuedJob, tuple[int, int]] = {}
        self._arrivals = count()

    def __len__(self) -> int:
        return len(self._ranks)

    def add(self, entry: QueuedJob, time: int, values: Sequence[float]) -> None:
        rank = self._rank_of[entry] = time, next(self._arrivals)
        row = bisect_left(self._ranks, rank)
        self._ranks.insert(row, rank)
        for column, value in zip(self._columns.values(), values, strict=True):
            column.insert(row, value)

    def remove(self, entry: QueuedJob) -> None:
        row = bisect_left(self._ranks, self._rank_of.pop(entry))
        del self._ranks[row]
        for column in self._columns.values():
            del column[row]

    def count_ahead(self, entry: QueuedJob) -> int:
        """The rows that come before a job's own; all do, if it has none."""
        rank = self._rank_of.get(entry)
        return len(self._ranks) if rank is None else bisect_left(self._ranks, rank)

    def columns(self, names: Sequence[str]) -> "tuple[array[float], ...]":
        return tuple(map(self._columns.__getitem__, names))

    def update(self, where: str, equals: int, **values: int) -> None:
        """Set `values` in the rows whose column `where` holds `equals`."""
        rows = (np.frombuffer(self._columns[where]) == equals).nonzero()[0]
        if len(rows):
            for name, value in values.items():
                np.frombuffer(self._columns[name])[rows] = value
