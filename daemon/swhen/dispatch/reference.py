"""The scheduler's integer specification, written to be read: the C engine must equal it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch import engine as spec
from swhen.dispatch.engine import ONE, Assignment, Release, Slot, priority
from swhen.forest import FixedForest


def zip_time(total: int, scale: int) -> int:
    """The Zipper: a forest's sum times a scale, both in Q16.16, as a whole number of ticks."""
    return min(max(total * scale >> 32, 1), spec.MAX_TIME)


def release_point(time: int, alpha: int) -> int:
    """The work at which a job leaves its list: alpha of its time, rounded up."""
    return max(1, -(-alpha * time // ONE))


def position(slots: Sequence[Slot], weight: int, time: int) -> int:
    """How many listed jobs rank ahead of a newcomer, which comes after its equals."""
    return sum(priority(slot.weight, slot.time) >= priority(weight, time) for slot in slots)


def cost(slots: Sequence[Slot], weight: int, time: int) -> int:
    """The newcomer's own weighted finish, plus the weighted delay to the jobs behind it."""
    ahead = position(slots, weight, time)
    work_ahead = sum(slot.time - slot.work for slot in slots[:ahead])
    weight_behind = sum(
        slot.weight * ONE - slot.work * priority(slot.weight, slot.time) for slot in slots[ahead:]
    )
    return weight * ONE * (time + work_ahead) + time * weight_behind


class ReferenceEngine:
    """An `Engine` in plain Python."""

    def __init__(self, machines: int, depth: int, alpha: int) -> None:
        spec.check_shape(machines, depth, alpha)
        self._lists: list[list[Slot]] = [[] for _ in range(machines)]
        self._depth, self._alpha = depth, alpha
        self._forest: FixedForest | None = None
        self._codes: Sequence[int] = ()

    def load(self, forest: FixedForest, codes: Sequence[int]) -> None:
        spec.check_count("codes", codes, len(self._lists))
        self._forest, self._codes = forest, tuple(codes)

    def dispatch(
        self, job: int, weight: int, features: NDArray[np.int32], scales: Sequence[int], mask: int
    ) -> Assignment:
        if self._forest is None:
            raise ValueError("a forest must be loaded before a job is dispatched")
        spec.check_count("scales", scales, len(self._lists))
        for scale in scales:
            spec.check_range("a scale", scale, 0, spec.MAX_SCALE)
        sums = self._forest.predict(np.array([[*features, code] for code in self._codes], np.int32))
        return self.submit(job, weight, list(map(zip_time, sums.tolist(), scales)), mask)

    def submit(self, job: int, weight: int, times: Sequence[int], mask: int) -> Assignment:
        self._check(job, weight, times, mask)
        offers = [
            (cost(slots, weight, times[machine]), machine)
            for machine, slots in enumerate(self._lists)
            if mask >> machine & 1 and len(slots) < self._depth
        ]
        if not offers:
            return Assignment(None, 0, tuple(times))
        least, machine = min(offers)
        slots, time = self._lists[machine], times[machine]
        slots.insert(position(slots, weight, time), Slot(job, weight, time, work=0))
        return Assignment(machine, least, tuple(times))

    def advance(self, ticks: int) -> list[Release]:
        spec.check_range("ticks", ticks, 0, spec.MAX_TICKS)
        releases = []
        for machine, slots in enumerate(self._lists):
            tick = 0
            while slots and tick < ticks:
                head = slots[0]
                due = release_point(head.time, self._alpha)
                step = min(due - head.work, ticks - tick)
                tick += step
                slots[0] = head._replace(work=head.work + step)
                if slots[0].work == due:
                    releases.append(Release(tick, machine, slots.pop(0).job))
        return sorted(releases)

    def cancel(self, job: int) -> bool:
        spec.check_range("a job's id", job, 0, spec.MAX_JOB)
        for slots in self._lists:
            for slot in slots:
                if slot.job == job:
                    slots.remove(slot)
                    return True
        return False

    def schedules(self) -> list[list[Slot]]:
        return [list(slots) for slots in self._lists]

    def _check(self, job: int, weight: int, times: Sequence[int], mask: int) -> None:
        spec.check_count("times", times, len(self._lists))
        for time in times:
            spec.check_range("a time", time, 1, spec.MAX_TIME)
        spec.check_job(job, weight, mask, len(self._lists))
        if any(slot.job == job for slots in self._lists for slot in slots):
            raise ValueError(f"job {job} is listed already")
