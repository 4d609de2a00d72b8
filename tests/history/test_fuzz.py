"""A damaged log is stored or refused, and never crashes. $SWHEN_FUZZ_ROUNDS asks for more."""

import gzip
import io
import json
import os
import random
import re
from contextlib import suppress

import pyarrow.csv
import pyarrow.parquet
import pytest

from support import SAMPLES
from swhen.history.formats import open_log
from swhen.history.readers.log import Hints, LogError
from swhen.history.store import open_store

ROUNDS = int(os.environ.get("SWHEN_FUZZ_ROUNDS", 150))
JUNK = [
    *(bytes([byte]) for byte in b'0|,;\t\n\r"\\[]{}_+.-:= \0\xff'),
    *(
        b"",
        b"-1",
        b"-7",
        b"9" * 19,
        b"9" * 5000,
        b"1e99",
        b"1e999",
        b"nan",
        b"null",
        b"true",
        b"[]",
    ),
    *(b"{}", b"Unknown", b"RESIZING", b"PENDING", b"0001-01-01T00:00:00", b"01/02/03 4:05:06 PM"),
    *(b"2025-01-31T08:00:00+99", "²".encode(), "٣".encode(), b'"\\ud800"', b"gpu:" + b"9" * 30),
]
CSV = b"""\
job,user,state,gpu_num,cpus,mem_gb,submit_time,wait_time,run_time,time_limit,array_pos,name
7.0,u1,Pass,1,128.0,1.5,31/01/2025 08:00:00,100.0,0 days 00:08:32,7200.0,,"a,b"
8.0,u2,Killed,0,4,2,2025-01-31 08:00:00,5,0,PT1H,3,c
"""


def lines(name):
    text = (SAMPLES / "26.05.5" / name).read_bytes().splitlines(keepends=True)
    return b"".join(text[:4] + text[10:16] + text[-9:-6])


def records(name):
    jobs = json.loads(gzip.decompress((SAMPLES / "26.05.5" / name).read_bytes()))["jobs"]
    return json.dumps({"jobs": [job | {"steps": []} for job in jobs[-2:]]}).encode()


def parquet():
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(io.BytesIO(CSV)), file := io.BytesIO())
    return file.getvalue()


SEEDS = {
    "sacct": lambda: lines("sacct-P-full-dups.txt"),
    "commas": lambda: lines("sacct-P-alloc.txt").replace(b"|", b","),
    "fixed": lambda: lines("sacct-fixed-times.txt"),
    "jobcomp": lambda: lines("jobcomp-filetxt.txt"),
    "accounting": lambda: records("sacct.json.gz"),
    "controller": lambda: records("squeue.json.gz"),
    "flat": lambda: b'[{"job_id": 1, "submit": 100, "wait": 5, "run_time": 9, "user": "ada"}]',
    "csv": lambda: CSV,
    "parquet": parquet,
    "swf": lambda: (
        b"; UnixStartTime: 1000\n; MaxNodes: 4\n; MaxProcs: 8\n; Queue: 1 batch\n"
        b"1 10 5 100 32 -1 -1 20 600 64 1 3 4 9 1 -1 -1 -1\n"
    ),
    "gzip": lambda: gzip.compress(CSV, mtime=0),
}


def damaged(data, chance):
    """Replacing a whole word gets further into a reader than replacing any bytes."""
    for _ in range(chance.randint(1, 3)):
        begin = chance.randrange(len(data) + 1)
        end = begin + chance.choice([0, 1, 1, 20, len(data)])
        if (words := list(re.finditer(rb"[\w:.-]+", data))) and chance.random() < 0.7:
            begin, end = chance.choice(words).span()
        junk = chance.choice(JUNK)
        if data.startswith(b"PAR1"):
            junk = chance.randbytes(min(end - begin, 2))
            end = begin + len(junk)
        data = data[:begin] + junk + data[end:]
    return data


@pytest.mark.parametrize("kind", SEEDS)
def test_damage(kind, tmp_path):
    chance, seed, path = random.Random(kind), SEEDS[kind](), tmp_path / "log"
    taken = []
    with open_store(tmp_path / "db", create=True) as store, store.writing():
        for number in range(ROUNDS):
            path.write_bytes(damaged(seed, chance) if number else seed)
            with suppress(LogError), open_log(path, Hints(skip_bad_rows=number % 2 == 1)) as log:
                jobs = list(log)
                assert store.jobs.add(jobs, log.guessed) == len(jobs)
                assert all((job.wait or 0) >= 0 and (job.run_time or 0) >= 0 for job in jobs)
                taken.append(number)
        assert all((job.wait or 0) >= 0 for job in store.jobs.read())
    assert taken[0] == 0
    assert len(taken) < ROUNDS
