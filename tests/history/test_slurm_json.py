import json

import pytest

from swhen.jobs.job import Allocation, Job, Request, State


def number(value):
    return {"set": True, "infinite": False, "number": value}


def tres(**counts):
    names = {"gpu": ("gres", "gpu"), "a100": ("gres", "gpu:a100")}
    kinds = {name: names.get(name, (name, None)) for name in counts}
    return [{"type": kinds[n][0], "name": kinds[n][1], "count": c} for n, c in counts.items()]


TIMES = {"submission": 100, "eligible": 110, "start": 160, "end": 200, "limit": 30}
PLAIN = {
    "job_id": 9,
    "user": None,
    "association": {"user": "ada"},
    "nodes": "n1",
    "priority": 5,
    "array": {"job_id": 7, "task_id": 0},
    "state": {"current": "TIMEOUT"},
    "time": TIMES,
    "tres": {
        "requested": tres(cpu=4, mem=2048, node=1, gpu=2, a100=2),
        "allocated": tres(cpu=8, energy=-2, node=1, gpu=2, a100=2),
    },
}
WRAPPED = PLAIN | {
    "array": {"job_id": 7, "task_id": number(0)},
    "state": {"current": ["TIMEOUT", "COMPLETING"]},
    "time": {name: number(value) for name, value in TIMES.items()},
    "priority": number(5),
}
REQUEST = Request("ada", "", 1800, 4, 1, 2, "a100", 2048)
JOB = Job(9, 100, REQUEST, State.TIMEOUT, 110, 160, 200, Allocation(8, 1, "a100", "n1"), 5, 7, 0)


@pytest.mark.parametrize("record", [PLAIN, WRAPPED], ids=["to 22.05", "later"])
@pytest.mark.parametrize(
    "frame", ['{"meta": {}, "jobs": [%s]}', "[%s]", "%s", 'HTTP/1.1 200 OK\n\n{"jobs": [%s]}']
)
def test_a_job(load, record, frame):
    assert load(frame % json.dumps(record)).jobs == [JOB]


@pytest.mark.parametrize("none", [None, 0, 2**32 - 2, 2**32 - 1, {"set": False, "infinite": True}])
def test_the_ways_to_say_none(load, none):
    times = TIMES | dict.fromkeys(["eligible", "start", "limit"], none)
    (job,) = load(json.dumps(PLAIN | {"time": times})).jobs
    assert (job.eligible, job.start, job.request.time_limit) == (None, None, None)


def test_errors_in_a_reply_are_passed_on(load, refused):
    errors = {"errors": [{"description": "Unable to connect to database", "error_number": 7000}]}
    assert "has no jobs; Slurm's reply has an error: Unable to" in refused(json.dumps(errors))
    assert "an error: Unable to" in load(json.dumps({"jobs": [PLAIN]} | errors)).notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"jobs": [\n%s,\n{"job_id": 1', "line 3: the JSON is cut short"),
        ('{"jobs": [\n%s', "line 2: the JSON is cut short"),
        ('{"jobs": [\n%s\n{}]}', "line 3: the JSON is not valid: expecting ',', not '{'"),
        ('{"jobs": [\n%s,\n7]}', "line 3: a job must have `time`"),
        ("[%s, " + "[" * 9999, "nests too deeply"),
        ('{"job_id": {"0": %s}}', "JSON must be Slurm's, or hold one flat object for each job"),
    ],
    ids=range(6),
)
def test_bad_json(refused, text, cause):
    assert cause in refused(text % json.dumps(PLAIN))


@pytest.mark.parametrize(
    ("spelt", "name"),
    [('"a\tb"', "a\tb"), ('"a\\udce9b"', "a\\udce9b"), ('"a", "usage": [NaN, Infinity],', "a")],
    ids=["a raw tab", "half a surrogate pair", "NaN and a last comma"],
)
def test_json_that_strict_parsers_refuse(load, spelt, name):
    text = json.dumps(PLAIN | {"name": "NAME"}).replace('"NAME"', spelt)
    assert [job.request.name for job in load(text).jobs] == [name]
