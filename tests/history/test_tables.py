"""CSV, Parquet and flat JSON. The rows are invented, under the column names of public data sets."""

import io
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from swhen.jobs.job import Allocation, Job, Request, State

T = 1_738_310_400  # 2025-01-31T08:00:00Z
NREL = """\
job_id,user,account,partition,qos,wallclock_req,nodes_req,processors_req,gpus_req,mem_req,\
submit_time,start_time,end_time,run_time,state,name,work_dir,submit_line
7,u1,a1,p1,normal,7200.0,2,72,4,9000.0,\
2025-01-31 08:00:00,2025-01-31 08:01:40,2025-01-31 08:10:12,512.0,TIMEOUT,n1,w1,s1
"""
ALCF = f"""\
,job,user,project,state,gpu_num,cpu_num,node_num,submit_time,wait_time,run_time,wall_time
0,7.0,u1,a1,Pass,0,128.0,2.0,{T}.0,100.0,512.0,7200.0
1,8.0,u1,a1,Killed,0,128.0,2.0,{T}.0,100.0,0.0,7200.0
2,9.0,u1,a1,Failed,0,128.0,2.0,{T}.0,-1,-1,7200.0
"""
ROW = {"job_id": 7, "submit_time": T, "start_time": T + 100, "end_time": T + 612}


def as_csv(*rows, delimiter=","):
    lines = [rows[0], *(row.values() for row in rows)]
    return "\n".join(delimiter.join(map(str, line)) for line in lines)


def as_parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_nrel(load):
    request = Request("u1", "p1", 7200, 72, 2, 4, "", 9000, "a1", "normal", "n1", "w1")
    assert load(NREL).jobs == [Job(7, T, request, State.TIMEOUT, T, T + 100, T + 612)]


def test_tasks_that_share_an_id_all_count_but_a_row_given_twice_does_not(load):
    row = NREL.splitlines(keepends=True)[1]
    assert len({job.key for job in load(NREL + row).jobs}) == 1
    jobs, _, notes = load(NREL + row + row.replace("08:10:12", "08:10:13"))
    assert [(job.array_id, job.array_task, job.run_time) for job in jobs] == [
        *((7, 0, 512), (7, 1, 512), (7, 2, 513))
    ]
    assert "3 rows share their ids" in notes


def test_alcf_with_durations(load):
    ran, cancelled, unknown = load(ALCF).jobs
    request = Request("u1", "", 7200, 128, 2, 0, account="a1")
    assert ran == Job(7, T, request, State.COMPLETED, T, T + 100, T + 612)
    assert (cancelled.state, cancelled.start, cancelled.end) == (State.CANCELLED, None, T + 100)
    assert (unknown.state, unknown.start, unknown.queued_at) == (State.FAILED, None, None)


def test_alcf_with_timestamps_and_no_state(load):
    row = {
        "JOB_NAME": "7.theta",
        "COBALT_JOBID": 7,
        "USERNAME_GENID": 31,
        "QUEUE_NAME": "debug",
        "QUEUED_TIMESTAMP": "2025-01-31 08:00:00.000000",
        "EXIT_STATUS": 143,
        "START_TIMESTAMP": "2025-01-31 08:01:40",
        "END_TIMESTAMP": "2025-01-31 08:10:12",
        "WALLTIME_SECONDS": "30.0",
        "NODES_REQUESTED": "2.0",
        "NODES_USED": "8.0",
    }
    request = Request("31", "debug", 30, nodes=2, name="7.theta")
    expected = Job(7, T, request, State.FAILED, T, T + 100, T + 612, Allocation(nodes=8))
    assert load(as_csv(row)).jobs == [expected]


@pytest.mark.parametrize(
    ("times", "state"),
    [({}, "UNKNOWN"), ({"end_time": ""}, "RUNNING"), ({"start_time": "NaT"}, "CANCELLED")],
)
def test_without_a_state_the_times_tell_what_they_can(load, times, state):
    assert load(as_csv(ROW | times)).jobs[0].state == state


@pytest.mark.parametrize(
    "times",
    [
        {"start": T + 100, "duration": "0 days 00:08:32"},
        {"end": T + 612, "elapsed": "0:08:32"},
        {"Wait time (s)": 100, "Run time [min]": 8.5333},
        {"queue_wait": "PT1M40S", "end": T + 612},
        {"planned": "00:01:40", "runtime": "512 s"},
    ],
)
def test_start_and_end_from_durations(load, times):
    (job,) = load(as_csv({"Job ID": 7, "submit": T} | times)).jobs
    assert (job.start, job.end) == (T + 100, T + 612)


def test_a_job_that_ran_after_an_unknown_wait_is_not_pending(load):
    (job,) = load(f"job,submit,wait,run_time\n7,{T},NaN,512").jobs
    assert (job.state, job.queued_at) == (State.UNKNOWN, None)


def test_times_may_count_from_zero(load):
    (job,) = load("job_id,submit,start,end\n1,0,0,50").jobs
    assert (job.submit, job.wait, job.run_time) == (0, 0, 50)


@pytest.mark.parametrize(
    ("column", "limit", "seconds"),
    [
        ("time_limit", 3600, 3600),
        ("time_limit", 30, 1800),
        ("time_limit", 120, 7200),  # The job ran for 512 s.
        ("time_limit", "1-02:00:00", 93_600),
        ("walltime_hours", 1.5, 5400),
    ],
)
def test_the_unit_of_a_limit(load, column, limit, seconds):
    assert load(as_csv(ROW | {column: limit})).jobs[0].request.time_limit == seconds


