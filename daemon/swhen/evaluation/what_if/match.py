"""How well the replay of today's site gives the waits that the log's jobs really had."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from swhen.jobs.units import MINUTE
from swhen.sched.engine import Ints

TOLERANCE, PARTITION_FACTOR = 0.25, 2
"""By what share the mean wait may be off, and by what factor that of a partition."""
MOST_LOST = 0.02
"""The share of the log's CPU time whose jobs may fail to run."""
_NEGLIGIBLE = 10
"""Seconds of mean wait. It takes Slurm a few to start a job on an idle cluster."""
_WEIGHTY = 0.1
"""A partition counts if it has this share of all the waiting, in the log or in the replay."""


@dataclass(frozen=True)
class WaitSummary:
    jobs: int
    mean_wait: float
    median_wait: float
    p95_wait: float
    waited: float
    """The share of jobs that waited a minute or more."""

    @classmethod
    def of(cls, waits: Ints) -> Self:
        median, high = np.quantile(waits, [0.5, 0.95]).tolist()
        return cls(len(waits), float(waits.mean()), median, high, float(np.mean(waits >= MINUTE)))


@dataclass(frozen=True)
class Pair:
    log: WaitSummary
    replay: WaitSummary

    def is_off_by(self, under: float, over: float) -> bool:
        real, replayed = self.log.mean_wait, self.replay.mean_wait
        return abs(replayed - real) > _NEGLIGIBLE and not under * real <= replayed <= over * real


@dataclass(frozen=True)
class Match(Pair):
    by_partition: dict[str, Pair]
    lost_cpu_time: float
    """The share of the log's that is of jobs which did not run in the replay."""

    @classmethod
    def of(cls, real: Ints, replayed: Ints, partitions: Sequence[str], lost: float) -> Self:
        names, codes = np.unique(partitions, return_inverse=True)
        by_partition = {
            name: Pair(WaitSummary.of(real[codes == code]), WaitSummary.of(replayed[codes == code]))
            for code, name in enumerate(names.tolist())
        }
        return cls(WaitSummary.of(real), WaitSummary.of(replayed), by_partition, lost)

    @property
    def is_off(self) -> bool:
        return self.is_off_by(1 - TOLERANCE, 1 + TOLERANCE)

    @property
    def partitions_off(self) -> list[str]:
        return [
            name
            for name, pair in self.by_partition.items()
            if pair.is_off_by(1 / PARTITION_FACTOR, PARTITION_FACTOR)
            if _is_weighty(pair.log, self.log) or _is_weighty(pair.replay, self.replay)
        ]

    @property
    def is_good(self) -> bool:
        return not (self.is_off or self.partitions_off or self.lost_cpu_time > MOST_LOST)


def _is_weighty(part: WaitSummary, whole: WaitSummary) -> bool:
    return part.jobs * part.mean_wait > _WEIGHTY * whole.jobs * whole.mean_wait
