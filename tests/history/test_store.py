import sqlite3
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest

from support import SAMPLES, job
from swhen.history.formats import open_log, read_log
from swhen.history.importing import import_logs
from swhen.history.inferred_site import infer_site
from swhen.history.readers.log import Hints
from swhen.history.snapshot_table import Snapshot
from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Allocation, State
from swhen.jobs.site import Partition, Reservation, Site
from swhen.jobs.submission import Submission

LOG = SAMPLES / "22.05.8/sacct-P-full-dups.txt"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "new/history.db"


@pytest.fixture
def store(db):
    with open_store(db, create=True) as store:
        yield store


def pragma(db, statement):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(f"PRAGMA {statement}").fetchone()


def test_a_new_store_is_versioned_in_wal_mode_and_not_public(store, db):
    assert (pragma(db, "journal_mode"), pragma(db, "user_version")) == (("wal",), (3,))
    assert db.stat().st_mode & 0o007 == 0


def test_jobs_come_back_as_they_were_read(store):
    with open_log(LOG) as log:
        store.jobs.add(log)
    assert sorted(store.jobs.read(), key=repr) == sorted(read_log(LOG)[0], key=repr)


def test_importing_again_adds_nothing(store, db):
    (first,) = import_logs(db, [LOG])
    jobs = store.jobs.read()
    (second,) = import_logs(db, [LOG])
    assert (
        "31 sacct records, 31 of them new; 6 are resizes and join their jobs; left out 32 job steps"
        in first
    )
    assert "31 sacct records, 0 of them new" in second
    assert store.jobs.read() == jobs


def test_the_same_log_in_another_time_zone_is_refused(db):
    import_logs(db, [LOG])
    with pytest.raises(SwhenError, match="in the history already, some hours off"):
        import_logs(db, [LOG], Hints(ZoneInfo("Asia/Kolkata")))


def test_a_bad_file_leaves_the_store_as_it_was(store, db, tmp_path):
    store.jobs.add([job(1, 10)])
    bad = tmp_path / "bad.txt"
    bad.write_text((SAMPLES / "24.11.5/sacct-P-alloc.txt").read_text() + "31|cut short")
    with pytest.raises(SwhenError, match=r"bad\.txt, line \d+: a row must have"):
        import_logs(db, [LOG, bad])
    assert store.jobs.read() == [job(1, 10)]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 3, 0, 2)])
def test_the_report_that_knows_most_wins_in_any_order(store, order):
    reports = [job(1, 10), job(1, 10, 20), job(1, 10, 20, 99, State.UNKNOWN), job(1, 10, 20, 30)]
    for index in order:
        store.jobs.add([reports[index]])
    assert store.jobs.read() == [reports[-1]]


def test_a_report_with_fewer_fields_erases_none(store):
    store.jobs.add([job(1, 10, name="solver", nodes=2), job(1, 10, 20, 30)])
    assert store.jobs.read()[0].request == job(1, 10, name="solver", nodes=2).request


def test_a_reused_id_is_another_job(store):
    store.jobs.add([job(1, 10, 20, 30), job(1, 9999)])
    assert len(store.jobs.read()) == 2


def test_tasks_replace_the_row_of_their_waiting_array_and_learn_their_ids(store):
    tasks = [job(6, 10)._replace(array_id=6, array_task=index) for index in (1, 2)]
    store.jobs.add([job(6, 10)])
    store.jobs.add([*tasks, tasks[0]._replace(job_id=7), tasks[0]])
    assert [(each.job_id, each.array_task) for each in store.jobs.read()] == [(7, 1), (6, 2)]


def test_a_resized_job_stays_one_when_the_daemon_reports_its_end(store):
    store.jobs.add([job(1, 10, 20, 25, State.RESIZING), job(1, 25, 25, 30)])
    store.jobs.add([job(1, 10, 20, 30)])
    assert store.jobs.read() == [job(1, 10, 20, 30)]


