"""One set of awkward jobs, in every form that three releases of Slurm printed it."""

import csv
import io
from itertools import permutations

import pytest

from support import SAMPLES, swhen
from swhen.history.importing import import_logs
from swhen.history.readers.log import Hints
from swhen.history.store import open_store
from swhen.jobs.job import State

pytestmark = pytest.mark.parametrize("version", ["22.05.8", "24.11.5", "26.05.5"])

FULL, JSON, JOBCOMP = "sacct-P-full-dups.txt", "sacct.json.gz", "jobcomp-filetxt.txt"
FIXED, BARE, SQUEUE = "sacct-fixed-times.txt", "sacct-p-noheader.txt", "squeue.json.gz"
BARE_COLUMNS = ("JobID", "User", "Submit", "Start", "End", "State")


def facts(job):
    """sacct writes a name's quotation marks as backticks."""
    name = job.request.name.replace('"', "`")
    given = {f"allocated_{name}": value for name, value in job.allocation._asdict().items()}
    fields = job._asdict() | job.request._asdict() | given | {"name": name}
    left_out = ("request", "allocation", "submission")  # Only some forms have the command line.
    return {key: value for key, value in fields.items() if key not in left_out}


def differences(jobs, reference, but=()):
    """Of the jobs that both have, by the reference's name and the field."""
    known = {job.key: facts(job) for job in reference}
    shared = [(facts(job), known[job.key]) for job in jobs if job.key in known]
    assert shared
    return {
        (right["name"], field): found[field]
        for found, right in shared
        for field in right.keys() - {"work_dir", *but}
        if found[field] != right[field]
    }


@pytest.fixture
def full(load, version):
    return load(SAMPLES / version / FULL).jobs


def test_json(load, version, full):
    jobs = load(SAMPLES / version / JSON).jobs
    assert [job.key for job in jobs] == [job.key for job in full]
    assert differences(jobs, full) == {}
    assert all(job.request.work_dir.startswith("/srv/cluster/c2") for job in jobs)


def test_jobcomp(load, version, full):
    jobs = load(SAMPLES / version / JOBCOMP).jobs
    assert {job.key for job in full if job.state.is_over} <= {job.key for job in jobs}
    found = differences(jobs, full, but=["priority"])
    found.pop(("mall2.sh", "allocated_cpus"), None)  # 26.05's accounting has it wrong.
    assert found == {("mall2.sh", "start"): 1_798_175_895, ("mall2.sh", "eligible"): None}


def test_jobcomp_has_the_jobs_that_were_never_eligible(load, version, full):
    known = {job.key for job in full}
    more = [job for job in load(SAMPLES / version / JOBCOMP).jobs if job.key not in known]
    assert [(job.request.name, job.state, job.eligible, job.start) for job in more] == [
        ("cancel_held", State.CANCELLED, None, None),
        ("partlimit_cancel", State.CANCELLED, None, None),
    ]


def test_the_controllers_json(load, version, full):
    jobs = load(SAMPLES / version / SQUEUE).jobs
    assert "exp1" not in {job.request.name for job in jobs}
    found = differences(jobs, full, but=["priority"])
    assert any(job.priority for job in jobs)
    # The controller shows only a resized job's last size.
    assert {name for name, _ in found} <= {"mall2.sh"}
    assert not {"start", "end", "state"} & {field for _, field in found}


@pytest.mark.parametrize(
    ("name", "columns", "fields"),
    [(FIXED, (), {"partition", "time_limit", "nodes"}), (BARE, BARE_COLUMNS, set())],
)
def test_fewer_fields(load, version, full, name, columns, fields):
    jobs = load(SAMPLES / version / name, columns=columns).jobs
    assert [job.key for job in jobs] == [job.key for job in full if job.state != State.REQUEUED]
    wrong = {field for _, field in differences(jobs, full)}
    assert wrong & {"user", "submit", "start", "end", "state", *fields} == set()


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|#", "\x1f", "@"])
@pytest.mark.parametrize("order", [1, -1])
def test_any_delimiter_and_order_unescaped(load, version, full, delimiter, order):
    text = (SAMPLES / version / "sacct-epoch-US-delim.txt").read_text()
    rows = [line.split("\x1f")[:31][::order] for line in text.split("\n") if "\x1f" in line]
    rows = [row for row in rows if len(row) == 31]
    assert load("\n".join(map(delimiter.join, rows))).jobs == full


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", ",;|")
def test_sacct_saved_as_csv(load, version, full, delimiter, quoting):
    text, saved = (SAMPLES / version / "sacct-epoch-US-delim.txt").read_text(), io.StringIO()
    rows = [line.split("\x1f") for line in text.split("\n") if line.count("\x1f") > 30]
    csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert load(saved.getvalue()).jobs == full


def stored(db, *paths):
    for path in paths:
        import_logs(db, [path], Hints(columns=BARE_COLUMNS if path.name == BARE else ()))
    with open_store(db) as store:
        return store.jobs.read()


def test_on_top_of_each_other_they_add_no_job_and_lose_no_field(version, tmp_path):
    best = stored(tmp_path / "best", SAMPLES / version / JSON)
    never_eligible = {"cancel_held", "partlimit_cancel"}
    for other in (FULL, JOBCOMP, FIXED, BARE):
        for number, order in enumerate(permutations([JSON, other])):
            jobs = stored(tmp_path / f"{other}{number}", *(SAMPLES / version / n for n in order))
            jobs = [job for job in jobs if job.request.name not in never_eligible]
            assert list(map(facts, jobs)) == list(map(facts, best)), order


def test_an_export_is_a_log(version, tmp_path):
    jobs = stored(tmp_path / "db", SAMPLES / version / JSON, SAMPLES / version / JOBCOMP)
    (export := tmp_path / "jobs.csv").write_text(swhen("export", "--db", tmp_path / "db").stdout)
    assert stored(tmp_path / "copy", export) == [job._replace(submission=None) for job in jobs]
    assert stored(tmp_path / "db", export) == jobs
