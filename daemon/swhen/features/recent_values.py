"""The last few observations of each of many groups, in bounded memory."""

from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Hashable

from swhen.features.extractor import LOOKBACK, REPLAY_WINDOW


class RecentValues:
    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._groups: OrderedDict[Hashable, tuple[list[int], list[int]]] = OrderedDict()

    def note(self, group: Hashable, time: int, value: int) -> None:
        if group in self._groups:
            self._groups.move_to_end(group)
        else:
            self._forget(before=time - REPLAY_WINDOW)
            self._groups[group] = [], []
        times, values = self._groups[group]
        place = bisect_right(times, time)
        times.insert(place, time)
        values.insert(place, value)
        if len(times) > self._depth:
            del times[0], values[0]

    def recall(self, group: Hashable, now: int) -> tuple[list[int], list[int]]:
        """The times and values that are younger than RECALL, oldest first."""
        times, values = self._groups.get(group) or ([], [])
        first = bisect_right(times, now - LOOKBACK)
        return times[first:], values[first:]

    def latest(self, group: Hashable, now: int) -> int | None:
        _, values = self.recall(group, now)
        return values[-1] if values else None

    def _forget(self, before: int) -> None:
        while self._groups and next(iter(self._groups.values()))[0][-1] < before:
            self._groups.popitem(last=False)
