"""What imports do to each other and to the store."""

import sqlite3
from contextlib import closing

import pytest

from swhen.history.importing import import_logs
from swhen.history.readers.log import LogError
from swhen.history.store import open_store
from swhen.jobs.job import State

RICH = "JobID|User|Submit|Eligible|Start|End|State|ReqCPUS|NCPUS|NodeList|JobName\n"
POOR = "JobID|UID|Submit|Start|End|State|NCPUS\n"


@pytest.fixture
def stored(tmp_path, saved):
    def stored(*logs):
        import_logs(tmp_path / "db", list(map(saved, logs)))
        with open_store(tmp_path / "db") as store:
            return store.jobs.read()

    return stored


@pytest.mark.parametrize(
    ("rich", "poor"),
    [
        ("1|ada|100|150|160|200|TIMEOUT|2|8|n1|a", POOR + "1|501|100|160|200|TIMEOUT|8"),
        ("1|ada|100|150|160|200|TIMEOUT|2|8|n1|a", POOR + "1|501|100|160|Unknown|TIMEOUT|8"),
        ("1|ada|100|150|160|200|TIMEOUT|2|8|n1|a", POOR + "1|501|100|None|None|PENDING|8"),
        (
            "1|ada|100|150|160|200|TIMEOUT|2|8|n1|a",
            "job,submit,start,end,exit_code\n1,100,160,200,1",
        ),
        ("1|ada|100|Unknown|None|200|CANCELLED|2|2||a", POOR + "1|501|100|200|200|CANCELLED|2"),
        ("1|ada|100|100|200|200|CANCELLED|2|2|n1|a", POOR + "1|501|100|200|200|CANCELLED|2"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_poorer_log_changes_nothing(load, stored, rich, poor, order):
    assert stored(*[RICH + rich, poor][::order]) == load(RICH + rich).jobs


def test_a_poorer_log_can_still_bring_news(stored):
    pending = RICH + "1|ada|100|150|None|None|PENDING|2|2||a"
    (job,) = stored(pending, POOR + "1|501|100|160|200|FAILED|8")
    assert (job.state, job.wait, job.request.cpus, job.allocation.cpus) == (State.FAILED, 10, 2, 8)


def test_an_older_log_fills_gaps(stored):
    (job,) = stored(
        POOR + "1|501|100|160|200|FAILED|8", RICH + "1|ada|100|150|160|0|RUNNING|2|8|n1|a"
    )
    assert (job.state, job.end, job.request.name) == (State.FAILED, 200, "a")


def test_an_id_that_comes_round_again_is_another_job(stored):
    jobs = stored(POOR + "1|501|100|160|200|FAILED|8\n1|501|9000000|9000001|9000002|FAILED|8")
    assert [job.submit for job in jobs] == [100, 9_000_000]


def test_a_job_resized_in_the_second_of_its_submission(stored):
    pieces = "1|ada|100|100|100|100|RESIZING|2|2|n1|a\n1|ada|100|100|100|200|COMPLETED|2|4|n[1-2]|a"
    (job,) = stored(RICH + pieces, RICH + pieces)
    assert (job.state, job.run_time) == (State.COMPLETED, 100)


def test_a_failed_first_import_leaves_nothing(tmp_path, saved):
    good, bad = saved(POOR + "1|501|100|160|200|FAILED|8"), saved(POOR + "1.0|||||FAILED|8")
    with pytest.raises(LogError, match="is sacct, but has no jobs; left out 1 job steps"):
        import_logs(tmp_path / "new/db", [good, bad])
    assert sorted(tmp_path.iterdir()) == [good, bad]


def test_a_failed_import_leaves_a_store_that_another_has_opened(tmp_path):
    with closing(sqlite3.connect(":memory:")) as other:

        def paths():
            other.execute("ATTACH ? AS store", [str(tmp_path / "db")])
            other.execute("SELECT * FROM store.jobs").fetchall()
            yield tmp_path / "absent"

        with pytest.raises(LogError, match="No such file"):
            import_logs(tmp_path / "db", paths())
        assert (tmp_path / "db").exists()
