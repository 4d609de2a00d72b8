"""The sizes that Slurm and the site allow a malleable job, and whether it can grow without harm.

Slurm's merge has two faults. It fails if either job has a GRES list, which an exclusive job gets,
though empty, wherever GresTypes is set. And since 22.05 the merged job keeps the cores of only as
many nodes as the larger part had: the others look free to the scheduler, and no task can be bound
there.
"""

import math
from bisect import bisect_left

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.demand import Demand, Layout
from swhen.jobs.job_limits import over_limit
from swhen.jobs.permissions import missing_right
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.resize.types import SizeLimits
from swhen.slurm.resizing import JobAllocation, SlurmResizeConfig, TaskLayout


def limits_of(
    job: JobAllocation,
    node_range: tuple[int, int],
    used: int,
    site: Site,
    limits: AccountingLimits,
    now: int,
) -> SizeLimits:
    """`used` is how many of its nodes the job computes on. The others count against its limits.

    Slurm holds each expander to the limits on one job, but not their sum. So this does.
    """
    least, most = node_range
    request, name = job.request, job.request.partition
    demand = Demand(Layout(name), request.user, request.account, request.qos, request.time_limit)
    rules, everything = site.partition(name), sum(group.count for group in site.nodes_of(name))
    most = min(most, everything, (rules and rules.max_nodes) or most)

    def is_refused(nodes: int) -> bool:
        cpus = math.ceil((job.request.cpus or 0) * nodes / job.nodes)
        tres = {"cpu": cpus, "node": nodes, "gres/gpu": request.gpus or 0}
        return bool(missing_right(demand, site, limits) or over_limit(demand, tres, site, limits))

    room = bisect_left(range(job.nodes + 1, most + 1), True, key=is_refused)
    end = (job.start or now) + (job.request.time_limit or math.inf)
    return SizeLimits(least, min(most, used + room), max(0, end - now))


def why_it_cannot_grow(job: TaskLayout, rules: SlurmResizeConfig, merges_cores: bool) -> str:
    """Empty if it can. `merges_cores` is the site's word that its Slurm lacks the second fault."""
    if job.has_gres:
        return "Slurm cannot grow a job that has GPUs or other generic resources"
    if not rules.permits_expansion:
        return "this site's Slurm does not permit jobs to grow"
    if rules.merge_crashes:
        return "from Slurm 25.11 on, growing a job can crash slurmctld"
    if rules.binds_cores and not merges_cores:
        return "Slurm loses some of a grown job's cores, and this site binds tasks to cores"
    if job.has_reservation:
        return "a job in a reservation is not grown"
    if job.is_exclusive and rules.exclusive_means_gres:
        return (
            "Slurm cannot grow an exclusive job where GresTypes is set:"
            " ask for --mem=0 and all of a node's CPUs instead"
        )
    has_whole_nodes = (
        job.is_exclusive or rules.gives_whole_nodes or (job.has_all_memory and rules.counts_memory)
    )
    if has_whole_nodes or merges_cores:
        return ""
    harm = "Slurm would start other jobs on a grown job's cores"
    if not rules.exclusive_means_gres:
        return f"{harm}, unless it asks for --exclusive"
    return f"{harm}, unless it asks for --mem=0" if rules.counts_memory else harm


def shape_of(submission: Submission) -> TaskLayout:
    return TaskLayout(
        has_gres=bool(submission.gpus or submission.gpus_per_node or submission.gpus_per_task),
        has_reservation=bool(submission.reservation),
        is_exclusive=submission.is_exclusive,
        has_all_memory=submission.memory_per_node_mb == 0,
    )
