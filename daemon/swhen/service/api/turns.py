"""Questions take turns, and their callers are charged for the processor time that they take.

Python runs one thread at a time, so this costs them nothing. It leaves the plugin's thread one
rival for the interpreter in place of dozens, and lets a light caller pass a heavy one.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from swhen.service.api.auth import Caller, RateLimiter
from swhen.service.priority_lock import PriorityLock

_HALF_LIFE = 30
"""Of a caller's use, in seconds."""
_HEAD_START = 0.003
"""In seconds of use, so that equal callers do not swap places after every step."""
_Item = TypeVar("_Item")


class Turns:
    """The caller who has used least lately goes first. A thread that has no turn is left alone."""

    def __init__(self, limiter: RateLimiter, clock: Callable[[], float] = time.thread_time) -> None:
        self._limiter, self._clock = limiter, clock
        self.lock = PriorityLock()
        self._use: dict[str, tuple[float, float]] = {}
        """Each caller's seconds of processor time, and when they were last added to."""
        self._current: tuple[Caller, float]
        """Whose turn it is, and up to when by its thread's clock it has been charged."""

    @contextmanager
    def taken(self, caller: Caller) -> Iterator[None]:
        """Raises RateLimitError, without a wait, if the caller is over its limit."""
        self._limiter.admit(caller)
        self._begin(caller)
        try:
            yield
        finally:
            self._end()

    def step(self) -> None:
        """Between two pieces of a long answer."""
        if self.lock.is_mine:
            caller = self._charge()
            self.lock.give_way(self._use_of(caller) - _HEAD_START)
            self._current = caller, self._clock()

    def in_steps(self, items: Iterable[_Item]) -> Iterator[_Item]:
        for item in items:
            self.step()
            yield item

    @contextmanager
    def given_up(self) -> Iterator[None]:
        """While it waits for something else. What it computes meanwhile is charged all the same."""
        if not self.lock.is_mine:
            yield
            return
        caller, began = self._end(), self._clock()
        try:
            yield
        finally:
            self._limiter.charge_work(caller, self._clock() - began)
            self._begin(caller)

    def _begin(self, caller: Caller) -> None:
        self.lock.acquire(self._use_of(caller))
        self._current = caller, self._clock()

    def _end(self) -> Caller:
        caller = self._charge()
        self.lock.release()
        return caller

    def _charge(self) -> Caller:
        caller, since = self._current
        self._limiter.charge_work(caller, seconds := self._clock() - since)
        self._use[caller.name] = self._use_of(caller) + seconds, time.monotonic()
        return caller

    def _use_of(self, caller: Caller) -> float:
        seconds, then = self._use.get(caller.name, (0, 0))
        return seconds * math.exp2((then - time.monotonic()) / _HALF_LIFE)
