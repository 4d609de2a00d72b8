"""The dispatch policy. The simulator and the daemon both call it; it reads no clock or cluster."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Generic, TypeVar

from swhen.dispatch import engine as spec
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.decision import SHORTEST_RUN, Decision, PlacementRule
from swhen.dispatch.engine import MAX_JOB, ONE, Assignment, Engine, EngineType, priority
from swhen.dispatch.estimates import Estimate, code_of
from swhen.dispatch.listing import Listed
from swhen.dispatch.machines import Machine
from swhen.dispatch.outlook import Outlook, choose
from swhen.dispatch.settings import START_SECONDS, Settings
from swhen.dispatch.tick import TickTuner
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Request
from swhen.runtime.model import RunTimeModel

Key = TypeVar("Key", bound=Hashable)
_OPEN = PlacementRule.BUSY, PlacementRule.FULL, PlacementRule.NO_BETTER


class Dispatcher(Generic[Key]):
    """Places and ranks jobs. Call `place` as each becomes eligible, and `withdraw` at its end.

    A job that starts stays listed, since it still loads its partition. One thread at a time.
    """

    def __init__(
        self, machines: Sequence[Machine], settings: Settings, engine: EngineType = CpuEngine
    ) -> None:
        if not 1 <= len(machines) <= spec.MAX_MACHINES:
            raise SwhenError(
                f"dispatch needs 1 to {spec.MAX_MACHINES} partitions, not {len(machines)}"
            )
        self.machines, self.settings = tuple(machines), settings
        self._index = {machine.name: index for index, machine in enumerate(machines)}
        self._tuner = TickTuner()
        self.tick = settings.tick or self._tuner.tick
        self._engine: Engine = engine(len(machines), settings.depth, round(settings.alpha * ONE))
        self._has_forest = False
        self._now = 0
        self._next_id = 0
        self._ids: dict[Key, int] = {}
        self._keys: dict[int, Key] = {}

    def load(self, model: RunTimeModel) -> None:
        """Serve a new model from the next job on."""
        self._engine.load(model.forest, [code_of(machine, model) for machine in self.machines])
        self._has_forest = True

    def place(
        self,
        key: Key,
        request: Request,
        estimate: Estimate,
        now: int,
        *,
        allowed: Sequence[str],
        idle: Collection[str] | None = None,
        queued_at: int | None = None,
        outlooks: Mapping[str, Outlook] | None = None,
    ) -> Decision:
        """Choose among `allowed`, the partitions where the job both may and can run.

        With an outlook for each of them, only those compete that are clearly better than the first
        to start it. Without, `idle` may name those with room to start it at once, and only they
        compete. If none competes it keeps them all. Its wait counts from `queued_at`, or from now.
        Placing a job again replaces the earlier decision.
        """
        if not allowed or any(name not in self._index for name in allowed):
            known = ",".join(self._index)
            raise SwhenError(f"a job's partitions must be among {known}, not {','.join(allowed)!r}")
        self._advance(now)
        self.withdraw(key)
        if outlooks:
            shares = {name: self.machines[self._index[name]].share(request) for name in allowed}
            choice = choose(outlooks, shares)
            passing, otherwise = choice.better, [choice.first]
        else:
            passing, otherwise = [n for n in allowed if idle is None or n in idle], list(allowed)
        rivals = [self._index[name] for name in passing or otherwise]
        weight = self.settings.weight(request)
        machine, _, times = self._submit(key, weight, request, estimate, rivals)

        rule = self._rule(len(allowed), len(passing), machine is not None, bool(outlooks))
        best = min(rivals, key=times.__getitem__) if machine is None else machine
        time, name = times[best], self.machines[best].name
        since, guard = now if queued_at is None else queued_at, self.settings.guard
        patience = self.settings.patience
        if outlooks and passing:
            patience = int(min(START_SECONDS + outlooks[name].wait + choice.gain, guard))
        shortest = max(estimate.shortest or estimate.seconds, SHORTEST_RUN)
        favours = self.settings.favour_short
        decision = Decision(
            partitions=tuple(allowed) if rule in _OPEN else (name,),
            allowed=tuple(allowed),
            rule=rule,
            weight=weight,
            processing_time=time * self.tick,
            shortest_run=shortest if favours else None,
            priority=priority(weight, time) / ONE / self.tick / (shortest if favours else 1),
            overdue_at=since + guard,
            confined_until=since + patience,
        )
        if self.settings.tick is None:
            self._tuner.observe(max(1, estimate.seconds) * self.machines[best].share(request))
            if self._tuner.tick != self.tick:
                self._change_tick(self._tuner.tick)
        return decision

    def withdraw(self, key: Key) -> None:
        """Forget a job. One that was never placed, or has been released, is passed over."""
        if (job := self._ids.pop(key, None)) is not None:
            del self._keys[job]
            self._engine.cancel(job)

    def schedules(self, now: int) -> dict[str, list[Listed[Key]]]:
        """Each partition's virtual schedule, head first."""
        self._advance(now)
        return {
            name: [
                Listed(self._keys[job], weight, time * self.tick, work * self.tick)
                for job, weight, time, work in slots
            ]
            for name, slots in zip(self._index, self._engine.schedules(), strict=True)
        }

    def _submit(
        self, key: Key, weight: int, request: Request, estimate: Estimate, rivals: Sequence[int]
    ) -> Assignment:
        job, mask = self._new_id(), sum({1 << index for index in rivals})
        whole = max(1, estimate.seconds) / self.tick
        if estimate.features is not None and self._has_forest:
            scales = [
                min(int(whole * m.share(request) * ONE), spec.MAX_SCALE) for m in self.machines
            ]
            placement = self._engine.dispatch(job, weight, estimate.features, scales, mask)
        else:
            times = [_clamp(whole * m.share(request) / m.speed) for m in self.machines]
            placement = self._engine.submit(job, weight, times, mask)
        if placement.machine is not None:
            self._ids[key], self._keys[job] = job, key
        return placement

    def _new_id(self) -> int:
        """An engine's ids have 32 bits, so they come round, passing over those still listed."""
        while True:
            job, self._next_id = self._next_id, (self._next_id + 1) & MAX_JOB
            if job not in self._keys:
                return job

    def _rule(self, allowed: int, passing: int, is_listed: bool, by_finish: bool) -> PlacementRule:
        if allowed == 1:
            return PlacementRule.ONLY
        if by_finish:
            return PlacementRule.SOONER if passing else PlacementRule.NO_BETTER
        if not passing and not self.settings.choose_when_busy:
            return PlacementRule.BUSY
        if not is_listed:
            return PlacementRule.FULL
        return PlacementRule.IDLE if 0 < passing < allowed else PlacementRule.CHEAPEST

    def _advance(self, now: int) -> None:
        if now > self._now:
            ticks = int(now / self.tick) - int(self._now / self.tick)
            self._now = now
            for release in self._engine.advance(min(ticks, spec.MAX_TICKS)):
                del self._ids[self._keys.pop(release.job)]

    def _change_tick(self, tick: float) -> None:
        """List every job again where it is, with what is left of its time in the new ticks."""
        for machine, slots in enumerate(self._engine.schedules()):
            for job, weight, time, work in slots:
                times = [_clamp((time - work) * self.tick / tick)] * len(self.machines)
                self._engine.cancel(job)
                self._engine.submit(job, weight, times, 1 << machine)
        self.tick = tick


def _clamp(ticks: float) -> int:
    return min(max(int(ticks), 1), spec.MAX_TIME)
