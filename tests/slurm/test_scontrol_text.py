"""Lines in the form that Slurm 24.11 and 26.05 print, for what is hard to stage."""

import pytest

from swhen.slurm.gres import node_gres
from swhen.slurm.job_options import parse_options
from swhen.slurm.nodes import parse_nodes

NODE = (
    "NodeName=n1 CoresPerSocket=2  CPUAlloc=0 CPUEfctv=2 CPUTot=2 AvailableFeatures=(null)"
    " Gres=(null) RealMemory=8000 Sockets=1 State={} ThreadsPerCore=1 TmpDisk=0 Weight=1"
    " Partitions=main  ResumeAfterTime={} Reason=it said State=IDLE"
)
JOB = (
    "ReqNodeList=(null) NumNodes=1-1 NumCPUs=4 NumTasks=4 CPUs/Task=1 ReqB:S:C:T=0:0:*:*"
    " ReqTRES=cpu=4,node=1 NtasksPerN:B:S:C=0:0:*:* MinCPUsNode=1 MinMemoryCPU=500M"
    " MinTmpDiskNode=0 {} Contiguous=0"
)


@pytest.mark.parametrize(
    ("state", "resume", "expected"),
    [
        ("IDLE+NOT_RESPONDING", "None", (False, None)),
        ("IDLE+CLOUD+POWERED_DOWN", "None", (True, None)),
        ("ALLOCATED+CLOUD+NOT_RESPONDING+POWERING_UP", "None", (True, None)),
        ("IDLE+EXTERNAL", "None", (False, None)),
        ("MIXED+DRAIN", "1800000000", (False, 1_800_000_000)),
    ],
)
def test_whether_a_node_is_in_service(state, resume, expected):
    (node,) = parse_nodes(NODE.format(state, resume)).nodes
    assert (node.is_in_service, node.resumes_at) == expected


def test_a_node_s_gres():
    counts = node_gres("gpu:3090:8(S:0,1),mps:200,lscratch:ssd:1K,bw:no_consume:2", cpus=4)
    gpus = {"gpu": 8, "gpu:3090": 8, "mps": 200}
    assert counts == gpus | {"lscratch": 1024, "lscratch:ssd": 1024, "bw": 8}


@pytest.mark.parametrize(
    ("sharing", "is_exclusive"),
    [
        ("OverSubscribe=OK", False),
        ("OverSubscribe=NO", True),
        ("OverSubscribe=NO Exclusive=NO", False),
        ("OverSubscribe=NO Exclusive=NODE", True),
    ],
)
def test_whether_a_job_is_exclusive(sharing, is_exclusive):
    assert parse_options(JOB.format(sharing), True).is_exclusive == is_exclusive


def test_a_held_job_is_not_bound_to_slurm_s_guess_of_its_nodes():
    options = JOB.format("OverSubscribe=OK")
    assert [parse_options(options, True, held).max_nodes for held in (False, True)] == [1, None]
