"""An amount in use, and its recent peaks: all that a log tells of capacities and quotas."""

from bisect import bisect_right

from swhen.features.extractor import LOOKBACK


class PeakTracker:
    """Tracks an amount in use and its recent peaks. Only one that outlasts its second counts."""

    __slots__ = ("_changed", "_peaks", "_until", "value")

    def __init__(self) -> None:
        self.value = 0
        self._changed = 0
        # Each peak is higher than all that followed, and comes with the time that it ended.
        self._peaks: list[int] = []
        self._until: list[int] = []

    def change(self, amount: int, now: int) -> None:
        if now > self._changed:
            peaks, until = self._peaks, self._until
            while peaks and peaks[-1] <= self.value:
                del peaks[-1], until[-1]
            peaks.append(self.value)
            until.append(now)
            if until[0] < now - 2 * LOOKBACK:
                del peaks[0], until[0]
            self._changed = now
        self.value += amount

    def peak(self, since: int) -> int:
        first = bisect_right(self._until, since)
        return max(self._peaks[first], self.value) if first < len(self._peaks) else self.value
