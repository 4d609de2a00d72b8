"""Ranking plans for a coupled job by energy, time to completion and core-hours.

A coupled job starts when its last part does, and ends when its longest part does. The parts' waits
are taken as independent, which is too hopeful for parts that compete for the same nodes.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

from swhen.jobs.brokering import Criteria, DroppedPlan, Placement, Plan, PlanRanking, PlanScore
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.units import HOUR
from swhen.jobs.wording import span


class _InfeasibleError(Exception):
    pass


def rank_plans(
    plans: Sequence[Plan], criteria: Criteria, forecast: Callable[[Placement], Forecast]
) -> PlanRanking:
    _check(plans, criteria)
    feasible, dropped = [], []
    for plan in plans:
        try:
            feasible.append(_score(plan, criteria, [forecast(part) for part in plan.placements]))
        except _InfeasibleError as error:
            dropped.append(DroppedPlan(plan.name, str(error)))
    return PlanRanking(tuple(sorted(feasible, key=lambda score: score.cost)), tuple(dropped))


def _check(plans: Sequence[Plan], criteria: Criteria) -> None:
    amounts = list(vars(criteria).items())
    for plan in plans:
        if not plan.placements:
            raise SwhenError(f"plan {plan.name!r} must have at least one placement")
        for part in plan.placements:
            amounts += [("run_time", part.run_time), ("energy_kwh", part.energy_kwh)]
    for name, amount in amounts:
        if amount is not None and not 0 <= amount < math.inf:
            raise SwhenError(f"{name} must be zero or more, not {amount}")
    if criteria.certainty is not None and not 0 < criteria.certainty <= 1:
        raise SwhenError(f"certainty must be above 0 and at most 1, not {criteria.certainty}")


def _score(plan: Plan, criteria: Criteria, forecasts: Sequence[Forecast]) -> PlanScore:
    parts = [_part(*pair) for pair in zip(plan.placements, forecasts, strict=True)]
    curves, run_times, cpus = zip(*parts, strict=True)
    certainty = criteria.certainty or 0.5
    if (wait := _wait_for_all(curves, certainty)) is None:
        raise _InfeasibleError(f"its odds stay below {certainty:.0%} for {span(HORIZONS[-1])}")
    time = wait + max(run_times)
    core_hours = sum(n * run_time for n, run_time in zip(cpus, run_times, strict=True)) / HOUR
    energies = [part.energy_kwh for part in plan.placements if part.energy_kwh is not None]
    energy = sum(energies) if len(energies) == len(parts) else None
    if energy is None and (criteria.energy_weight or criteria.max_energy_kwh is not None):
        raise _InfeasibleError("energy counts, and not every placement states its own")

    limits: list[tuple[float, float | None, Callable[[float], str]]] = [
        (energy or 0, criteria.max_energy_kwh, "{:g} kWh".format),
        (time, criteria.max_time, span),
        (core_hours, criteria.max_core_hours, "{:g} core-hours".format),
    ]
    for amount, most, spell in limits:
        if most is not None and amount > most:
            raise _InfeasibleError(f"it takes {spell(amount)}, over the limit of {spell(most)}")
    cost = _cost(criteria, energy or 0, time, core_hours)
    age = max(forecast.snapshot_age for forecast in forecasts)
    return PlanScore(plan.name, cost, wait, time, core_hours, energy, age)


def _wait_for_all(curves: Sequence[WaitCurve], certainty: float) -> float | None:
    def odds(seconds: int) -> float:
        return math.prod(curve.probability_within(seconds) for curve in curves)

    if not any(curve.quantiles for curve in curves):
        return WaitCurve(tuple(map(odds, HORIZONS))).wait_at(certainty)
    wait = bisect_left(range(HORIZONS[-1] + 1), certainty, key=odds)
    return wait if wait <= HORIZONS[-1] else None


def _part(placement: Placement, forecast: Forecast) -> tuple[WaitCurve, float, int]:
    """Its odds, run time and CPUs."""
    place = f"at {placement.site}: " if placement.site else ""
    if forecast.wait is None or forecast.request is None:
        raise _InfeasibleError(f"{place}{forecast.reason}")
    limit, run_time = forecast.request.time_limit, placement.run_time
    if run_time is None:
        run_time = forecast.run_time.median if forecast.run_time else limit
    if run_time is None:
        raise _InfeasibleError(f"{place}a part has neither a run time nor a time limit")
    if limit and run_time > limit:
        raise _InfeasibleError(
            f"{place}a part runs {span(run_time)}, past its limit, {span(limit)}"
        )
    return forecast.wait, run_time, forecast.request.cpus or 1


def _cost(criteria: Criteria, energy: float, time: float, core_hours: float) -> float:
    has_weights = criteria.energy_weight or criteria.time_weight or criteria.core_hours_weight
    late = 0 if criteria.due_in is None else max(0, time - criteria.due_in)
    return (
        criteria.energy_weight * energy
        + (criteria.time_weight if has_weights else 1) * time / HOUR
        + criteria.core_hours_weight * core_hours
        + criteria.lateness_weight * late / HOUR
    )
