"""One queue over counted resources, with EASY backfilling (Lifka, 1995).

Jobs start in order of rank. When the first does not fit, it is promised the earliest time that the
running jobs' plans allow, and later jobs may start if they cannot break that promise.
"""

from bisect import bisect_left, insort

from swhen.sched.pending_queue import PendingQueue, QueueEntry
from swhen.sched.resources import Packing, Resources


class Pool:
    def __init__(self, capacity: Resources, *, backfill: bool = True) -> None:
        self.packing = Packing(capacity)
        self.waiting = PendingQueue()
        self._backfill = backfill
        self._free = self.packing.all_free
        self._running: dict[int, tuple[float, int, int]] = {}
        self._by_end: list[tuple[float, int, int]] = []
        """The planned end, number and demand of each running job, in order."""

    def has_room(self, demand: int) -> bool:
        return (self._free - demand) & self.packing.borrow_bits == self.packing.borrow_bits

    def planned_ends(self) -> list[tuple[float, int]]:
        """Of the running jobs, each with its number."""
        return [(end, job) for end, job, _ in self._by_end]

    def held_by(self, job: int) -> int:
        return self._running[job][2]

    def start_jobs(self, now: int) -> list[int]:
        """Start every job that may start now, and return their numbers."""
        firsts, started = self.waiting.firsts, []
        while firsts and self.has_room(firsts[0].demand):
            started.append(self._start(firsts[0], now, self._mold(firsts[0], self._free)))
        if self._backfill and len(firsts) > 1:
            started += self._fill_holes(now)
        return started

    def hold(self, job: int, demand: int, until: float) -> None:
        self._free -= demand
        self._running[job] = until, job, demand
        insort(self._by_end, self._running[job])

    def resize(self, job: int, demand: int) -> None:
        until = self._running[job][0]
        self.release(job)
        self.hold(job, demand, until)

    def release(self, job: int) -> int:
        """Returns the demand that it held."""
        _, _, demand = running = self._running.pop(job)
        del self._by_end[bisect_left(self._by_end, running)]
        self._free += demand
        return demand

    def _fill_holes(self, now: int) -> list[int]:
        firsts, borrow_bits, started = self.waiting.firsts, self.packing.borrow_bits, []
        window, spare, place = None, 0, 1
        while (free := self._free) != borrow_bits:
            for entry in firsts[place:]:
                if (free - (demand := entry.demand)) & borrow_bits != borrow_bits:
                    continue
                if window is None:
                    promised, spare = self.earliest(firsts[0].demand)
                    window = promised - now
                if entry.plan <= window:
                    demand = self._mold(entry, free)
                    break
                if (spare - demand) & borrow_bits == borrow_bits:
                    demand = self._mold(entry, spare)
                    spare -= demand
                    break
            else:
                break
            # The next in its group, if any, has joined the firsts somewhere after this place.
            place = bisect_left(firsts, entry)
            started.append(self._start(entry, now, demand))
        return started

    def earliest(self, demand: int) -> tuple[float, int]:
        """When `demand` is sure to fit, and what will be free beside it then."""
        spare, borrow_bits, promised = self._free - demand, self.packing.borrow_bits, 0.0
        for end, _, held in self._by_end:
            if end > promised and spare & borrow_bits == borrow_bits:
                break
            spare += held
            promised = end
        return promised, spare

    def _mold(self, entry: QueueEntry, room: int) -> int:
        """The most that it can use of what is both free and in `room`, as Slurm does for -N 2-8."""
        for demand in entry.larger:
            if (
                self.has_room(demand)
                and (room - demand) & self.packing.borrow_bits == self.packing.borrow_bits
            ):
                return demand
        return entry.demand

    def _start(self, entry: QueueEntry, now: int, demand: int) -> int:
        self.waiting.remove(entry.job)
        self.hold(entry.job, demand, now + entry.plan)
        return entry.job
