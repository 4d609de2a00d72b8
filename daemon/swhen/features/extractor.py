"""The base of the feature extractors, and the jobs that they are shown."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from swhen.jobs.job import Allocation, Request, State
from swhen.jobs.site import Site
from swhen.jobs.units import DAY

REPLAY_WINDOW = 35 * DAY
"""Replaying the jobs of this long a past must leave any extractor as the whole history would."""

LOOKBACK = 14 * DAY
"""How far back most extractors look. That may rest on as much again, within REPLAY_WINDOW."""

UNKNOWN = -1
"""The value of a feature that has nothing to go on. It is never a true count or duration."""

_NO_LIMIT = 365 * DAY


@dataclass(slots=True, eq=False)
class QueuedJob:
    """A job that is waiting or running, with only what is known of it by now."""

    request: Request
    queued: int | None = None
    """None for a job that was first seen running."""
    priority: int | None = None
    start: int = 0
    allocation: Allocation = Allocation()  # noqa: RUF009 - immutable
    is_companion: bool = False
    """Then it is load, but its run time says nothing of its user's jobs."""

    @property
    def cpus(self) -> int:
        """Those that it holds, or else those that it asks for; likewise `nodes`."""
        return self.allocation.cpus or self.request.cpus or 0

    @property
    def nodes(self) -> int:
        return self.allocation.nodes or self.request.nodes or 0

    @property
    def limit(self) -> int:
        return self.request.time_limit or _NO_LIMIT

    def waited(self, now: int) -> int:
        return 0 if self.queued is None else max(0, now - self.queued)


class FeatureExtractor(ABC):
    """Follows the queue event by event, and computes one group of features for any request.

    A job that starts is dequeued first. One that is only dequeued was cancelled or withdrawn.
    A running job that is edited ends in a state that is not over, and starts again with no time of
    queueing. Events may come a little out of order. Reading changes nothing.
    """

    names: ClassVar[tuple[str, ...]]

    def __init__(self, site: Site) -> None:
        self.described(site)

    def described(self, site: Site) -> None:
        """The cluster's make-up is new, or has changed."""
        self.site = site

    def queued(self, entry: QueuedJob) -> None:  # noqa: B027 - optional
        pass

    def dequeued(self, entry: QueuedJob) -> None:  # noqa: B027
        pass

    def started(self, entry: QueuedJob) -> None:  # noqa: B027
        pass

    def ended(self, entry: QueuedJob, now: int, state: State) -> None:  # noqa: B027
        pass

    @abstractmethod
    def read(self, entry: QueuedJob, now: int) -> Sequence[float]:
        """One value for each of `names`, for a job that is in the queue or would join it `now`."""


@lru_cache(maxsize=65536)
def code_of(name: str) -> int:
    """A name as a number that is the same everywhere, and exact in a 32-bit float."""
    return zlib.crc32(name.encode(errors="backslashreplace")) >> 8
