"""What keeps a job from simply waiting its turn, as far as the asker may know of other jobs."""

from collections.abc import Callable, Iterable
from itertools import compress
from statistics import median_high
from typing import NamedTuple

import numpy as np

from swhen.jobs.caps import Cap
from swhen.jobs.forecast import Status
from swhen.jobs.job import Job
from swhen.jobs.units import MINUTE
from swhen.jobs.wording import clock, job_list
from swhen.projection.futures import Floats
from swhen.projection.groups import dependencies_of
from swhen.projection.new_jobs import is_new
from swhen.projection.odds import Odds
from swhen.projection.projection import Projection, Prospect
from swhen.projection.queue_model import THROTTLE
from swhen.projection.reserved_licenses import reserved_from
from swhen.projection.resolver import submission_of
from swhen.sched.problem import NEVER, Probe

MaySee = Callable[[str], bool]
"""Whether the asker may know of this user's jobs."""
_UNITS = {"cpu": "CPU", "mem": "MB", "node": "node", "gres/gpu": "GPU", "jobs": "job"}
TOO_LATE = "it cannot start in time to end by its deadline"
_MINUTES_TO_GET_STARTED = 2
_LONG_AFTER, _THEN_ITS_TURN = 10 * MINUTE, "; then it must still wait its turn"


class Cause(NamedTuple):
    status: Status
    why: str = ""
    help: str = ""
    jobs: tuple[int, ...] = ()
    """Those that it waits for."""
    rank: int | None = None


def visible_ids(jobs: Iterable[Job], may_see: MaySee) -> tuple[int, ...]:
    known = (job for job in jobs if not is_new(job) and may_see(job.request.user))
    return tuple(sorted({job.key.base_id for job in known}))


def misses_deadline(prospect: Prospect) -> bool:
    """In half of the roll-outs or more."""
    asked = prospect.job.submission
    return bool(asked and asked.deadline and np.mean(prospect.starts == np.inf) >= 0.5)


