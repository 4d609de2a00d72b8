"""A lock that goes to the waiting thread of the lowest rank. Python's own go to any."""

import heapq
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class PriorityLock:
    """Its holder may take it again. Of equal ranks, the one that came first goes first."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._holder: int | None = None
        self._waiting: list[tuple[float, int, int, threading.Lock]] = []
        self._arrivals = itertools.count()

    @property
    def is_mine(self) -> bool:
        return self._holder == threading.get_ident()

    @property
    def waiting(self) -> int:
        """How many threads wait for it."""
        return len(self._waiting)

    @contextmanager
    def held(self, rank: float) -> Iterator[None]:
        if self.is_mine:
            yield
            return
        self.acquire(rank)
        try:
            yield
        finally:
            self.release()

    def acquire(self, rank: float) -> None:
        with self._guard:
            if self._holder is None:
                self._holder = threading.get_ident()
                return
            handed_over = self._line_up(rank)
        handed_over.acquire()

    def release(self) -> None:
        with self._guard:
            self._hand_over()

    def give_way(self, rank: float) -> None:
        """For the holder: let those of a lower rank go first, and then carry on."""
        with self._guard:
            if not self._waiting or self._waiting[0][0] >= rank:
                return
            handed_over = self._line_up(rank)
            self._hand_over()
        handed_over.acquire()

    def _line_up(self, rank: float) -> threading.Lock:
        handed_over = threading.Lock()
        handed_over.acquire()
        entry = rank, next(self._arrivals), threading.get_ident(), handed_over
        heapq.heappush(self._waiting, entry)
        return handed_over

    def _hand_over(self) -> None:
        if self._waiting:
            *_, self._holder, handed_over = heapq.heappop(self._waiting)
            handed_over.release()
        else:
            self._holder = None
