"""The smaller feature extractors, each on a queue that can be worked out by hand."""

import time
from datetime import UTC, datetime

import pytest

from features.queues import LOG, NOW, ask, job, reading
from swhen.features.backlog import Backlog
from swhen.features.clock import Clock
from swhen.features.extractor import LOOKBACK, UNKNOWN
from swhen.features.fair_share import FairShare
from swhen.features.headroom import Headroom
from swhen.features.priority import Priority
from swhen.features.recent_waits import RecentWaits
from swhen.features.request import RequestFeatures
from swhen.features.reservations import Reservations
from swhen.features.state import QueueState
from swhen.jobs.site import Reservation, Site
from swhen.jobs.units import DAY, HOUR


@pytest.mark.parametrize("zone", ["UTC", "JST-9"])
def test_the_clock_ignores_the_time_zone(zone):
    tuesday = int(datetime(2024, 1, 2, 6, 30, tzinfo=UTC).timestamp())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = QueueState(LOG, [Clock]).features(ask(), tuesday)
    time.tzset()
    assert found == [6.5, 30.5]


def test_request_features():
    found = reading(RequestFeatures, [], cpus=4, memory_mb=1000, gpus=2, partition="a,b")
    assert list(found.values())[:5] == [0, 2, 1000, 250, 2]


def test_recent_waits_are_kept_by_group():
    jobs = [job(403, 400), job(315, 300), job(1123, 100, user="bob", cpus=64)]
    found = reading(RecentWaits, jobs)
    assert (found["all_last_wait"], found["all_since_start"]) == (1023, 100)
    assert (found["user_last_wait"], found["user_since_start"]) == (15, 300)
    assert found["twin_few_waits"] == found["size_many_waits"] == 7
    assert found["twin_start_gap"] == 400 / 2


def test_recent_waits_count_the_last_5_and_the_last_30():
    waits = [5000] * 4 + [63] * 25 + [0] * 5
    found = reading(RecentWaits, [job(99 - at + wait, 99 - at) for at, wait in enumerate(waits)])
    assert (found["all_few_waits"], found["all_many_waits"]) == (0, 31)


def test_cancelled_jobs_and_old_starts_are_no_recent_waits():
    found = reading(RecentWaits, [job(100, None, 50), job(LOOKBACK + 9, LOOKBACK)])
    assert set(found.values()) == {UNKNOWN}


def test_the_backlog_is_split_by_size_and_user():
    jobs = [
        job(900, cpus=64, user="bob"),
        job(800, cpus=2, time_limit=DAY, user="bob"),
        job(700, partition="long"),
        job(600, cpus=4),
        job(500, cpus=1, user="bob"),
        job(400, gpus=1, user="bob"),
        job(999, 300),
    ]
    found = list(reading(Backlog, jobs, cpus=4).values())
    assert [found[at : at + 4] for at in range(0, 24, 4)] == [
        [4, 900, 600, 500],
        [3, 800, 600, 500],
        [2, 600, 500, 500],
        [2, 900, 600, 600],
        [2, 700, 600, 600],
        [1, 600, 600, 600],
    ]


def test_headroom_finds_a_users_quota():
    earlier = [job(DAY, 5 * HOUR, 2 * HOUR, cpus=2) for _ in range(5)]
    present = [job(99, 99, cpus=2), job(99, 99, cpus=30, user="bob"), job(50, cpus=2)]
    found = reading(Headroom, earlier + present, cpus=2)
    assert (found["user_jobs_room_hour"], found["user_jobs_room_day"]) == (1 - 3, 5 - 3)
    assert (found["user_cpus_room_weeks"], found["sys_cpus_room_day"]) == (10 - 6, -2)


def test_a_handover_within_one_second_is_no_peak():
    jobs = [job(300, 300, 200, cpus=8), job(300, 200, 100, cpus=8)]
    assert reading(Headroom, jobs, cpus=8)["sys_cpus_room_day"] == 0


def test_usage_halves_in_a_week_and_lasts_for_four():
    def used(days_ago, **fields):
        return job(days_ago * DAY + 100, days_ago * DAY + 100, days_ago * DAY, **fields)

    jobs = [used(1, account="x"), used(8, user="bob", account="x"), used(15, user="cy", cpus=2)]
    found = reading(FairShare, [*jobs, used(28, cpus=99)], account="x")
    assert found == pytest.approx({"user_share": 0.5, "account_share": 0.75}, abs=0.001)


def test_priority_is_that_of_the_users_latest_start():
    others = [job(99, 50, priority=priority, user="bob") for priority in (10, 30)]
    jobs = [*others, job(99, 40, priority=90), job(99, 30, priority=20), job(9, priority=99)]
    assert reading(Priority, jobs) == {"user_priority": 20, "user_priority_rank": 0.5}
    assert set(reading(Priority, jobs, user="new").values()) == {UNKNOWN}


@pytest.mark.parametrize(
    ("limit", "expected"), [(HOUR, [2, 2, 0, 0, 50]), (HOUR + 1, [2, 9, 1, HOUR, DAY])]
)
def test_a_reservation_clashes_only_with_jobs_that_would_run_into_it(limit, expected):
    reservations = (
        Reservation("over", NOW - 99, NOW, nodes=50),
        Reservation("course", NOW - 10, NOW + 50, nodes=2),
        Reservation("repair", NOW + HOUR, NOW + DAY, nodes=9, is_maintenance=True),
    )
    found = reading(Reservations, [], Site(reservations=reservations), time_limit=limit)
    assert list(found.values()) == expected
