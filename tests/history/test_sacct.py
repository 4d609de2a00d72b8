from zoneinfo import ZoneInfo

import pytest

from support import SAMPLES
from swhen.history.formats import read_log
from swhen.history.readers.log import Hints, LogError
from swhen.jobs.job import Allocation, Job, Request, State

VERSIONS = ["22.05.8", "24.11.5", "26.05.5"]
ROW = {"JobID": "1", "Submit": "100", "Start": "160", "End": "200", "State": "COMPLETED"}


def sample(version, name="sacct-P-full-dups.txt"):
    return read_log(SAMPLES / version / name)[0]


def named(jobs, name):
    return [job for job in jobs if job.request.name == name]


@pytest.fixture
def read(tmp_path):
    def read(*lines, zone=None):
        (tmp_path / "log").write_bytes("\n".join(lines).encode(errors="surrogateescape"))
        return read_log(tmp_path / "log", Hints(zone))[0]

    return read


@pytest.fixture
def one(read):
    def one(zone=None, **fields):
        row = ROW | fields
        (job,) = read("|".join(row), "|".join(row.values()), zone=zone)
        return job

    return one


def test_a_plain_job():
    request = Request("alice", "main", 600, 4, 2, 0, "", 200, "physics", "normal", "steps")
    submit, given = 1_798_176_384, Allocation(4, 2, node_list="n[1-2]")
    assert named(sample("22.05.8"), "steps") == [
        Job(5, submit, request, State.COMPLETED, submit, submit, submit + 4, given, 1)
    ]


@pytest.mark.parametrize("version", VERSIONS)
class TestWhatEachSlurmPrints:
    def test_a_resized_job_is_one_job_and_its_expanders_are_none(self, version):
        (job,) = named(sample(version), "mall2.sh")
        assert (job.submit, job.wait, job.run_time) == (1_798_175_894, 0, 18)
        assert (job.state, job.request.nodes) == (State.COMPLETED, 2)
        assert named(sample(version), "exp1") == []

    def test_a_requeue_is_a_second_attempt(self, version):
        first, second = named(sample(version), "requeued")
        assert (first.state, second.state) == (State.REQUEUED, State.COMPLETED)
        assert first.job_id == second.job_id

    @pytest.mark.parametrize("name", ["cancel_pending", "array_cancel_pending"])
    def test_a_job_cancelled_in_the_queue_never_started(self, version, name):
        (job,) = named(sample(version), name)
        assert (job.state, job.start, job.queued_at) == (State.CANCELLED, None, None)

    def test_each_task_of_an_array_has_its_raw_id(self, version):
        tasks = named(sample(version), "array")
        assert sorted(job.array_task for job in tasks) == [1, 2, 3, 4]
        assert len({job.job_id for job in tasks}) == 4

    def test_a_pending_job_keeps_its_partitions_and_its_size(self, version):
        (job,) = named(sample(version), "multipart_pending")
        assert (job.request.partition, job.request.cpus, job.start) == ("short,long", 1, None)

    def test_limits(self, version):
        jobs = sample(version)
        assert named(jobs, "unlimited")[0].request.time_limit is None
        assert named(jobs, "failed")[0].request.time_limit == 93_840

    def test_a_name_may_hold_the_delimiter(self, version):
        (job,) = named(sample(version), "odd|name, with `quote` é")
        assert job.request.user == "bob"

    def test_unix_times_and_another_delimiter_give_the_same_jobs(self, version):
        assert sample(version, "sacct-epoch-US-delim.txt") == sample(version)


def test_a_job_that_was_never_eligible_has_no_such_time():
    (job,) = named(sample("22.05.8", "sacct-P-by-id-incl-never-eligible.txt"), "cancel_held")
    assert (job.eligible, job.start, job.state) == (None, None, State.CANCELLED)


def test_the_last_piece_of_a_resized_job_alone_has_no_wait(one):
    job = one(Submit="190")
    assert (job.submit, job.wait, job.run_time) == (160, None, 40)


