"""Retention, backup, and stores written by earlier versions."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pytest

from support import SAMPLES, exported, job, refusal, swhen
from swhen.history import schema
from swhen.history.store import open_store
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import DAY
from swhen.wait.forecaster import Models


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "db", create=True) as store:
        yield store


def on_day(day, job_id=None):
    return job(job_id or day, day * DAY, day * DAY + 1, day * DAY + 2)


def test_retention_counts_only_days_with_submissions(store):
    still_running, ended_lately = job(91, DAY, DAY + 1), job(92, DAY, DAY + 1, 12 * DAY)
    jobs = [*map(on_day, (1, 2, 3, 10, 11, 5000)), still_running, ended_lately]
    store.jobs.add(jobs)
    store.forecasts.add((j.key, j.submit, WaitCurve((0.5,) * len(HORIZONS))) for j in jobs)
    assert not any(store.prune(0, 0).values())
    assert not any(store.prune(6, 7).values())
    assert store.prune(4, 2).items() >= {"forecasts": 6, "jobs": 2}.items()
    assert [each.job_id for each in store.jobs.read()] == [91, 92, 3, 10, 11, 5000]


def test_retention_goes_on_past_one_batch(store):
    store.jobs.add([*(on_day(1, number) for number in range(1, 10_002)), on_day(2)])
    assert store.prune(1, 0)["jobs"] == 10_001


def test_recent_jobs_are_bounded_by_span_by_count_and_by_the_present(store):
    store.jobs.add(map(on_day, (1, 2, 3, 4, 900)))

    def recent(*bounds):
        return [each.job_id for each in store.jobs.recent(*bounds)]

    assert recent(2 * DAY, 100) == [900]
    assert recent(2 * DAY, 100, 5 * DAY) == [2, 3, 4]
    assert recent(2 * DAY, 1, 5 * DAY) == [3, 4]


def test_a_backup_holds_what_is_committed_and_waits_for_no_writer(store, tmp_path):
    store.jobs.add([on_day(1)])
    with store.writing():
        store.jobs.add([on_day(2)])
        assert "copied 1 jobs" in swhen("backup", "--db", tmp_path / "db", tmp_path / "copy").stdout
    assert [path.name for path in tmp_path.glob("*copy*")] == ["copy"]
    assert (tmp_path / "copy").stat().st_mode & 0o007 == 0
    assert [row["job_id"] for row in exported(tmp_path / "copy")] == ["1"]


def test_a_backup_overwrites_nothing_and_copies_no_damage(trained_db, tmp_path):
    db = shutil.copy(trained_db, tmp_path / "db")
    assert "exists already" in refusal("backup", "--db", db, db)
    assert "no folder" in refusal("backup", "--db", db, tmp_path / "absent/copy")
    with db.open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))
    assert "was not copied" in (said := refusal("backup", "--db", db, tmp_path / "copy")) or (
        "malformed" in said
    )
    assert not list(tmp_path.glob("*copy*"))


def tables(db):
    with closing(sqlite3.connect(db)) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


def layout(db):
    with closing(sqlite3.connect(db)) as connection:
        return set(connection.execute("SELECT sql FROM sqlite_master"))


@pytest.fixture
def format_1(tmp_path):
    """Written by a daemon in the sandbox: a synthetic history, its models, and a few live jobs."""
    db = tmp_path / "old.db"
    db.write_bytes(gzip.decompress((SAMPLES / "stores/format-1.db.gz").read_bytes()))
    return db


def test_a_store_of_format_1_opens_whole(format_1, store, tmp_path):
    before = tables(format_1)
    assert all(before.values())
    with open_store(format_1) as old:
        assert len(old.jobs.read()) == len(before["jobs"]) - 1, "a resized job has two rows"
        assert len(list(old.snapshots.read())) == len(before["snapshots"])
        assert len(old.forecasts.outcomes(0, 100)) == len(before["forecasts"])
        assert old.site().name == "sandbox"
        for name in ("boosted", "bayes"):
            models = Models.load(old, name)
            assert models.wait
            assert models.run_time
    assert layout(format_1) == layout(tmp_path / "db")
    assert "%" in swhen("forecast", "--db", format_1, "-N", 2).stdout


def test_a_store_of_format_2_opens_whole(store, tmp_path):
    """The one of format 1, after a daemon in the sandbox upgraded it and saw a few more jobs."""
    db = tmp_path / "sample.db"
    db.write_bytes(gzip.decompress((SAMPLES / "stores/format-2.db.gz").read_bytes()))
    before = tables(db)
    with open_store(db) as sample:
        jobs = {job.request.name: job for job in sample.jobs.read() if job.submission}
        assert len(sample.jobs.read()) == len(before["jobs"]) - 1, "a resized job has two rows"
        assert len(list(sample.snapshots.read())) == len(before["snapshots"]) > 0
        assert Models.load(sample, "boosted").wait
    assert (jobs["wide"].submission.exclude, jobs["wide"].allocation.node_list) == ("n1", "n[2-3]")
    assert jobs["later"].submission.dependency.startswith("afterany:")
    assert layout(db) == layout(tmp_path / "db")
    assert "%" in swhen("forecast", "--db", db, "-N", 2).stdout


def test_a_store_of_format_3_opens_whole(store, tmp_path):
    """The one of format 2, after a daemon in the sandbox saw a job grow by a companion."""
    db = tmp_path / "sample.db"
    db.write_bytes(gzip.decompress((SAMPLES / "stores/format-3.db.gz").read_bytes()))
    with open_store(db) as sample:
        (grown,) = (job for job in sample.jobs.read() if job.companions)
        assert [each.allocation.nodes for each in (grown, *grown.companions)] == [1, 2]
        last = sample.sizes.latest(grown.job_id).sizes[-1]
        assert (last.nodes, last.until) == (3, grown.end)
        assert Models.load(sample, "boosted").wait
    assert layout(db) == layout(tmp_path / "db")


def test_a_migration_is_taken_whole_or_not_at_all(format_1, monkeypatch):
    def add_column(db):
        db.execute("ALTER TABLE jobs ADD COLUMN licences TEXT")

    def fail(db):
        db.execute("DELETE FROM jobs")
        db.execute("nonsense")

    def open_with(*steps):
        with monkeypatch.context() as patch:
            patch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, *steps))
            patch.setattr(schema, "VERSION", len(schema.MIGRATIONS))
            with open_store(format_1) as store:
                return store.jobs.read()

    jobs, before = open_with(), tables(format_1)
    with pytest.raises(SwhenError, match="syntax error"):
        open_with(add_column, fail)
    assert tables(format_1) == before
    assert open_with(add_column) == jobs
    with pytest.raises(SwhenError, match="upgrade it"):
        open_with()
