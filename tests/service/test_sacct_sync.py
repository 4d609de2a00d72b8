import pytest

from support import job
from swhen.history.store import open_store
from swhen.jobs.units import DAY, HOUR
from swhen.service.config import AccountingConfig
from swhen.service.workers.sacct_sync import fetch_next_window, rewind
from swhen.slurm.command import SlurmError

NOW = 100 * DAY
CONFIG = AccountingConfig(history_days=2.5)


def fetch_all(db, now, fails_at=None):
    windows = []

    def read(begin, end):
        if len(windows) == fails_at:
            raise SlurmError("slurmdbd is down")
        windows.append(((begin - NOW) / HOUR, (end - NOW) / HOUR))
        return [job(begin // HOUR, begin)]

    with open_store(db, create=True) as store:
        while fetch_next_window(store, CONFIG, now, read):
            pass
    return windows


def test_it_fills_from_the_newest_day_back_and_then_rests(tmp_path):
    assert fetch_all(tmp_path / "db", NOW) == [(-24, 0), (-48, -24), (-60, -48)]
    assert fetch_all(tmp_path / "db", NOW + 60) == []


def test_it_resumes_at_the_window_that_failed(tmp_path):
    with pytest.raises(SlurmError):
        fetch_all(tmp_path / "db", NOW, fails_at=1)
    assert fetch_all(tmp_path / "db", NOW) == [(-48, -24), (-60, -48)]
    with open_store(tmp_path / "db") as store:
        assert len(store.jobs) == 3


def test_after_an_outage_it_catches_up_in_overlapping_windows(tmp_path):
    fetch_all(tmp_path / "db", NOW)
    assert fetch_all(tmp_path / "db", NOW + 30 * HOUR) == [(-1, 24), (23, 30)]


def test_after_a_clock_ran_ahead_it_fetches_the_last_week_again(tmp_path):
    fetch_all(tmp_path / "db", NOW + 900 * DAY)
    windows = fetch_all(tmp_path / "db", NOW)
    assert (windows[0], windows[-1]) == ((-169, -144), (-25, 0))


def test_a_span_can_be_fetched_again(tmp_path):
    fetch_all(tmp_path / "db", NOW)
    with open_store(tmp_path / "db") as store:
        rewind(store, NOW - 5 * HOUR)
    assert fetch_all(tmp_path / "db", NOW) == [(-6, 0)]
