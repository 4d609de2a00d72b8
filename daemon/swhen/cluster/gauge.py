"""A gauge follows the queue event by event, and reads features off it for any request."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from swhen.jobs.job import Allocation, Request, State
from swhen.jobs.site import Site
from swhen.jobs.units import DAY

MEMORY = 35 * DAY
"""Replaying the jobs of this long a past must bring any gauge to where the whole history would."""


@dataclass(slots=True, eq=False)
class Entry:
    """A job that is waiting or running, with only what is known of it by now."""

    request: Request
    queued: int | None = None
    """None for a job that was first seen running."""
    priority: int | None = None
    start: int = 0
    allocation: Allocation = Allocation()  # noqa: RUF009 - immutable

    @property
    def cpus(self) -> int:
        """Those that it holds, or else those that it asks for; likewise `nodes`."""
        return self.allocation.cpus or self.request.cpus or 0

    @property
    def nodes(self) -> int:
        return self.allocation.nodes or self.request.nodes or 0


class Gauge(ABC):
    """A job that starts is dequeued first. One that is only dequeued was cancelled or withdrawn."""

    names: ClassVar[tuple[str, ...]]

    def __init__(self, site: Site) -> None:
        self.described(site)

    def described(self, site: Site) -> None:
        """The cluster's make-up is new, or has changed."""
        self.site = site

    def queued(self, entry: Entry) -> None:  # noqa: B027 - optional
        pass

    def dequeued(self, entry: Entry) -> None:  # noqa: B027
        pass

    def started(self, entry: Entry) -> None:  # noqa: B027
        pass

    def ended(self, entry: Entry, now: int, state: State) -> None:  # noqa: B027
        pass

    @abstractmethod
    def read(self, request: Request, now: int) -> Sequence[float]:
        """One value for each of `names`, for a request that would join the queue at `now`."""


@lru_cache(maxsize=65536)
def code_of(name: str) -> int:
    """A name as a number that is the same everywhere, and exact in a 32-bit float."""
    return zlib.crc32(name.encode(errors="backslashreplace")) >> 8
