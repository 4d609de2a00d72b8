import gzip

import pytest

from swhen.history.formats import read_log
from swhen.history.readers.input_file import MAX_LINE_LENGTH
from swhen.history.readers.log import LogError
from swhen.jobs.job import Allocation, Job, Request, State

HEADER = """\
; Installation: Test site
; UnixStartTime: 1000
; MaxNodes: 4 (of 6)
; MaxProcs: 64
; Partition: 1 large
; Partition: 2 UNKNOWN
; Partition: 3 UNKNOWN
; Partition: 4 z+i5U=:
; Queue: 1 batch
"""
RECORD = "7 10 5 100 32 1.50 -1 20 600 2048 1 3 4 9 -1 1 -1 -1"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "log"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path)

    return read


def changed(**fields):
    words = RECORD.split()
    for name, value in fields.items():
        words[{"wait": 2, "run": 3, "asked": 7, "status": 10, "queue": 14, "part": 15}[name]] = (
            value
        )
    return HEADER + " ".join(map(str, words))


def test_a_record(read):
    (job,), site = read(HEADER + RECORD)
    request = Request("3", "large", 600, cpus=20, memory_mb=40, account="4", name="9")
    assert job == Job(7, 1010, request, State.COMPLETED, 1010, 1015, 1115, Allocation(32))
    assert (site.name, site.total_cpus, site.cpus_per_node) == ("Test site", 64, 16)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: "\n\n" + text.replace(" ", "\t") + " 19 20\n\n",
    ],
)
def test_it_reads_the_same_however_it_was_saved(read, save):
    assert read(save(HEADER + RECORD))[0] == read(HEADER + RECORD)[0]


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"status": 5, "run": 0}, (State.CANCELLED, 1010, None, 1015)),
        ({"status": 5}, (State.CANCELLED, 1010, 1015, 1115)),
        ({"status": 0, "run": 0}, (State.FAILED, 1010, 1015, 1015)),
        ({"run": -1}, (State.UNKNOWN, 1010, 1015, None)),
        ({"wait": -1}, (State.COMPLETED, None, None, None)),
    ],
)
def test_outcomes(read, fields, outcome):
    assert read(changed(**fields))[0][0][3:7] == outcome


@pytest.mark.parametrize(
    ("part", "queue", "name"), [(2, 1, "2"), (4, 1, "4"), (-1, 1, "batch"), (-1, -1, "")]
)
def test_a_partition_without_a_sound_name_goes_by_its_number(read, part, queue, name):
    assert read(changed(part=part, queue=queue))[0][0].request.partition == name


def test_without_a_request_the_size_is_what_was_allocated(read):
    assert read(changed(asked=-1))[0][0].request.cpus == 32


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + RECORD[:20], "log, line 10: a record must have 18 fields, not 7"),
        (changed(run="long"), "log, line 10: run time must be a number, not 'long'"),
        (changed(wait="nan"), "log, line 10: wait time must be a number, not 'nan'"),
        (changed(wait=10**30), "log, line 10: wait time must be below 1,099,511,627,776"),
        (gzip.compress(changed().encode())[:-20], "the compressed data is damaged or cut short"),
        (HEADER + "1" * (MAX_LINE_LENGTH + 1), "line 10: a line must have at most 1,048,576"),
        ("\n", "log: the file is empty"),
        (b"\x00\x01\x02", "log, line 1: a log must be sacct's text or JSON"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_gets_its_name_line_and_cause(read, content, message):
    with pytest.raises(LogError) as error:
        read(content)
    assert message in str(error.value)


def test_curie(real_log):
    jobs, site = read_log(real_log("CEA-Curie"))
    assert len(jobs) == 312_826
    assert sum(job.start is None for job in jobs) == 14_730
    assert (jobs[0].request.partition, jobs[0].wait, site.cpus_per_node) == ("large", 33_492, 16)
