"""Why a job starts when it does, in a sentence, as far as the asker may know of other jobs."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from swhen.jobs.caps import Cap
from swhen.jobs.forecast import Status
from swhen.jobs.job import Job
from swhen.jobs.priority import Priority
from swhen.jobs.units import MINUTE
from swhen.jobs.wording import clock
from swhen.projection.groups import dependencies_of
from swhen.projection.new_jobs import is_new
from swhen.projection.odds import Odds
from swhen.projection.projection import Projection, Prospect
from swhen.projection.queue_model import THROTTLE, Place
from swhen.sched.problem import NEVER

_FACTORS = {
    "age": "having waited longer",
    "association": "their association's priority",
    "fair_share": "fair share",
    "job_size": "their size",
    "partition": "their partition's priority",
    "qos": "their QOS",
    "tres": "the resources that they ask for",
    "site": "the site factor",
    "nice": "this job's --nice",
}
_UNITS = {"cpu": "CPUs", "mem": "MB of memory", "node": "nodes", "gres/gpu": "GPUs"}
_MOST_NAMED = 5


class Cause(NamedTuple):
    status: Status
    why: str = ""
    help: str = ""
    jobs: tuple[int, ...] = ()
    """Those that it waits for."""
    rank: int | None = None


class Causes:
    def __init__(self, projection: Projection, now: int, may_see: Callable[[str], bool]) -> None:
        self._projection, self._model = projection, projection.model
        self._now, self._may_see = now, may_see

    def obstacle(self, prospect: Prospect) -> Cause:
        """What keeps it from simply waiting its turn. The status is OK if nothing does."""
        checks = self._dependency, self._begin_time, self._reservation, self._limit, self._closure
        if found := next(filter(None, (check(prospect) for check in checks)), None):
            return found
        if prospect.job.waiting.is_heterogeneous:
            return Cause(Status.BLOCKED, "all the components of a heterogeneous job start together")
        return Cause(Status.OK)

    def turn(self, prospect: Prospect, task: int) -> Cause:
        """Who is ahead of a pending job and why, and whose nodes it will get."""
        own, ending = prospect.place, self._ids(self._predecessors(task))
        ahead = list(self._ahead_of(own))
        count = sum(len(self._model.groups[each.group]) for each in ahead)
        whose = f"{_jobs(ending)} to end" if ending else "running jobs to free enough resources"
        if np.median(prospect.starts) <= self._model.problem.settings.interval and not ending:
            why = "Slurm should start it at its next pass"
        elif not ahead:
            why = f"it is next in line, and waits for {whose}"
        else:
            why = f"other jobs go first, {self._advantage(own, ahead)}"
            why += f"; it waits for {whose}" * bool(ending)
        if not all(self._may_see(each.resolved.demand.user) for each in ahead):
            return Cause(Status.OK, why, jobs=ending)
        why = (
            f"it is number {count + 1:,} in partition {own.resolved.partition}: {why}"
            if ahead
            else why
        )
        return Cause(Status.OK, why, jobs=ending, rank=count + 1)

    def _dependency(self, prospect: Prospect) -> Cause | None:
        if not prospect.waited_for:
            return None
        terms = dependencies_of(prospect.job)
        others = [self._model.groups[on.job][0] for on in prospect.waited_for]
        ids = tuple(dict.fromkeys(on.job_id for on in terms.conditions)) or self._ids(others)
        why = (
            f"it depends on {_jobs(ids)}"
            if terms.conditions
            else "it waits for the user's other jobs of the same name"
        )
        ready = self._projection.ready(prospect.waited_for, terms.needs_any)
        likely = None
        if ready.min() < np.inf:
            floor = min(prospect.floor, ready.min())
            likely = Odds.of(ready, floor, overtaking=0).curve().wait_at(0.5)
        if likely is None:
            why += ", for which no start is in sight"
        elif all(self._may_see(job.request.user) for job in others):
            event = "let it queue" if any(on.on_start for on in prospect.waited_for) else "finish"
            why += f", likely to {event} at {self._clock(likely)}"
        why += "; it starts only after a failure" * any(
            on.kind == "afternotok" for on in terms.conditions
        )
        return Cause(Status.DEFERRED, why, jobs=ids)

    def _begin_time(self, prospect: Prospect) -> Cause | None:
        job = prospect.job
        if not job.waiting.begin or job.waiting.begin <= self._now:
            return None
        until = clock(job.waiting.begin, self._now)
        why = f"its begin time, or the pause after a requeue, lasts until {until}"
        return Cause(Status.DEFERRED, why, f"scontrol update jobid={job.key.base_id} starttime=now")

    def _reservation(self, prospect: Prospect) -> Cause | None:
        if not (name := prospect.place.resolved.demand.layout.reservation):
            return None
        if self._model.moment + prospect.place.not_before > self._now:
            return Cause(
                Status.BLOCKED,
                f"its reservation {name} begins at {self._clock(prospect.place.not_before)}",
            )
        return Cause(Status.BLOCKED, f"it waits only for other jobs in the reservation {name}")

    def _limit(self, prospect: Prospect) -> Cause | None:
        model = self._model
        for cap, amount in model.claims_of(prospect.place, prospect.job):
            counter = model.counter_of(cap)
            if cap.most is None or model.in_use[counter] + amount <= cap.most:
                continue
            if amount > cap.most:
                why = f"it can never start: on its own it is over {_limit(cap)}"
                return Cause(Status.CANNOT_RUN, why, "ask for less")
            holders = [
                n for n in model.holders[counter] if self._may_see(model.groups[n][0].request.user)
            ]
            ids = self._ids(model.groups[number][0] for number in holders)
            if cap.setting == THROTTLE:
                fix = f"scontrol update jobid={prospect.job.key.base_id} arraytaskthrottle=N"
                return Cause(
                    Status.BLOCKED, "as many of its tasks run as the array allows at once", fix
                )
            fix = f"one of {_jobs(ids)}" if len(ids) > 1 else _jobs(ids) if ids else "one of them"
            fix += " must end first"
            if len(holders) == len(model.holders[counter]):
                first_end = self._projection.futures.ends[:, holders].min(axis=1)
                fix += f", likely at {self._clock(np.median(first_end))}"
            if cap.setting == "Licenses":
                return Cause(Status.OK, f"it waits for licences of {cap.tres}", fix, ids)
            return Cause(Status.BLOCKED, f"running jobs have reached {_limit(cap)}", fix, ids)
        return None

    def _closure(self, prospect: Prospect) -> Cause | None:
        """A reservation or an outage that it must wait out even on an empty cluster."""
        model, age = self._model, self._now - self._model.moment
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
        what = "maintenance" if found.reservation.is_maintenance else "a reservation"
        if found.begins <= age:
            return Cause(Status.BLOCKED, f"the nodes are under {what}, {until}")
        what = "the maintenance" if found.reservation.is_maintenance else what
        why, fix = f"the job cannot end before {what} at {self._clock(found.begins)}, {until}", ""
        minutes = (found.begins - age) // MINUTE - 2
        shorter = probe._replace(limit=minutes * MINUTE, not_after=age + MINUTE, rank=NEVER)
        if minutes > 0 and self._projection.futures.timelines[0].earliest(shorter)[0] < NEVER:
            why += f", unless its limit is {minutes} min or less"
            update = f"scontrol update jobid={prospect.job.key.base_id} timelimit={minutes}"
            fix = f"a limit that ends before then: {update}"
        return Cause(Status.BLOCKED, why, fix)

    def _ahead_of(self, own: Place) -> Iterable[Place]:
        """The jobs before it that compete for its partition now, each once."""
        seen = {own.group}
        for place in self._model.competing(own.resolved.partition):
            if place.order >= own.order:
                return
            if place.group not in seen:
                seen.add(place.group)
                yield place

    def _advantage(self, own: Place, ahead: list[Place]) -> str:
        """What most of the nearest jobs ahead owe their place to."""

        def of(other: Place) -> str:
            if other.order[:3] != own.order[:3]:
                return "since they can preempt it or have a reservation"
            if other.priority.total == own.priority.total:
                return "since they were submitted earlier"
            leads = {
                name: getattr(other.priority, name) - getattr(own.priority, name)
                for name in Priority._fields[1:]
            }
            best = max(leads, key=leads.__getitem__)
            return (
                f"with a higher priority for {_FACTORS[best]}"
                if leads[best] > 0
                else "with a higher priority"
            )

        reasons = [of(each) for each in ahead[:: 1 + len(ahead) // 100]]
        return max(dict.fromkeys(reasons), key=reasons.count)

    def _predecessors(self, task: int) -> list[Job]:
        """The last jobs to leave its nodes before it starts, in the median roll-out."""
        futures = self._projection.futures
        starts = futures.starts[: len(futures.timelines), task]
        timeline = futures.timelines[starts.argsort()[len(starts) // 2]]
        runs, nodes = timeline.runs, timeline.tables.parts[:, 0]
        if not len(own := np.flatnonzero(runs.task == task)):
            return []
        is_on_them = np.isin(nodes, nodes[runs.first_part[own[0]] : runs.end_part[own[0]]])
        counts = np.concatenate([[0], is_on_them.cumsum()])
        before = (counts[runs.end_part] > counts[runs.first_part]) & (
            runs.end <= runs.start[own[0]]
        )
        latest = np.flatnonzero(before)[np.argsort(-runs.end[before])]
        owners = timeline.tables.entries[runs.entry[latest], 0]
        return [
            self._model.groups[number][0]
            for number in owners[: runs.end_part[own[0]] - runs.first_part[own[0]]]
        ]

    def _ids(self, jobs: Iterable[Job]) -> tuple[int, ...]:
        known = (job for job in jobs if not is_new(job) and self._may_see(job.request.user))
        return tuple(sorted({job.key.base_id for job in known}))

    def _clock(self, time: float) -> str:
        return clock(max(self._now, self._model.moment + time), self._now)


def _jobs(ids: tuple[int, ...]) -> str:
    named = ", ".join(map(str, ids[:_MOST_NAMED]))
    return f"job{'s' * (len(ids) > 1)} {named}" + " and more" * (len(ids) > _MOST_NAMED)


def _limit(cap: Cap) -> str:
    unit = _UNITS.get(cap.tres, cap.tres) + " times minutes" * cap.is_in_run_minutes
    return f"the limit of {cap.owner} ({cap.setting}: {cap.most:,} {unit})"
