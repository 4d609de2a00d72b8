"""The sizes that Slurm and the site allow a malleable job."""

import math
from bisect import bisect_left

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.permissions import refusal
from swhen.jobs.site import Site
from swhen.resize.types import SizeLimits
from swhen.slurm.resizing import JobAllocation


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
    name = job.request.partition
    rules, everything = site.partition(name), sum(group.count for group in site.nodes_of(name))
    most = min(most, everything, (rules and rules.max_nodes) or most)

    def is_refused(nodes: int) -> bool:
        cpus = math.ceil((job.request.cpus or 0) * nodes / job.nodes)
        return bool(refusal(job.request._replace(nodes=nodes, cpus=cpus), site, limits))

    room = bisect_left(range(job.nodes + 1, most + 1), True, key=is_refused)
    end = (job.start or now) + (job.request.time_limit or math.inf)
    return SizeLimits(least, min(most, used + room), max(0, end - now))
