"""Where the timeline and the chart of odds put things."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swhen.jobs.advice import Outlook
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.units import DAY, HOUR
from swhen.web import odds_chart
from swhen.web.timeline import Timeline, chains

NOW = 20_000 * DAY + 21 * HOUR
CURVE = WaitCurve(tuple(min(1, horizon / HORIZONS[7]) for horizon in HORIZONS))


def outlook(job_id=1, **fields):
    return Outlook(job_id, "PENDING", Forecast(Status.OK, NOW, wait=CURVE), **fields)


def hours(**times):
    return {name: NOW + count * HOUR for name, count in times.items()}


def test_bars_and_ticks_share_one_scale():
    job = outlook(**hours(start=1, start_bound=2, finish_early=3, finish=4, finish_bound=5))
    timeline = Timeline([job], NOW)
    bars, ticks = timeline.bars(job), {label: place for place, label in timeline.ticks()}
    assert list(ticks) == ["22:00", "tomorrow"]
    hour = ticks["22:00"]
    assert bars.run == pytest.approx((hour, 4 * hour), abs=0.05)
    assert bars.start == pytest.approx((hour * CURVE.wait_at(0.1) / HOUR, 2 * hour), abs=0.05)
    assert bars.finish == pytest.approx((ticks["tomorrow"], 5 * hour), abs=0.05)


def test_a_job_with_no_start_has_no_bars_and_a_far_bound_runs_off_the_edge():
    held = replace(outlook(), forecast=Forecast(Status.DEFERRED, NOW))
    job = outlook(**hours(start=1, finish=2, finish_bound=200))
    timeline = Timeline([held, job], NOW)
    assert timeline.bars(held) == (None, None, None)
    assert timeline.bars(job).run.right > 45
    assert timeline.bars(job).start.right == timeline.bars(job).finish.right == 100


@given(st.lists(st.none() | st.integers(NOW - DAY, 2**40), min_size=5, max_size=5))
def test_any_times_stay_on_the_axis(times):
    names = "start", "start_bound", "finish_early", "finish", "finish_bound"
    timeline = Timeline([job := outlook(**dict(zip(names, times, strict=True)))], NOW)
    assert all(0 <= span.left <= span.right <= 100 for span in timeline.bars(job) if span)
    assert len(timeline.ticks()) <= 5


def test_dependencies_join_jobs_whichever_way_they_point():
    depends_on = {1: (), 2: (), 3: (1, 99), 4: (6,), 5: (3, 4), 6: (), 7: (99,)}
    found = chains([outlook(job_id, depends_on=others) for job_id, others in depends_on.items()])
    assert [[job.job_id for job in chain] for chain in found] == [[1, 3, 4, 5, 6], [2], [7]]


def test_the_line_of_odds_passes_through_those_that_are_written_under_it():
    chart = odds_chart.of(CURVE)
    points = [tuple(map(float, point.split(","))) for point in chart.line.split()]
    for place, wait, odds in chart.ticks:
        _, height = min(points, key=lambda point: abs(point[0] - place))
        assert odds == CURVE.probability_within(wait) == pytest.approx(1 - height / 100, abs=0.02)
