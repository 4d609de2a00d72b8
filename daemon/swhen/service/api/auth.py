"""Who is calling, for whom they may ask, and how much."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from swhen.jobs.errors import SwhenError

EVERYONE = "*"
_BURST_SECONDS = 10
_WORK_OF_A_FORECAST = 0.001
"""Seconds of processor time."""
_SLOW_CALLS_EACH, MAX_SLOW_CALLS = 4, 32


class NotAllowedError(SwhenError):
    """The caller may not ask this."""


class RateLimitError(SwhenError):
    """The caller has asked too much."""


class Caller(NamedTuple):
    name: str
    """A user's name, or `broker NAME`."""
    users: tuple[str, ...]
    """Those whom it may ask for. The first is the default."""
    is_operator: bool = False
    is_broker: bool = False

    def acts_for(self, user: str) -> bool:
        return self.is_operator or user in self.users or EVERYONE in self.users

    def subject(self, user: str) -> str:
        """Whom a question is about: the user that it names, or else the default."""
        if not user:
            return "" if self.users[0] == EVERYONE else self.users[0]
        if not self.acts_for(user):
            reason = f"{self.name} may not ask for the user {user!r}"
            raise NotAllowedError(reason)
        return user


class RateLimiter:
    """Each caller may have so many forecasts a second, and save up ten seconds' worth.

    They are counted twice, and either count can reach the limit: as they are asked for, and by the
    processor time that the answers turn out to take.
    """

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._lock = threading.Lock()
        self._paid_until: dict[str, float] = {}
        self._work_paid_until: dict[str, float] = {}
        self._slow: Counter[str] = Counter()

    def admit(self, caller: Caller) -> None:
        """Before any work on a call, which its own work can then no longer cut off."""
        self.charge(caller, 0)
        if self._work_paid_until.get(caller.name, 0) > time.monotonic() + _BURST_SECONDS:
            each = f"each {_WORK_OF_A_FORECAST * 1000:g} ms of work counts as one"
            raise RateLimitError(f"{self._over_the_limit(caller)}: {each}")

    def charge(self, caller: Caller, forecasts: int = 1) -> None:
        """A call may run into debt, so that no allowed batch is too large for any rate."""
        with self._lock:
            now = time.monotonic()
            paid_until = max(self._paid_until.get(caller.name, now), now)
            if paid_until > now + _BURST_SECONDS:
                raise RateLimitError(self._over_the_limit(caller))
            self._paid_until[caller.name] = paid_until + forecasts / self._rate

    def charge_work(self, caller: Caller, seconds: float) -> None:
        """For work that is done, so it refuses nothing."""
        with self._lock:
            owed = seconds / _WORK_OF_A_FORECAST / self._rate
            paid_until = max(self._work_paid_until.get(caller.name, 0), time.monotonic())
            self._work_paid_until[caller.name] = paid_until + owed

    @contextmanager
    def slow_call(self, caller: Caller) -> Iterator[None]:
        """A call that streams or waits holds a thread, of which nobody may take many."""
        with self._lock:
            if self._slow[caller.name] >= _SLOW_CALLS_EACH or self._slow.total() >= MAX_SLOW_CALLS:
                reason = (
                    f"at most {_SLOW_CALLS_EACH} streams each are served, {MAX_SLOW_CALLS} in all"
                )
                raise RateLimitError(reason)
            self._slow[caller.name] += 1
        try:
            yield
        finally:
            with self._lock:
                self._slow[caller.name] -= 1

    def _over_the_limit(self, caller: Caller) -> str:
        return f"{caller.name} is over the limit of {self._rate:g} forecasts a second"