def test_a_guessed_unit_is_reported_with_its_cure(load):
    text = as_csv(ROW | {"time_limit": 1440})
    assert "read as seconds; if that is wrong, use --columns 'time_limit=timelimit_minutes'" in (
        load(text).notes
    )
    assert (
        load(text, columns=("time_limit=timelimit_minutes",)).jobs[0].request.time_limit == 86_400
    )


@pytest.mark.parametrize(
    ("delimiter", "text"),
    [
        (",", '"172,800"'),
        (",", "172800.000"),
        (";", "172800,0"),
        (";", "172.800,00"),
        (";", "172 800"),
    ],
)
def test_numbers_as_spreadsheets_write_them(load, delimiter, text):
    (job,) = load(as_csv(ROW | {"cpus": text}, delimiter=delimiter)).jobs
    assert job.request.cpus == 172_800


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cpus": "1.024"}, "line 2: cpus: '1.024' could be 1024 or a fraction"),
        ({"cpus": "1,5"}, "line 2: cpus: a count must be a whole number"),
        ({"state": "great"}, "line 2: state must be one of Slurm's job states, not 'great'"),
        ({"wall_time": "24:00"}, "line 2: wall_time: '24:00' could be H:MIN or MIN:SEC"),
        ({"wall_time": "#DIV/0!"}, "line 2: wall_time: a duration must be a number or like"),
        ({"end_time": "soon"}, "line 2: end_time must be a time like"),
        ({"name": '"open'}, "line 2: a quotation mark is opened here and never closed"),
        ({"name": "a;b"}, "line 2: a row must have the header's 5 fields, not 6"),
    ],
)
def test_a_bad_cell(refused, fields, cause):
    assert cause in refused(as_csv(ROW | fields, delimiter=";"))


def test_quoted_values_may_hold_anything(load):
    (job,) = load(as_csv({"name": '"a,""b""\n\nTotal,"'} | ROW)).jobs
    assert job.request.name == 'a,"b"\n\nTotal,'


def test_steps_are_told_from_ids_written_as_floats(load):
    steps = (ROW | {"job_id": id_} for id_ in ("7", "7.batch", "7.0"))
    jobs, left_out, _ = load(as_csv(*steps))
    assert ([job.job_id for job in jobs], left_out) == ([7], {"job steps": 2})


def test_unknown_columns_can_be_renamed(load, refused):
    text = f"nr,queued,begun,end,id\n7,{T},{T + 100},{T + 612},99"
    assert "lacks Submit, Start; `--columns NAME=Submit` renames" in refused(text)
    renames = ("nr=JobID", "queued=Submit", "begun=start_time")
    assert load(text, columns=renames).jobs == load(as_csv(ROW)).jobs
    assert (
        load(text, columns=("JobID", "Submit", "Start", "End", "-")).jobs == load(as_csv(ROW)).jobs
    )
    assert "renames 'no', which the header does not have" in refused(text, columns=("no=End",))
    assert "must rename to a field such as Submit" in refused(text, columns=("nr=Nummer",))


def test_several_clusters_are_pointed_out(load):
    rows = ROW | {"cluster": "ash"}, ROW | {"job_id": 8, "cluster": "elm"}
    assert "the log mixes clusters (ash, elm)" in load(as_csv(*rows)).notes


@pytest.mark.parametrize(
    "save",
    [
        json.dumps,
        lambda rows: "\n".join(map(json.dumps, rows)),
        lambda rows: json.dumps({"jobs": rows}),
    ],
)
def test_a_table_as_json(load, save):
    rows = [ROW | {"submit_time": T * 1000, "user": None}, ROW | {"job_id": 8, "user": "\udcff"}]
    jobs = load(save(rows)).jobs
    assert [(job.job_id, job.wait, job.request.user) for job in jobs] == [
        *((7, 100, ""), (8, 100, "\\udcff"))
    ]


def test_parquet_with_its_own_types(load):
    moment = datetime.fromtimestamp(T, UTC)
    data = as_parquet(
        job_id=[7, 7],
        array_pos=[1.0, 2.0],
        user_hash=pa.array(["u1", None]).dictionary_encode(),
        name=[b"\xff", b""],
        state=["COMPLETED", "CANCELLED by 5"],
        submit_time=pa.array([moment] * 2, pa.timestamp("ns", "America/Denver")),
        start_time=pa.array([datetime(2025, 1, 31, 17, 1, 40, 900), None], pa.timestamp("us")),
        end_time=[T + 612, T + 5],
        wallclock_req=[timedelta(hours=2), None],
        memory_req=["4G", "0n"],
        nodes_req=[2.0, float("nan")],
        nodelist=[["n1", "n2"], []],
    )
    ran, cancelled = load(data, zone=ZoneInfo("Asia/Tokyo")).jobs
    request = Request("u1", time_limit=7200, nodes=2, memory_mb=4096, name="\\xff")
    assert ran == Job(7, T, request, State.COMPLETED, T, T + 100, T + 612, array_id=7, array_task=1)
    assert cancelled == Job(
        7, T, Request(), State.CANCELLED, T, None, T + 5, array_id=7, array_task=2
    )


def test_bad_parquet(refused):
    columns = {name: [value, value] for name, value in ROW.items()}
    assert "row 2: end_time (1) must not be before" in refused(
        as_parquet(**columns | {"end_time": [T + 612, 1]})
    )
    assert "Parquet data is damaged or cut short" in refused(as_parquet(**columns)[:-30])
    assert "the header lacks JobID, Submit" in refused(as_parquet(start=[1], end=[2]))
    long = columns | {"name": ["x" * (2**20 + 1)] * 2}
    assert "a value must have at most 1,048,576 characters" in refused(as_parquet(**long))
    bomb = {name: pa.repeat(value, 500_000) for name, value in ROW.items()}
    assert "must expand at most 200 times" in refused(as_parquet(**bomb))
