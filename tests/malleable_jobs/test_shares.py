"""What a companion asks for on each node, and what each rank gets of that."""

import pytest

from swhen.launcher.programs.start_rank import share_of_cpus
from swhen.slurm.companions import NodeShare, parse_share

UNEVEN = """   JOB_GRES=gpu:a100:7
     Nodes=n1 CPU_IDs=0-3,8-11 Mem=4000 GRES=gpu:a100:4(IDX:0-3),lscratch(CNT:100)
     Nodes=n[2-3] CPU_IDs=1,4-7 Mem=2500 GRES=gpu:a100:1(IDX:0),gpu:v100:2(IDX:2,5)
"""


@pytest.mark.parametrize(
    ("requests", "gres", "gpus_per_task"),
    [
        ("N/A N/A N/A N/A", {}, 0),
        ("gres:gpu:2,gres:lscratch:100 N/A N/A N/A", {"gpu": 2, "lscratch": 100}, 0),
        ("gres/gpu:a100 N/A N/A N/A", {"gpu:a100": 1}, 0),
        ("N/A cpu=2,gres/gpu:a100=1 N/A N/A", {"gpu:a100": 2}, 1),
        ("N/A N/A gres:gpu:10 N/A", {"gpu": 3}, 0),
        ("N/A N/A N/A gres/gpu:1", {"gpu": 3}, 0),
    ],
)
def test_a_companion_has_what_the_jobs_smallest_node_has(requests, gres, gpus_per_task):
    assert parse_share(requests.split(), UNEVEN, 2) == NodeShare(5, 2500, gres, gpus_per_task)


@pytest.mark.parametrize(
    ("ranks", "shares"),
    [
        (2, [[2, 10], [3, 11, 6, 14]]),
        (3, [[2, 10], [3, 11], [6, 14]]),
        (6, [[2], [10], [3], [11], [6], [14]]),
        (8, [[2], [2], [10], [3], [11], [11], [6], [14]]),
    ],
)
def test_ranks_get_whole_cores_while_there_are_enough(ranks, shares):
    cores = [[2, 10], [3, 11], [6, 14]]
    assert [share_of_cpus(cores, rank, ranks) for rank in range(ranks)] == shares
