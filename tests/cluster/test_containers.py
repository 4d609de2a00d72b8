from random import Random

from cluster.scenes import NOW, ask
from swhen.cluster.gauge import MEMORY, Entry
from swhen.cluster.ledger import Ledger
from swhen.cluster.level import Level
from swhen.cluster.recent import Recent


def test_a_ledger_keeps_its_rows_in_order_of_time_and_arrival():
    ledger, entries = Ledger("number", "odd"), [Entry(ask()) for _ in range(5)]
    for number, time in enumerate([30, 10, 20, 10, 15]):
        ledger.add(entries[number], time, (number, number % 2))
    ledger.remove(entries[4])
    assert ledger.columns(["number"])[0].tolist() == [1, 3, 2, 0]
    assert [ledger.count_ahead(entries[at]) for at in (2, 4)] == [2, 4]
    ledger.update("odd", 1, number=9)
    assert ledger.columns(["number"])[0].tolist() == [9, 9, 2, 0]


def test_a_level_knows_its_peak_since_any_time():
    random, level, values = Random(0), Level(), []
    for now in range(1, 300):
        for _ in range(random.randrange(3)):
            level.change(random.randint(-5, 5), now)
        values.append(level.value)
        since = random.randint(1, now)
        assert level.peak(since) == max(values[since - 1 :])


def test_recent_keeps_the_latest_by_time_and_not_by_arrival():
    recent = Recent(2)
    for ago in 10, 30, 20:
        recent.note("group", NOW - ago, ago)
    assert recent.recall("group", NOW) == ([NOW - 20, NOW - 10], [20, 10])


def test_recent_lets_go_of_groups_that_fell_silent():
    recent = Recent(2)
    recent.note("silent", NOW, 1)
    recent.note("new", NOW + MEMORY + 1, 2)
    assert recent.latest("silent", NOW) is None
