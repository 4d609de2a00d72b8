"""The engine that runs on the host: the native forest, and the schedules in C."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch._schedules import Schedules
from swhen.dispatch.engine import Assignment, Release, Slot, check_count
from swhen.forest import FixedForest


class CpuEngine:
    """An `Engine` that equals the reference to the bit."""

    def __init__(self, machines: int, depth: int, alpha: int) -> None:
        self._schedules = Schedules(machines, depth, alpha)
        self._forest: FixedForest | None = None
        self._codes = np.zeros(machines, np.int32)

    def load(self, forest: FixedForest, codes: Sequence[int]) -> None:
        check_count("codes", codes, len(self._codes))
        self._forest, self._codes = forest, np.array(codes, np.int32)

    def dispatch(
        self, job: int, weight: int, features: NDArray[np.int32], scales: Sequence[int], mask: int
    ) -> Assignment:
        if self._forest is None:
            raise ValueError("a forest must be loaded before a job is dispatched")
        sums = self._forest.sweep(features[None], self._codes)
        # A named tuple's own constructor would take longer than the scheduling does.
        return tuple.__new__(Assignment, self._schedules.zip(job, weight, mask, sums, scales))

    def submit(self, job: int, weight: int, times: Sequence[int], mask: int) -> Assignment:
        return tuple.__new__(Assignment, self._schedules.submit(job, weight, mask, times))

    def advance(self, ticks: int) -> list[Release]:
        releases = self._schedules.advance(ticks)
        return sorted(map(Release._make, releases)) if releases else []

    def cancel(self, job: int) -> bool:
        return self._schedules.cancel(job)

    def schedules(self) -> list[list[Slot]]:
        machines = range(len(self._codes))
        return [list(map(Slot._make, self._schedules.slots(machine))) for machine in machines]