@pytest.mark.parametrize(
    ("fields", "amounts"),
    [
        ({"ReqCPUS": "4", "ReqMem": "3000Mc"}, {"memory_mb": 12_000}),
        ({"NNodes": "2", "ReqNodes": "0.00K", "ReqMem": "48Gn"}, {"memory_mb": 98_304, "nodes": 2}),
        ({"ReqTRES": "cpu=2,gres/gpu:a100=2,gres/gpu=2"}, {"gpus": 2, "gpu_type": "a100"}),
        ({"ReqTRES": "cpu=2", "AllocTRES": "cpu=8,gres/gpu=4"}, {"gpus": 0, "cpus": 2}),
        ({"TimelimitRaw": "90"}, {"time_limit": 5400, "gpus": None}),
    ],
)
def test_amounts(one, fields, amounts):
    assert amounts.items() <= one(**fields).request._asdict().items()


def test_the_hour_that_daylight_saving_repeats_is_settled_by_order(one):
    day = "2025-10-26T"
    times = {"Submit": f"{day}02:50:00", "Start": f"{day}02:10:00", "End": f"{day}02:20:00"}
    job = one(ZoneInfo("Europe/Paris"), **times)
    assert (job.submit, job.wait, job.run_time) == (1_761_439_800, 1200, 600)


@pytest.mark.parametrize(
    "header", ["JobID|JobName|Submit|Start|End|State", "|".join([*ROW, "JobName"])]
)
def test_a_name_may_hold_line_breaks_and_any_bytes(read, header):
    row = "|".join((ROW | {"JobName": "a\nb\udcff"})[column] for column in header.split("|"))
    jobs = read(header, row, row.replace("1|", "2|", 1))
    assert [job.request.name for job in jobs] == ["a\nb\\xff"] * 2


def test_a_title_and_repeated_headers_are_passed_over(read):
    header, row = "|".join(ROW), "|".join(ROW.values())
    assert len(read("Jobs of May", "", header, row, header, "2" + row[1:])) == 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"Start": "yesterday"}, "Start must be a time like 2025-01-31T08:00:00 or Unix seconds"),
        ({"Submit": "2025-02-30T00:00:00"}, "Submit must be a time like"),
        ({"Submit": "2205-02-03T00:00:00"}, "Submit must not be years ahead"),
        ({"End": "150"}, "End (150) must not be before Start (160)"),
        ({"State": "DONE"}, "State must be one of Slurm's job states, not 'DONE'"),
        ({"JobID": "first"}, "JobID must be a job id, not 'first'"),
        ({"NCPUS": "-4"}, "NCPUS: a count must be a number, not '-4'"),
        ({"State": "COMPLETED|more"}, "a row must have the header's 5 fields, not 6"),
    ],
)
def test_a_bad_row_gets_its_line_and_cause(one, fields, cause):
    with pytest.raises(LogError) as error:
        one(**fields)
    assert f"log, line 2: {cause}" in str(error.value)


def test_a_file_without_times_gets_the_command_that_gives_them():
    with pytest.raises(LogError, match=r"line 1: the header lacks Submit, Start, End; .* sacct -a"):
        sample("22.05.8", "sacct-P-default.txt")


def test_a_file_without_helpful_fields_gets_the_command_too(load):
    notes = load("|".join(ROW) + "\n" + "|".join(ROW.values())).notes
    assert "lacks User, Partition, Timelimit, ReqCPUS, Eligible, so waits count from" in notes
    assert "sacct -aXDP" in notes


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("UNLIMITED", None), ("Partition_Limit", None), ("1-02:03:04", 93_784), ("30:00", 1800)],
)
def test_limits(one, text, seconds):
    assert one(Timelimit=text).request.time_limit == seconds


@pytest.mark.parametrize(
    ("text", "ids"),
    [("6_1", (6, 6, 1)), ("7_[0,6,...%5]", (7, None, None)), ("11+2", (13, None, None))],
)
def test_ids_without_the_raw_one(one, text, ids):
    job = one(JobID=text)
    assert (job.job_id, job.array_id, job.array_task) == ids


def test_an_end_that_was_not_recorded_follows_from_the_elapsed_time(one):
    assert one(End="Unknown", State="CANCELLED by 7", Elapsed="00:00:17").end == 177
    assert one(End="Unknown", State="RUNNING", Elapsed="00:00:17").end is None


