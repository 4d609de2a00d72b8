from random import Random

from features.queues import NOW, ask
from swhen.features.extractor import REPLAY_WINDOW, QueuedJob
from swhen.features.job_columns import JobColumns
from swhen.features.peak import PeakTracker
from swhen.features.recent_values import RecentValues


def test_job_columns_keep_their_rows_in_order_of_time_and_arrival():
    columns, entries = JobColumns("number", "odd"), [QueuedJob(ask()) for _ in range(5)]
    for number, time in enumerate([30, 10, 20, 10, 15]):
        columns.add(entries[number], time, (number, number % 2))
    columns.remove(entries[4])
    assert columns.columns(["number"])[0].tolist() == [1, 3, 2, 0]
    assert [columns.count_ahead(entries[at]) for at in (2, 4)] == [2, 4]
    columns.update("odd", 1, number=9)
    assert columns.columns(["number"])[0].tolist() == [9, 9, 2, 0]


def test_a_peak_tracker_knows_its_peak_since_any_time():
    random, tracker, values = Random(0), PeakTracker(), []
    for now in range(1, 300):
        for _ in range(random.randrange(3)):
            tracker.change(random.randint(-5, 5), now)
        values.append(tracker.value)
        since = random.randint(1, now)
        assert tracker.peak(since) == max(values[since - 1 :])


def test_recent_values_keep_the_latest_by_time_and_not_by_arrival():
    recent = RecentValues(2)
    for ago in 10, 30, 20:
        recent.note("group", NOW - ago, ago)
    assert recent.recall("group", NOW) == ([NOW - 20, NOW - 10], [20, 10])


def test_recent_values_let_go_of_groups_that_fell_silent():
    recent = RecentValues(2)
    recent.note("silent", NOW, 1)
    recent.note("new", NOW + REPLAY_WINDOW + 1, 2)
    assert recent.latest("silent", NOW) is None
