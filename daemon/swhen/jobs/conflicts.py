"""Options of sbatch that contradict one another, for which Slurm refuses a job."""

from collections.abc import Iterator

from swhen.jobs.counts import PICKS_FROM_NODELIST, counts_of, hosts_in
from swhen.jobs.submission import Submission


def conflict(asked: Submission, version: tuple[int, ...]) -> str:
    """A sentence on the first; empty if there is none."""
    return next(_conflicts(asked, version), "")


def _conflicts(asked: Submission, version: tuple[int, ...]) -> Iterator[str]:
    counts = counts_of(asked, version)
    listed = hosts_in(asked.nodelist)
    if version < PICKS_FROM_NODELIST and len(listed) > (counts.max_nodes or len(listed)):
        yield f"--nodelist names {len(listed):,} nodes, more than the job asks for"
    if both := listed & hosts_in(asked.exclude):
        yield f"node {min(both)} is in both --nodelist and --exclude"
    if asked.time_min and asked.time_limit and asked.time_min > asked.time_limit:
        yield "--time-min must not be above the time limit"
    if asked.gpus and asked.gpus < (counts.nodes or 1):
        yield f"--gpus must give each of {counts.nodes:,} nodes a GPU, and is only {asked.gpus:,}"