def test_several_fields_may_hold_the_delimiter_and_line_breaks(read):
    header = "JobName|User|JobID|SubmitLine|Submit|Start|End|WorkDir|Comment|State"
    row = "a|b|ada|%d|sbatch --wrap 'ls | wc\n\ndate'|100|160|200|/home|x|y|FAILED"
    jobs = read(header, row % 1, "sacct: error: a message", row % 2)
    assert [(job.job_id, *job.request[:1], *job.request[-2:]) for job in jobs] == [
        *((1, "ada", "a|b", "/home"), (2, "ada", "a|b", "/home"))
    ]


def test_a_row_that_commas_make_ambiguous_is_settled_by_its_user_or_refused(load, refused):
    header = "JobID,JobName,User,Partition,Submit,Start,End,State\n"
    row = "2,fit,ada,short,long,100,None,None,PENDING\n"
    assert "the row can be read in several ways" in refused(header + row)
    job = load(header + "1,fit,ada,long,100,160,200,FAILED\n" + row).jobs[1]
    assert (job.request.name, job.request.partition) == ("fit", "short,long")


def test_any_other_order_without_a_header_must_be_named(refused):
    log = SAMPLES / "22.05.8/sacct-p-noheader.txt"
    assert "line 1: there is no header that swhen knows: name the fields" in refused(log)
    assert "line 1: a row must have 9 fields, not 7" in refused(log, columns=(*ROW, *"abcd"))
    assert "lacks Start, End" in refused(
        log, columns=("JobID", "User", "Submit", "a", "b", "State")
    )


def fixed(**fields):
    """As sacct pads and cuts, in bytes."""
    widths = {"JobID": 12, "Submit": 19, "Start": 19, "End": 19}

    def line(values):
        cells = (
            (widths.get(name, 10), value.encode()) for name, value in zip(row, values, strict=True)
        )
        return b" ".join(v.rjust(w) if len(v) <= w else v[: w - 1] + b"+" for w, v in cells) + b" "

    row = fields | ROW | fields
    return b"\n".join([line(row), line("-" * widths.get(n, 10) for n in row), line(row.values())])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"JobName": "é à"}, {"name": "é à"}),
        ({"JobName": "éééééé"}, {"name": "éééé\\xc3+"}),
        ({"Timelimit": "14-00:30:00"}, {"time_limit": 1_211_400}),
        ({"Timelimit": "Partition_Limit"}, {"time_limit": None}),
        ({"ReqTRES": "cpu=1024,mem=1G", "NCPUS": "1024"}, {"cpus": 1024, "gpus": None}),
        ({"State": "OUT_OF_MEMORY"}, {"state": State.OUT_OF_MEMORY}),
        ({"JobID": "12345678_1234", "JobIDRaw": "9"}, {"job_id": 9}),
        ({"NodeList": "None assigned", "Start": "200"}, {"start": None}),
    ],
)
def test_values_that_a_fixed_width_cuts(load, fields, expected):
    (job,) = load(fixed(**fields)).jobs
    assert expected.items() <= (job._asdict() | job.request._asdict()).items()


def test_fixed_width_rows_that_cannot_be_read(load, refused):
    assert "line 3: the job id '12345678_12+' is cut short" in refused(fixed(JobID="12345678_1234"))
    assert "line 4: a row must line up" in refused(fixed() + b"\n" + b"x" * 30)
    assert load(fixed(JobID="123456789.batch")).left_out == {"job steps": 1}


@pytest.mark.parametrize("delimiter", [" ", ":", "%", "::", "\t"])
def test_delimiters_that_could_be_part_of_a_value(load, delimiter):
    text = "JobID|QOS|Submit|Start|End|NodeList|State\n1||100|200|200|None assigned|CANCELLED by 5"
    assert load(text.replace("|", delimiter)).jobs == load(text).jobs


def test_fixed_width_without_a_header(load):
    text = "1    ada 100 160 200 CANCELLED by 5 \n1.batch 160 160 200 FAILED "
    jobs, left_out, _ = load(text, columns=("JobID", "User", "Submit", "Start", "End", "State"))
    assert ([job.request.user for job in jobs], left_out) == (["ada"], {"job steps": 1})
