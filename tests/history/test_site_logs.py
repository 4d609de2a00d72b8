"""Forms in which sites keep and publish their logs. The rows are invented."""

import json
import random
import subprocess
import zipfile

import pytest

from support import BIN, SAMPLES, refusal
from swhen.history.importing import import_logs
from swhen.history.readers.input_file import InputFile
from swhen.history.store import open_store
from swhen.jobs.job import State
from swhen.jobs.units import HOUR

LOGS = SAMPLES / "logs"
T = 1_741_000_000
ROW = {"JobID": 1, "Submit": T, "Start": T + 100, "End": T + 100 + 10 * HOUR}


def table(delimiter="|", **fields):
    row = ROW | fields
    return f"{delimiter.join(row)}\n{delimiter.join(map(str, row.values()))}\n"


def test_slurmdbds_code_for_no_limit(load):
    limits = [job.request.time_limit for job in load(LOGS / "no-limit.csv").jobs]
    assert limits == [None, HOUR, 2 * HOUR]


@pytest.mark.parametrize("code", [2**32 - 2, 2**32 - 1, "4294967295.0"])
def test_its_codes_for_none_in_other_columns(load, code):
    fields = dict.fromkeys(["timelimit", "cpus_req", "mem_req", "id_array_task"], code)
    (job,) = load(table(",", **fields, time_eligible=code, priority=code)).jobs
    request = job.request
    assert {request.time_limit, request.cpus, request.memory_mb, job.array_task} == {None}
    assert (job.eligible, job.priority) == (None, float(code))


def test_a_suspended_job_ran_for_less_than_it_lasted(load):
    (job,) = load(LOGS / "suspended.txt").jobs
    assert (job.wait, job.run_time) == (300, HOUR)


@pytest.mark.parametrize(
    ("fields", "hours"),
    [
        ({"Suspended": "09:00:00"}, 1),
        ({"Elapsed": "01:00:00"}, 1),
        ({"time_suspended": 9 * HOUR}, 1),
        ({"Suspended": "1-00:00:00"}, 10),
        ({"Suspended": "False"}, 10),
        ({"duration": 600}, 10),
        ({"Elapsed": "01:00:00", "State": "RESIZING"}, 10),
    ],
    ids=str,
)
def test_what_shows_a_suspension(load, fields, hours):
    assert [job.run_time for job in load(table(**fields)).jobs] == [hours * HOUR]


def test_a_suspension_in_json(load):
    times = {"submission": T, "start": T + 100, "end": T + 900, "suspended": 500}
    record = {"job_id": 1, "nodes": "n1", "state": {"current": "COMPLETED"}, "time": times}
    assert [job.run_time for job in load(json.dumps(record)).jobs] == [300]


def test_gres_is_for_each_node(load):
    (job,) = load(LOGS / "reqgres-two-nodes.txt").jobs
    assert (job.request.gpus, job.request.gpu_type) == (8, "v100")


@pytest.mark.parametrize(
    ("gres", "given", "gpus"),
    [
        ("PER_NODE:gpu:4", "", 8),
        ("PER_JOB:gpu:v100:4", "", 4),
        ("gpu:8", "", 8),
        ("gpu:v100:4", "cpu=8,gres/gpu=4", 4),
    ],
)
def test_other_spellings_of_reqgres(load, gres, given, gpus):
    (job,) = load(table(ReqNodes=2, ReqGRES=gres, AllocTRES=given)).jobs
    assert job.request.gpus == gpus


def test_tabs_under_dashes(load):
    ran, left = load(LOGS / "tabs-under-dashes.txt").jobs
    assert (ran.job_id, ran.state, ran.wait, ran.run_time) == (501, State.COMPLETED, 300, 3300)
    assert (ran.request.time_limit, ran.request.nodes) == (2 * HOUR, 2)
    assert (left.job_id, left.state, left.start) == (502, State.CANCELLED, None)


def test_states_that_are_numbers_are_ignored(load):
    read = load(LOGS / "numeric-state.csv")
    assert [(job.job_id, job.wait, job.run_time) for job in read.jobs] == [
        (11, 60, 900),
        (12, 0, 120),
    ]
    assert "state holds numbers, not states, and is ignored" in read.notes


def test_they_do_not_replace_a_known_state(tmp_path, saved):
    import_logs(tmp_path / "db", [saved(table(State="TIMEOUT")), saved(table(",", status=3))])
    with open_store(tmp_path / "db") as store:
        assert [job.state for job in store.jobs.read()] == [State.TIMEOUT]


def test_ids_as_pandas_saves_them(load):
    read = load(LOGS / "ids-with-point.txt")
    assert [(job.job_id, job.request.cpus) for job in read.jobs] == [(1001, 8), (1002, 1)]
    assert read.left_out == {}


def test_times_from_zero_get_a_note(load):
    read = load(LOGS / "times-from-zero.csv")
    assert [(job.submit, job.wait) for job in read.jobs] == [(0, 40), (25, 875)]
    assert "times count from 1970" in read.notes
    assert "1970" not in load(table()).notes


def test_a_thousands_sign_in_such_a_time_is_no_decimal_comma(refused):
    assert "End must be a time like" in refused(table(";", Submit=0, Start=1, End="1,500"))


@pytest.mark.parametrize("priority", [4321, {"set": True, "infinite": False, "number": 4321}])
def test_the_controllers_json_keeps_the_priority(load, priority):
    record = {"job_id": 1, "job_state": ["PENDING"], "submit_time": T, "tres_req_str": "cpu=1"}
    (job,) = load(json.dumps({"jobs": [record | {"priority": priority}]})).jobs
    assert job.priority == 4321


def test_a_huge_record_is_refused_in_little_memory(tmp_path, saved):
    log = saved('{"jobs": [{"job_id": 1, "steps": [' + "{}," * 20_000_000 + "{}]}]}")
    command = ["prlimit", f"--as={1_500_000 * 1024}", BIN / "swhen", "import", log]
    done = subprocess.run([*command, "--db", tmp_path / "db"], capture_output=True, text=True)
    assert "line 1: a record must have at most 8,000,000 values" in done.stderr
    assert done.returncode == 1


def test_blank_lines_are_counted_and_not_gone_through(tmp_path):
    """There are enough spaces among them for the file not to pass for a decompression bomb."""
    generator, count = random.Random(0), 16 * 2**20
    blanks = bytearray(b"\n" * count)
    for at in (spaces := generator.sample(range(count), count // 300)):
        blanks[at] = ord(" ")
    with zipfile.ZipFile(path := tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log", blanks + b"\nlast")
    last_line = count - len(spaces) + 2
    assert sum(1 for _ in InputFile(path).lines()) < count / 20
    assert f"line {last_line}: a log must be" in refusal("import", path, "--db", tmp_path / "db")
