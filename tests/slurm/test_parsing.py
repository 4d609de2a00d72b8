import pytest

from support import SAMPLES
from swhen.jobs.job import Request, State
from swhen.jobs.site import Partition
from swhen.slurm.command import SlurmError, run, split_table
from swhen.slurm.partitions import parse_partitions
from swhen.slurm.queue_record import QueueRecord, jobs_of


@pytest.mark.parametrize("version", ["22.05.8", "24.11.5", "26.05.5"])
def test_partitions(version):
    assert parse_partitions(
        (SAMPLES / version / "scontrol-show-partition.txt").read_text(), {}
    ) == [
        Partition("main", is_default=True, default_time=1800, max_time=7200),
        Partition("long"),
        Partition("short", max_time=600),
    ]


@pytest.mark.parametrize(
    ("state", "outcome"),
    [
        ("COMPLETING", (State.RUNNING, 20, None)),
        ("SOMETHING_NEW", (State.RUNNING, 20, None)),
        ("EXPEDITING", (State.PENDING, None, None)),
        ("REQUEUE_HOLD", (State.PENDING, None, None)),
        ("OUT_OF_MEMORY", (State.OUT_OF_MEMORY, 20, 30)),
    ],
)
def test_only_a_known_ending_ends_a_job(state, outcome):
    record = QueueRecord(1, None, "", state, Request(), "", "", "n1", 10, 10, 20, 30, 1)
    (job,) = jobs_of(record)
    assert (job.state, job.start, job.end) == outcome


def test_a_table_cut_short_is_refused():
    with pytest.raises(SlurmError, match="a table must have rows of 2 fields"):
        list(split_table("1~a~\n2~", "~", ["id", "name"]))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sleep", "60"], "sleep gave no answer in 1 s"),
        (["no-such-squeue"], "cannot run no-such-squeue: No such file or directory"),
        (["sh", "-c", "echo broken >&2; exit 1"], "sh failed: broken"),
    ],
)
def test_a_command_that_fails_says_how(command, message):
    with pytest.raises(SlurmError, match=message):
        run(command, timeout=1)


def test_output_that_proves_itself_is_taken_from_a_command_that_fails():
    assert run(["sh", "-c", "echo whole; exit 1"], 30, proof="whole") == "whole\n"
    with pytest.raises(SlurmError, match="sh failed: half"):
        run(["sh", "-c", "echo half; exit 1"], 30, proof="whole")


def test_a_user_s_output_settings_do_not_reach_the_commands(monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "ada")
    assert run(["sh", "-c", "echo $SQUEUE_USERS$SLURM_TIME_FORMAT"], 30) == "%s\n"


def test_a_partition_with_a_topology_of_its_own_is_not_modelled():
    line = (SAMPLES / "26.05.5/scontrol-show-partition.txt").read_text().splitlines()[0]
    (partition,) = parse_partitions(line.replace(" State=", " Topology=blocks State="), {})
    assert partition.unmodelled == ("Topology=blocks",)
