"""Laying out a user's jobs: in chains, along an axis of time. Places are percentages of it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from swhen.jobs import wording
from swhen.jobs.advice import Outlook
from swhen.jobs.units import DAY, HOUR, MINUTE

_STEPS = [n * MINUTE for n in (5, 10, 15, 30)] + [n * HOUR for n in (1, 2, 3, 6, 12)]
_STEPS += [n * DAY for n in (1, 2, 7, 28, 364)]
_MOST_TICKS = 4
_ROOM_FOR_A_LABEL = 13


class Span(NamedTuple):
    left: float
    right: float


class Bars(NamedTuple):
    """None for what is not known."""

    run: Span | None
    """From the likely start to the likely finish."""
    start: Span | None
    finish: Span | None
    """Like `start`, from the time with odds of 10% to that with odds of 90%."""


class Timeline:
    """It runs from now to the last 90% bound, unless that would squeeze all that is likely."""

    def __init__(self, jobs: Sequence[Outlook], now: int) -> None:
        likely = max((job.finish or job.start or now for job in jobs), default=now) - now
        bound = max((job.finish_bound or job.start_bound or now for job in jobs), default=now) - now
        self.now, self._length = now, 1.03 * max(likely, min(bound, 2 * likely), 10 * MINUTE)

    def ticks(self) -> list[tuple[float, str]]:
        """At round local times, where their labels have room."""
        step = next((s for s in _STEPS if self._length / s <= _MOST_TICKS + 1), int(self._length))
        first = self.now + step - (self.now + time.localtime(self.now).tm_gmtoff) % step
        return [
            (self._place(moment), _label(moment, self.now, step))
            for moment in range(first, self.now + int(self._length), step)
            if _ROOM_FOR_A_LABEL < self._place(moment) < 100 - _ROOM_FOR_A_LABEL / 2
        ]

    def bars(self, job: Outlook) -> Bars:
        curve, beyond = job.forecast.wait, self.now + self._length
        soonest = curve and curve.wait_at(0.1)
        has_start_range = soonest is not None and job.start and job.start > job.forecast.as_of
        return Bars(
            run=self._span(job.start, job.finish),
            start=self._span(job.forecast.as_of + (soonest or 0), job.start_bound or beyond)
            if has_start_range
            else None,
            finish=self._span(job.finish_early or job.finish, job.finish_bound or beyond),
        )

    def _span(self, early: float | None, late: float | None) -> Span | None:
        return Span(self._place(early), self._place(max(early, late))) if early and late else None

    def _place(self, moment: float) -> float:
        return round(100 * min(1, max(0, (moment - self.now) / self._length)), 2)


def chains(jobs: Sequence[Outlook]) -> list[list[Outlook]]:
    """The jobs that dependencies join, together. Both keep the order of `jobs`."""
    chain_of = {job.job_id: {job.job_id} for job in jobs}
    for job in jobs:
        for other in job.depends_on:
            if other in chain_of:
                joined = chain_of[job.job_id] | chain_of[other]
                chain_of |= dict.fromkeys(joined, joined)
    found: dict[int, list[Outlook]] = {}
    for job in jobs:
        found.setdefault(min(chain_of[job.job_id]), []).append(job)
    return list(found.values())


def _label(moment: int, now: int, step: int) -> str:
    """The day alone at midnight, and otherwise the time alone."""
    day, _, clock = wording.clock(moment, now).rpartition(" ")
    return day if day and (step >= DAY or clock == "00:00") else clock
