"""A record that cannot be read is left out, and the others are read."""

import pytest

from support import SAMPLES
from swhen.slurm import squeue
from swhen.slurm.command import SlurmError
from swhen.slurm.command_reader import CommandReader
from swhen.slurm.nodes import parse_nodes
from swhen.slurm.partitions import parse_partitions
from swhen.slurm.scontrol import parse_reservations

NODE = (
    "NodeName={} CoresPerSocket=4 CPUAlloc=0 CPUTot={} Gres=(null) RealMemory=1000 Sockets=1"
    " State=IDLE TmpDisk=0 Weight=1 Partitions=main\n"
)
JOB = dict.fromkeys(map(str.lower, squeue.COLUMNS), "") | {
    "state": "PENDING",
    "submittime": "100",
    "userid": "0",
    "timelimit": "10:00",
    "tres-alloc": "cpu=1,node=1",
}


def test_a_node(left_out):
    nodes, in_use = parse_nodes(NODE.format("n1", "many") + NODE.format("n2", 4))
    assert ([node.name for node in nodes], in_use) == (["n2"], {"n2": 0})
    assert left_out() == ["1 node could not be read (n1)"]
    with pytest.raises(SlurmError, match="not as expected for any node"):
        parse_nodes(NODE.format("n1", "many"))


def test_a_partition_and_a_reservation(left_out):
    shown = (SAMPLES / "24.11.5/scontrol-show-partition.txt").read_text()
    partitions = parse_partitions(shown.replace("MaxTime=02:00:00", "MaxTime=soon"), {})
    assert [each.name for each in partitions] == ["long", "short"]
    assert parse_reservations("ReservationName=odd StartTime=Unknown") == []
    assert left_out() == [
        "1 partition could not be read (main)",
        "1 reservation could not be read (odd)",
    ]


@pytest.fixture
def read_jobs(tmp_path, monkeypatch):
    """Through stand-ins for the commands, since no real squeue prints such rows."""
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    monkeypatch.setattr(squeue, "new_terminator", lambda: "~")
    for name, script in ("squeue", f"cat {tmp_path}/rows"), ("scontrol", ""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def read(*changes):
        rows = (JOB | {"jobid": str(number)} | each for number, each in enumerate(changes, 1))
        (tmp_path / "rows").write_text("".join("~".join(row.values()) + "~\n" for row in rows))
        return [job.job_id for job in CommandReader(30).jobs()]

    return read


def test_jobs(read_jobs, left_out):
    assert read_jobs({}, {"timelimit": "soon"}, {"tres-alloc": "cpu=some"}, {}) == [1, 4]
    assert left_out() == ["2 jobs could not be read (2, 3)"]


def test_a_queue_that_cannot_be_read_at_all_does_not_pass_for_empty(read_jobs):
    assert read_jobs({"timelimit": "soon"}) == []
    with pytest.raises(SlurmError, match="not as expected for any job"):
        read_jobs(*[{"timelimit": "soon"}] * 20)
