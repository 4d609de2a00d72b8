from dataclasses import replace

import pytest

from swhen.brokering.plans import rank_plans
from swhen.brokering.selection import select_queue
from swhen.client import (
    Criteria,
    Forecast,
    Placement,
    Plan,
    Queue,
    Request,
    RunTime,
    Status,
    Submission,
    SwhenError,
    WaitCurve,
)
from swhen.jobs.curve import HORIZONS, LEVELS


def forecast(*odds):
    curve = WaitCurve((*odds, *odds[-1:] * (15 - len(odds))))
    request = Request(partition="main", time_limit=7200, cpus=10)
    return Forecast(Status.OK, 0, "", request, curve, RunTime(3600, 7200), snapshot_age=len(odds))


FORECASTS = {
    "quick": forecast(0.6, 0.7, 0.7, 0.8),
    "sure": forecast(0.1, 0.5, 0.95),
    "down": Forecast(Status.STALE, 0, "it is old"),
}
QUEUES = [Queue(*item) for item in FORECASTS.items()]


@pytest.mark.parametrize(
    ("deadline", "probability", "choice"),
    [
        (60, None, ("quick", 0.6, 60)),
        (240, None, ("sure", 0.95, 240)),
        (None, 0.6, ("quick", 0.6, 60)),
        (None, 0.95, ("sure", 0.95, 240)),
        (240, 0.9, ("sure", 0.95, 240)),
    ],
)
def test_a_queue_is_chosen(deadline, probability, choice):
    selection = select_queue(QUEUES, deadline, probability)
    assert (selection.chosen.site, selection.probability, selection.seconds) == choice


@pytest.mark.parametrize(
    ("queues", "deadline", "probability", "reason"),
    [
        (QUEUES, 60, 0.9, "no queue reaches 90%: quick/main has the best odds of a start within 1"),
        (QUEUES, None, 0.99, "no queue's odds ever reach 99%"),
        (QUEUES, None, None, "neither a deadline nor odds were given"),
        (QUEUES[2:], 60, None, "no queue has odds for the job"),
    ],
)
def test_without_a_choice_there_are_a_reason_and_all_curves(queues, deadline, probability, reason):
    selection = select_queue(queues, deadline, probability)
    assert (selection.chosen, selection.queues) == (None, tuple(queues))
    assert selection.reason.startswith(reason)


def part(site, run_time=None, energy=None):
    return Placement(Submission(), site, run_time, energy)


def rank(plans, **criteria):
    plans = [Plan(name, tuple(parts)) for name, parts in plans.items()]
    return rank_plans(plans, Criteria(**criteria), lambda each: FORECASTS[each.site])


def test_a_coupled_job_starts_with_its_last_part_and_ends_with_its_longest():
    (score,) = rank(
        {"both": [part("quick", 1800, 2), part("sure", None, 3)]}, certainty=0.35
    ).feasible
    assert score.wait == pytest.approx(120)  # 0.7 * 0.5
    assert (score.time_to_completion, score.cost) == pytest.approx((3720, 3720 / 3600))
    assert (score.core_hours, score.energy_kwh, score.snapshot_age) == (15, 5, 4)


def test_a_sharp_forecast_stays_sharp_in_a_plan():
    odds = tuple(float(horizon > 5100) for horizon in HORIZONS)
    curve = WaitCurve(odds, tuple(5000 + 100 * level for level in LEVELS))
    sharp = replace(FORECASTS["sure"], wait=curve)
    plan = Plan("two", (part("east"), part("west")))
    (score,) = rank_plans([plan], Criteria(certainty=0.81), lambda _: sharp).feasible
    assert score.wait == pytest.approx(5090, abs=1)  # 0.9 * 0.9


@pytest.mark.parametrize(
    ("criteria", "best"),
    [
        ({}, "fast"),
        ({"energy_weight": 1}, "frugal"),
        ({"energy_weight": 1, "time_weight": 10}, "fast"),
        ({"energy_weight": 1, "due_in": 3600, "lateness_weight": 10}, "fast"),
        ({"energy_weight": 1, "due_in": 9000, "lateness_weight": 10}, "frugal"),
        ({"core_hours_weight": 1}, "fast"),
    ],
)
def test_weights_decide(criteria, best):
    plans = {"fast": [part("quick", 1800, 9)], "frugal": [part("sure", 7000, 1)]}
    assert rank(plans, **criteria).feasible[0].name == best


@pytest.mark.parametrize(
    ("placement", "criteria", "reason"),
    [
        (part("down"), {}, "at down: it is old"),
        (part("sure", 9000), {}, "at sure: a part runs 2.5 h, past its limit, 2 h"),
        (part("quick"), {"certainty": 0.9}, "its odds stay below 90% for 11 days"),
        (
            part("sure"),
            {"energy_weight": 1},
            "energy counts, and not every placement states its own",
        ),
        (part("sure", 60, 5), {"max_energy_kwh": 4}, "it takes 5 kWh, over the limit of 4 kWh"),
        (part("sure"), {"max_time": 600}, "it takes 1 h, over the limit of 10 min"),
        (
            part("sure"),
            {"max_core_hours": 9},
            "it takes 10 core-hours, over the limit of 9 core-hours",
        ),
    ],
)
def test_an_infeasible_plan_is_dropped_with_the_reason(placement, criteria, reason):
    ranking = rank({"only": [placement]}, **criteria)
    assert (ranking.feasible, [each.reason for each in ranking.dropped]) == ((), [reason])


def test_nonsense_is_refused():
    with pytest.raises(SwhenError, match="time_weight must be zero or more, not -1"):
        rank({"a": [part("sure")]}, time_weight=-1)
    with pytest.raises(SwhenError, match="plan 'a' must have at least one placement"):
        rank({"a": []})
    with pytest.raises(SwhenError, match="a probability must be above 0 and at most 1, not 90"):
        select_queue(QUEUES, probability=90)
