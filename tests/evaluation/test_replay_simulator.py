"""The simulator on cases worked out by hand, and against a plain reading of EASY."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import job
from swhen.dispatch.machines import Machine
from swhen.dispatch.settings import Settings
from swhen.evaluation.simulation.results import ReplayResult
from swhen.evaluation.simulation.runner import run_trace
from swhen.evaluation.simulation.scenario import (
    OrderingPolicy,
    PlacementPolicy,
    RunTimeSource,
    Scenario,
)
from swhen.evaluation.simulation.trace import Trace
from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.history.formats import read_log
from swhen.jobs.errors import SwhenError
from swhen.jobs.site import Site
from swhen.jobs.units import DAY
from swhen.sched.fifo import Task, schedule

TWO_SPEEDS = Machine("slow", 4, speed=0.5), Machine("fast", 4, speed=2)


def trace_of(*rows, machines=(), **asked):
    """Each row is a submit time, CPUs, a limit and a run time. The cluster has 4 CPUs."""
    jobs = [
        job(number, submit, submit, submit + run, cpus=cpus, time_limit=limit, **asked)
        for number, (submit, cpus, limit, run) in enumerate(rows)
    ]
    return Trace.of(jobs, Site(total_cpus=4), machines)


def scenario(policy, run_times="limits", placement="first-to-start", **settings):
    return Scenario(
        OrderingPolicy(policy),
        RunTimeSource(run_times),
        PlacementPolicy(placement),
        Settings(**settings),
    )


def starts(trace, *choices, **settings):
    return run_trace(trace, scenario(*choices, **settings)).start.tolist()


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        (("fcfs",), [1, 101, 201, 201]),
        (("easy",), [1, 101, 201, 4]),
        (("easy", "exact"), [1, 101, 3, 13]),
    ],
)
def test_a_job_fills_a_hole_only_if_it_is_expected_to_end_in_time(choices, expected):
    trace = trace_of((1, 3, 100, 100), (2, 4, 100, 100), (3, 1, 500, 10), (4, 1, 50, 50))
    assert starts(trace, *choices) == expected


def test_a_job_that_outruns_its_estimate_is_then_expected_to_reach_its_limit():
    trace = trace_of((1, 1, 99, 10), (20, 3, 1000, 900), (21, 4, 99, 50), (25, 1, 99, 50))
    assert starts(trace, "easy", "last-two") == [1, 20, 920, 30]


@pytest.mark.parametrize(("limit", "start"), [(DAY, 401), (150, 201)])
def test_wspt_lets_short_jobs_pass_a_long_one_until_the_starvation_limit(limit, start):
    shorts = [(time, 4, 100, 100) for time in (90, 190, 290)]
    trace = trace_of((1, 4, 100, 100), (2, 4, 5000, 5000), *shorts)
    assert starts(trace, "wspt", guard=limit)[1] == start


def test_wspt_backfills_by_limits_whatever_it_orders_by():
    trace = trace_of((1, 3, 100, 100), (2, 4, 10, 10), (3, 1, 500, 90))
    assert starts(trace, "wspt", "exact") == [1, 101, 111]


@pytest.mark.parametrize(
    ("placement", "machines", "expected"),
    [
        ("first-to-start", [0, 1, 1, 0], [1, 2, 52, 1000]),
        ("round-robin", [0, 1, 0, 1], [1, 2, 201, 1000]),
        ("wspt", [1, 0, 1, 1], [1, 2, 51, 1000]),
        ("expected-finish", [1, 1, 0, 1], [1, 51, 3, 1000]),
    ],
)
def test_each_placement_on_a_slow_and_a_fast_partition(placement, machines, expected):
    trace = trace_of(*((time, 4, 100, 100) for time in (1, 2, 3, 1000)), machines=TWO_SPEEDS)
    played = run_trace(trace, scenario("easy", "limits", placement))
    assert (played.machine.tolist(), played.start.tolist()) == (machines, expected)
    assert played.run_time.tolist() == [(200, 50)[machine] for machine in machines]


def test_a_job_that_was_sent_to_wait_wrongly_gets_its_list_back():
    """By the last two runs the fast partition is free at 1,025. It is, at 11,000."""
    rows = (1, 4, 100, 50), (1000, 4, 20_000, 20_000), (1001, 4, 100, 100)
    trace = trace_of(*rows, machines=TWO_SPEEDS)
    played = run_trace(trace, scenario("wspt", "last-two", "expected-finish"))
    assert played.machine.tolist() == [1, 1, 0]
    assert played.start[2] == 1001 + 120 + (100 - 25)


def test_a_job_keeps_to_the_partition_that_the_log_names():
    trace = trace_of((1, 1, 9, 9), machines=TWO_SPEEDS, partition="slow")
    assert run_trace(trace, scenario("wspt", "exact", "wspt")).machine.tolist() == [0]


def test_the_figures():
    jobs = [
        job(1, 100, 100, 300, cpus=4, time_limit=100, account="a"),
        job(2, 120, 120, 125, cpus=1, account="b"),
    ]
    weighted = scenario("easy", account_weights={"b": 25})
    figures = ReplayResult.of(Trace.of(jobs, Site(total_cpus=4)), weighted).figures
    assert (figures.mean_wait, figures.max_wait) == (40, 80)
    assert figures.mean_bounded_slowdown == (1 + 85 / 10) / 2
    assert figures.weighted_flow_time == (100 * 100 + 25 * 85) / 125
    assert figures.utilisation == pytest.approx(405 / (4 * 105))
    assert figures.by_size == {"1": figures.by_account["b"], "2-4": figures.by_account["a"]}


def test_jobs_that_cannot_be_replayed_are_counted():
    jobs = [job(1, 1), job(2, 2, 2, 9, time_limit=None, cpus=3), job(3, 3, 3, 9, cpus=2)]
    trace = Trace.of(jobs, Site())
    assert trace.left_out == {"with no run time": 1, "with no time limit": 1}
    assert trace.machines[0].cpus == 5
    assert [each.run_time for each in Trace.of(jobs, Site(), default_limit=4).arrivals] == [4, 6]
    with pytest.raises(SwhenError, match="1 too large for any partition"):
        Trace.of(jobs, Site(total_cpus=1))


def plain_easy(tasks, capacity):
    """Every second, looking at every job."""
    begun = {}

    def fits(number, when, by_limit, besides=()):
        ends = {
            n: at + (tasks[n].limit if by_limit else tasks[n].run_time) for n, at in begun.items()
        }
        held = [n for n, at in begun.items() if at + tasks[n].run_time > now and ends[n] > when]
        together = [tasks[n].demand for n in (number, *besides, *held)]
        return all(sum(each[name] for each in together) <= capacity[name] for name in capacity)

    for now in range(sum(task.run_time for task in tasks) + tasks[-1].submit):
        head = None
        for number, task in enumerate(tasks):
            if number in begun or task.submit > now:
                continue
            if not fits(number, now, False):
                if head is None:
                    head, promised = (
                        number,
                        next(t for t in range(now, 999) if fits(number, t, True)),
                    )
            elif (
                head is None or now + task.limit <= promised or fits(head, promised, True, [number])
            ):
                begun[number] = now
    return [begun[number] for number in range(len(tasks))]


@given(st.lists(st.tuples(*(st.integers(0, most) for most in (9, 3, 6, 3, 2))), min_size=8))
def test_the_simulator_agrees_with_a_plain_reading_of_easy(rows):
    tasks = [
        Task(submit, (2, 4, 4, 7)[limit], min(1 + run, (2, 4, 4, 7)[limit]), {"c": 1 + c, "g": g})
        for submit, limit, run, c, g in sorted(rows, key=lambda row: row[0])
    ]
    assert schedule(tasks, {"c": 4, "g": 2}) == plain_easy(tasks, {"c": 4, "g": 2})


def test_the_predictor_learns_only_from_the_simulated_past():
    jobs = synthesize(EXAMPLE_SITE, 8, seed=1, end=1_700_000_000)
    trace, ours = Trace.of(jobs, Site(total_cpus=700)), scenario("wspt", "predicted", "wspt")
    played = run_trace(trace, ours)
    cut = trace.arrivals[-200].time
    altered = [
        arrival._replace(run_time=arrival.limit) if end > cut else arrival
        for arrival, end in zip(trace.arrivals, played.start + played.run_time, strict=True)
    ]
    other = run_trace(replace(trace, arrivals=altered), ours)
    before = played.start <= cut
    assert np.array_equal(other.start[before], played.start[before])
    assert not np.array_equal(other.start, played.start)
    assert not np.array_equal(starts(trace, "wspt", "last-two", "wspt"), played.start)


@pytest.mark.parametrize(("log", "published"), [("KTH", (92.58, 71.72)), ("CTC", (49.57, 37.17))])
def test_easy_gives_the_slowdowns_of_gaussier_et_al(real_log, log, published):
    trace = Trace.of(*read_log(real_log(log)))
    found = [ReplayResult.of(trace, scenario("easy", each)).figures for each in ("limits", "exact")]
    assert [each.mean_bounded_slowdown for each in found] == pytest.approx(published, rel=0.02)
