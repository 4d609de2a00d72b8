"""Jobs, nodes and partitions that swhen cannot take. Each is left out, and the rest go on."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from swhen.jobs.status import LeftOut
from swhen.jobs.units import DAY

Kind = Literal["job", "node", "partition", "reservation"]
Stage = Literal["read", "stored", "modelled"]

NOT_MODELLED = "swhen cannot model this job, and swhend's log says why"

_MOST_KEPT, _MOST_NAMED = 10_000, 5
_log = logging.getLogger(__name__)


class Omission(NamedTuple):
    kind: Kind
    stage: Stage
    name: str


class Omissions:
    """Each is logged once, and kept until a day after it was last met. For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_met: dict[Omission, float] = {}

    def add(self, kind: Kind, name: object, stage: Stage, error: Exception) -> None:
        if self._meet(Omission(kind, stage, str(name))):
            _log.warning("left out %s %s, which cannot be %s: %.300r", kind, name, stage, error)

    def merge(self, omissions: Iterable[Omission]) -> None:
        """Those that another process has logged."""
        for each in omissions:
            self._meet(each)

    def since(self, moment: float) -> list[Omission]:
        """Those met since a time of the monotonic clock."""
        oldest = time.monotonic() - DAY
        with self._lock:
            self._last_met = {each: met for each, met in self._last_met.items() if met > oldest}
            return [each for each, met in self._last_met.items() if met >= moment]

    def summary(self) -> tuple[LeftOut, ...]:
        names = defaultdict(list)
        for kind, stage, name in self.since(0):
            names[kind, stage].append(name)
        return tuple(
            LeftOut(kind, stage, len(each), tuple(each[-_MOST_NAMED:]))
            for (kind, stage), each in sorted(names.items())
        )

    def clear(self) -> None:
        with self._lock:
            self._last_met.clear()

    def _meet(self, omission: Omission) -> bool:
        """Whether it is new. Beyond so many, new ones are neither kept nor logged."""
        with self._lock:
            is_known = omission in self._last_met
            is_new = not is_known and len(self._last_met) < _MOST_KEPT
            if is_known or is_new:
                self._last_met[omission] = time.monotonic()
            return is_new


omissions = Omissions()
"""This process's. The daemon's workers send theirs along with each message."""