class Causes:
    def __init__(self, projection: Projection, now: int, may_see: MaySee) -> None:
        self._projection, self._model = projection, projection.model
        self._now, self._age, self._may_see = now, now - projection.moment, may_see

    def obstacle(self, prospect: Prospect) -> Cause:
        """The status is OK if there is none."""
        for check in (
            self._deadline,
            self._dependency,
            self._begin_time,
            self._reserved_licenses,
            self._reservation,
            self._limit,
            self._closure,
        ):
            if cause := check(prospect):
                return cause
        if prospect.job.waiting.is_heterogeneous:
            return Cause(Status.BLOCKED, "all the components of a heterogeneous job start together")
        return Cause(Status.OK)

    def _deadline(self, prospect: Prospect) -> Cause | None:
        """It may still be met as long as other jobs can end early."""
        if not misses_deadline(prospect) or prospect.floor == np.inf:
            return None
        if prospect.floor > prospect.place.not_after:
            return Cause(Status.CANNOT_RUN, TOO_LATE)
        latest = self._clock(prospect.place.not_after)
        why = f"it is unlikely to start by {latest}, and Slurm then cancels it for its deadline"
        return Cause(Status.BLOCKED, why, "a later deadline, or a shorter time limit")

    def _dependency(self, prospect: Prospect) -> Cause | None:
        terms = dependencies_of(prospect.job)
        ids = tuple(dict.fromkeys(on.job_id for on in terms.conditions))
        if not prospect.waited_for:
            until = self._model.links.delayed_until(terms)
            if until <= self._now:
                return None
            why = f"it depends on {job_list(ids)}, with a delay that ends at"
            return Cause(Status.DEFERRED, f"{why} {clock(until, self._now)}", jobs=ids)
        others = [self._model.groups[on.job][0] for on in prospect.waited_for]
        if ids:
            why = f"it depends on {'one of ' * (terms.needs_any and len(ids) > 1)}{job_list(ids)}"
        else:
            ids = visible_ids(others, self._may_see)
            why = f"it is a singleton, and follows {job_list(ids) or 'a job'} of the same name"
        if all(self._may_see(job.request.user) for job in others):
            why += self._when_met(prospect, terms.needs_any)
        if any(on.kind == "afternotok" for on in terms.conditions):
            why += "; it starts only after a failure"
        return Cause(Status.DEFERRED, why, jobs=ids)

    def _when_met(self, prospect: Prospect, needs_any: bool) -> str:
        ready, likely = self._projection.ready(prospect.waited_for, needs_any), None
        if ready.min() < np.inf:
            floor = min(prospect.floor, ready.min())
            likely = Odds.of(ready, floor, overtaking=0).curve().wait_at(0.5)
        if likely is None:
            return ", for which no start is in sight"
        when = self._clock(likely) + _THEN_ITS_TURN * _waits_on(prospect, ready)
        if any(on.on_start for on in prospect.waited_for):
            return f", and is likely to be free of that around {when}"
        return f", likely to finish around {when}"

    def _begin_time(self, prospect: Prospect) -> Cause | None:
        job = prospect.job
        if not job.waiting.begin or job.waiting.begin <= self._now:
            return None
        until = clock(job.waiting.begin, self._now)
        waits_on = _waits_on(prospect, np.array([job.waiting.begin - self._model.moment], float))
        until += _THEN_ITS_TURN * waits_on
        if is_new(job):
            return Cause(Status.DEFERRED, f"its begin time is {until}")
        why = f"its begin time, or the pause after a requeue, lasts until {until}"
        return Cause(Status.DEFERRED, why, "" if waits_on else _update(job, "starttime=now"))

    def _reserved_licenses(self, prospect: Prospect) -> Cause | None:
        model, place = self._model, prospect.place
        for each in reserved_from(place.resolved, model.site, model.moment):
            if each.until == place.not_before:
                why = f"licences of {each.license} that it needs are reserved for others until"
                return Cause(Status.BLOCKED, f"{why} {self._clock(each.until)}")
        return None

    def _reservation(self, prospect: Prospect) -> Cause | None:
        name = prospect.place.resolved.demand.layout.reservation
        if not (name and submission_of(prospect.job).reservation):  # A magnetic one is no obstacle.
            return None
        if (begins := prospect.place.not_before) > self._age:
            return Cause(Status.BLOCKED, f"its reservation {name} begins at {self._clock(begins)}")
        return self._limit(prospect) or Cause(
            Status.BLOCKED, f"it competes only with the other jobs in the reservation {name}"
        )

    def _limit(self, prospect: Prospect) -> Cause | None:
        model = self._model
        for cap, amount, most, _ in model.claims_of(prospect.place, prospect.job):
            if amount > most:
                why = f"it can never start: on its own it is over {_in_words(cap)}"
                return Cause(Status.CANNOT_RUN, why, "ask for less")
            if (excess := model.in_use[model.counter_of(cap)] + amount - most) > 0:
                return self._reached(cap, excess, prospect.job)
        return None

    def _reached(self, cap: Cap, excess: int, job: Job) -> Cause:
        if cap.setting == THROTTLE:
            why = f"its array may run only {_count(cap.most or 0, 'task')} at a time"
            return Cause(Status.BLOCKED, why, _update(job, "arraytaskthrottle=N"))
        if cap.is_in_run_minutes:
            why = f"running jobs have too much time left under {_in_words(cap)}"
            return Cause(Status.BLOCKED, why, "a shorter time limit")
        ids, fix = self._must_end(self._model.holders[self._model.counter_of(cap)], excess)
        if cap.setting == "Licenses":
            return Cause(Status.OK, f"too few licences of {cap.tres} are free", fix, ids)
        why = f"running jobs leave it no room under {_in_words(cap)}"
        return Cause(Status.BLOCKED, why, fix, ids)

    def _must_end(self, holders: dict[int, int], excess: int) -> tuple[tuple[int, ...], str]:
        """Which running jobs can free `excess`, and a sentence on when."""
        numbers, amounts = np.array(list(holders)), np.array(list(holders.values()))
        jobs = [self._model.groups[number][0] for number in numbers]
        if not all(self._may_see(job.request.user) for job in jobs):
            return visible_ids(jobs, self._may_see), "jobs that count against it must end first"
        ends = self._projection.futures.ends[:, numbers]
        enough = (amounts[ends.argsort()].cumsum(axis=1) >= excess).argmax(axis=1)
        freed = np.median(np.sort(ends)[np.arange(len(ends)), enough])
        one_will_do = amounts[amounts < excess].sum() < excess
        ids = visible_ids(compress(jobs, amounts >= excess) if one_will_do else jobs, self._may_see)
        which = "" if len(ids) == 1 else "one of " if one_will_do else "some of "
        return ids, f"{which}{job_list(ids)} must end first, likely around {self._clock(freed)}"

    def _closure(self, prospect: Prospect) -> Cause | None:
        """A reservation or an outage that it must wait out even on an empty cluster."""
        model, age = self._model, self._age
        if not model.closures:
            return None
        probe = model.probe(prospect.place, 0)._replace(not_before=age, not_after=NEVER, charges=())
        opens = self._projection.futures.idle.earliest(probe)[0]
        found = next((each for each in model.closures if each.until == opens > age), None)
        if found is None or prospect.starts.min() < opens:
            return None
        until = f"so it cannot start before {self._clock(opens)}"
        if found.reservation is None:
            return Cause(Status.BLOCKED, f"nodes that it needs are out of service, {until}")
        is_maintenance = found.reservation.is_maintenance
        if found.begins <= age:
            state = "under maintenance" if is_maintenance else "reserved for others"
            return Cause(Status.BLOCKED, f"nodes that it needs are {state}, {until}")
        what = "the maintenance" if is_maintenance else "a reservation"
        why = f"the job cannot end before {what} at {self._clock(found.begins)}, {until}"
        if not (minutes := self._limit_that_fits(probe, found.begins)):
            return Cause(Status.BLOCKED, why)
        fix = f"a limit that ends before then: {_update(prospect.job, f'timelimit={minutes}')}"
        return Cause(Status.BLOCKED, f"{why}, unless its limit is {minutes} min or less", fix)

    def _limit_that_fits(self, probe: Probe, closes: int) -> int:
        """In minutes: what is left once it is likely to have its nodes. Zero if that won't do."""
        timelines, last = self._projection.futures.timelines, probe._replace(rank=NEVER)

        def likely_start(minutes: int) -> int:
            shorter = last._replace(limit=minutes * MINUTE)
            return median_high(each.earliest(shorter)[0] for each in timelines)

        minutes = (closes - likely_start(1)) // MINUTE - _MINUTES_TO_GET_STARTED
        return minutes if minutes > 0 and likely_start(minutes) < closes else 0

    def _clock(self, time: float) -> str:
        return clock(max(self._now, self._model.moment + time), self._now)


def _waits_on(prospect: Prospect, ready: Floats) -> bool:
    """Whether it is likely to wait well beyond the time at which it is ready in each roll-out."""
    return bool(np.mean(prospect.starts > ready[: len(prospect.starts)] + _LONG_AFTER) > 0.5)


def _update(job: Job, setting: str) -> str:
    return f"scontrol update jobid={job.key.base_id} {setting}"


def _count(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'s' * (count != 1 and unit != 'MB')}"


def _in_words(cap: Cap) -> str:
    most, unit = cap.most or 0, _UNITS.get(cap.tres)
    if cap.is_in_run_minutes:
        amount = _count(most, f"{unit or cap.tres}-minute")
    else:
        amount = _count(most, unit) if unit else f"{most:,} of {cap.tres}"
    return f"the limit of {cap.owner} ({cap.setting}: {amount})"
