"""The soak's checks can fail."""

import runpy
from types import SimpleNamespace

import pytest

from support import ROOT, job
from swhen.jobs.job import Allocation

checks = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/soak_checks.py")))
SOUND = "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL MaxTime=UNLIMITED State=UP"


@pytest.mark.parametrize(
    ("own", "other", "is_stranded"),
    [
        ("", "", False),
        ("State=DRAIN", "", False),
        ("State=DOWN", "", True),
        ("MaxTime=00:01:00", "", True),
        ("AllowGroups=root", "", True),
        ("Nodes=drained", "", True),
        ("State=DOWN", "State=DOWN", False),
        ("State=DOWN", "State=DRAIN", False),
    ],
)
def test_a_job_is_stranded_only_beside_a_partition_that_would_do(own, other, is_stranded):
    shown = f"PartitionName=a Nodes=n1 {SOUND} {own}\nPartitionName=b Nodes=n2 {SOUND} {other}"
    partitions = checks.partitions_in(shown, ["drained"])
    assert checks.is_stranded(["a", "b", "gone"], ["a"], partitions) is is_stranded


@pytest.mark.parametrize(("denied", "runs_jobs"), [("normal", False), ("", True)])
def test_a_partition_that_no_longer_denies_a_qos_runs_jobs(denied, runs_jobs):
    shown = "PartitionName=a Nodes=n1 " + SOUND.replace("AllowQos=ALL", f"DenyQos={denied}")
    assert checks.partitions_in(shown, [])["a"].runs_jobs is runs_jobs


def test_a_failed_submission_is_swhen_s_unless_slurm_is_shown_to_be_the_cause():
    silence, refusal = "Unable to contact slurm controller", "Required partition not available"
    assert checks.blame(silence, True, silence) == "controller down"
    assert checks.blame(refusal, False, refusal) == "refused by Slurm"
    assert checks.blame(silence, False, silence) == "swhen"
    assert checks.blame(refusal, True, None) == "swhen"


def test_a_job_that_is_missing_wrong_extra_or_stored_twice_is_a_difference():
    sacct = "1|1|10|ada|COMPLETED|30|20|main|1|n1\n"
    sacct += "2|2|10|ada|CANCELLED by 0|40|40|a,b|1|None assigned"
    ran = job(1, 10, 20, 30)._replace(allocation=Allocation(1, 1, node_list="n1"))
    cancelled, held = job(2, 10, None, 40), job(3, 10, None, 40)._replace(eligible=None)
    assert checks.differences(sacct, [ran, cancelled, held]) == []
    assert len(checks.differences(sacct, [ran])) == 1
    assert len(checks.differences(sacct, [ran._replace(end=31), cancelled])) == 2
    assert len(checks.differences(sacct, [ran, cancelled, job(3, 10)])) == 1
    assert len(checks.differences(sacct, [ran, cancelled, ran])) == 1


def test_one_record_of_sacct_stands_for_each_task_that_never_started():
    sacct = "7|7_[0,3-4%2]|10|ada|CANCELLED by 0|40|40|main|1|None assigned"
    tasks = [job(7, 10, None, 40)._replace(array_id=7, array_task=n) for n in (0, 3, 4)]
    assert checks.differences(sacct, tasks) == []
    assert checks.differences(sacct, tasks[:2]) == ["only in sacct: 7 4 10 ada CANCELLED 40"]


def test_memory_may_fill_at_first_but_not_go_on_growing():
    assert checks.is_flat([100, 150, 200, 200, 201, 200, 202, 201])
    assert not checks.is_flat([200 + 3 * step for step in range(8)])