def test_recent_jobs_include_all_that_are_open(store):
    store.jobs.add([job(1, 10, 20, 30), job(2, 11, 20, 50), job(3, 12)])
    assert [each.job_id for each in store.jobs.read(active_since=40)] == [2, 3]
    assert [each.job_id for each in store.jobs.unfinished()] == [3]


def test_snapshots_keep_their_own_features(store):
    snapshots = [
        Snapshot(job(1, 10).key, 10, ("a", "b"), (1.0, 2.0**53)),
        Snapshot(job(2, 10).key, 12, ("c",), (0.25,)),
    ]
    store.snapshots.add(snapshots)
    assert list(store.snapshots.read()) == snapshots


def test_a_deleted_reservation_ends_when_it_was_missed(store):
    kept, deleted = Reservation("a", 100, 200, 2, True), Reservation("b", 100, 200, 1)
    store.reservations.record([kept, deleted], now=50)
    store.reservations.record([kept], now=120)
    assert store.reservations.read() == [(50, kept), (50, Reservation("b", 100, 120, 1))]


def test_a_log_s_most_used_partition_and_limit_stand_for_the_defaults():
    jobs = [job(1, 1), job(2, 2), job(3, 3, time_limit=60), job(4, 4, partition="big", cpus=9)]
    site = infer_site(Site(), jobs)
    assert site.partitions == (
        Partition("big", default_time=600),
        Partition("main", True, True, 600),
    )
    assert site.largest_request == (600, 0, 9, 0)


def test_files_that_are_not_our_store_are_refused_untouched(tmp_path):
    text, foreign, future = (tmp_path / name for name in ("text", "foreign", "future"))
    text.write_text("not a database, though long enough to have a header" * 9)
    with closing(sqlite3.connect(foreign)) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    import_logs(future, [LOG])
    pragma(future, "user_version = 99")
    causes = {text: "not a database", foreign: "not a swhen history", future: "has format 99"}
    for path, cause in causes.items():
        before = path.read_bytes()
        with pytest.raises(SwhenError, match=cause):
            import_logs(path, [LOG])
        assert path.read_bytes() == before


def test_a_submission_and_the_nodes_are_stored_and_equal_ones_shared(store):
    later = Submission("ada", "gpu", gpus=1, unmodelled=("--switches",))
    asked = Submission("ada", name="other", nice=-5, tmp_mb=0, components=(later,))
    given = Allocation(2, 2, node_list="n[1-2]")
    jobs = [job(n, 100, 110)._replace(submission=asked, allocation=given) for n in (1, 2)]
    jobs += [job(3, 100)._replace(submission=Submission("ada")), job(4, 100)]
    store.jobs.add(jobs)
    read = store.jobs.read()
    assert read == jobs
    assert read[0].submission is read[1].submission


def test_a_later_report_changes_the_submission_only_if_it_has_one(store):
    store.jobs.add([job(1, 100)._replace(submission=Submission(constraint="old"))])
    store.jobs.add([job(1, 100)._replace(submission=Submission(constraint="new"))])
    store.jobs.add([job(1, 100, 110, 120)])
    (stored,) = store.jobs.read()
    assert (stored.end, stored.submission) == (120, Submission(constraint="new"))


@pytest.mark.parametrize(
    "bad",
    [
        job(2, 100, gpus=9_300_000_000_000_000_000),
        job(2, 100, memory_mb=2**62),
        job(2, 100, name="caf\udce9"),
        job(2, 100)._replace(eligible=2**63),
    ],
)
def test_a_job_that_cannot_be_stored_costs_only_itself(store, left_out, bad):
    assert store.jobs.add([job(1, 100), bad, job(3, 100)]) == 2
    assert [each.job_id for each in store.jobs.read()] == [1, 3]
    assert left_out() == ["1 job could not be stored (2)"]


def test_a_field_without_its_migration_is_an_error_and_not_its_own_name(store, db):
    store.jobs.add([job(1, 100)])
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("ALTER TABLE jobs DROP COLUMN work_dir")
    with pytest.raises(SwhenError, match="no such column: work_dir"), open_store(db) as again:
        again.jobs.read()
