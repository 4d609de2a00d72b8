import pytest

from swhen.jobs.curve import WaitCurve
from swhen.jobs.forecast import Forecast, RunTime, Status
from swhen.jobs.wording import clock, percent, sentences, span

EVENING = 1_767_297_600  # 2026-01-01 20:00 UTC


def test_a_forecast_in_words():
    curve = WaitCurve((0.1,) * 4 + (0.1, 0.2, 0.3, 0.5, 0.7, 0.9) + (1.0,) * 5)
    assert sentences(Forecast(Status.OK, EVENING, wait=curve, run_time=RunTime(600, 900))) == [
        "likely to start in about 2.1 h; 90% by tomorrow 04:32",
        "odds of starting within 10 min 10% | 1 h 29% | 6 h 80% | 1 day >99%",
        "jobs like this one run about 10 min; likely to finish around 22:18",
    ]


@pytest.mark.parametrize(
    ("level", "words"),
    [
        (0.4, "likely to wait more than 11 days"),
        (0.6, "likely to start within a minute; it could take more than 11 days"),
    ],
)
def test_no_time_is_given_for_odds_that_the_curve_does_not_reach(level, words):
    assert sentences(Forecast(Status.OK, EVENING, wait=WaitCurve((level,) * 15)))[0] == words


@pytest.mark.parametrize("moment", [EVENING + 9_999_999 * 86400, 2**63 - 1, float("inf")])
def test_a_time_beyond_the_calendar(moment):
    assert clock(moment, EVENING) == "a date after the year 9998"


def test_without_odds_there_is_only_the_reason():
    assert sentences(Forecast(Status.STALE, EVENING, "it is old")) == ["no odds: it is old"]


def test_rounding_never_shows_sixty_minutes_or_certainty():
    assert [span(s) for s in (59.7, 3590, 86_000, 130_000)] == ["1 min", "1 h", "1 day", "1.5 days"]
    assert span(2_912_080 * 86400) == "2,912,080 days"
    assert [percent(p) for p in (0, 0.5, 0.999)] == ["<1%", "50%", ">99%"]
