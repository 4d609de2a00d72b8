"""The sizes that Slurm and the site allow a malleable job, and whether it can grow without harm.

Slurm's merge has two faults. It fails if either job has a GRES list, which an exclusive job gets,
though empty, wherever GresTypes is set. And since 22.05 the merged job keeps the cores of only as
many nodes as the larger part had: the others look free to the scheduler, and no task can be bound
there.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.demand import Demand, Layout
from swhen.jobs.job_limits import over_limit
from swhen.jobs.permissions import missing_right
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.projection.queue_model import QueueModel
from swhen.projection.resolver import NO_LIMIT
from swhen.resize.candidate import count_nodes
from swhen.resize.types import SizeLimits
from swhen.slurm.resizing import JobAllocation, SlurmResizeConfig, TaskLayout

_IN_A_RESERVATION = "a job in a reservation is not grown"


def limits_of(
    parts: Sequence[JobAllocation],
    node_range: tuple[int, int],
    used: int,
    model: QueueModel,
    now: float,
) -> SizeLimits:
    """`parts` are the job and its companions, and it computes on `used` of their nodes. The others
    count against its limits too."""
    (least, most), job = node_range, parts[0]
    site, limits, held = model.site, model.resolver.limits, _total(parts)
    most = min(most, len(model.table.nodes_of(job.request.partition)))

    def objection(more: int) -> str:
        added = {name: math.ceil(n * more / job.nodes) for name, n in _total([job]).items()}
        return _to_total(job, held + Counter(added), site, limits) or _to_shared_limits(
            job, added, model, now
        )

    room = bisect_left(range(1, most - used + 1), True, key=lambda more: bool(objection(more)))
    why = objection(room + 1) if used + room < most else ""
    return SizeLimits(least, min(most, used + room), job.limit_left(now), why_no_more=why)


def over_job_limit(parts: Sequence[JobAllocation], site: Site, limits: AccountingLimits) -> str:
    """Slurm holds each part to the limits on one job, but not their sum. So this does."""
    return _to_total(parts[0], _total(parts), site, limits)


def _total(parts: Sequence[JobAllocation]) -> Counter[str]:
    """A licence is for the whole job, and not for each of its nodes."""
    total = Counter[str]()
    for part in parts:
        total.update({**part.tres, "cpu": part.request.cpus or 0, "node": part.nodes})
    return Counter({name: n for name, n in total.items() if not name.startswith("license/")})


def _demand(job: JobAllocation) -> Demand:
    asked = job.request
    return Demand(Layout(asked.partition), asked.user, asked.account, asked.qos, asked.time_limit)


def _to_total(
    job: JobAllocation, total: Mapping[str, int], site: Site, limits: AccountingLimits
) -> str:
    demand, rules = _demand(job), site.partition(job.request.partition)
    if rules and rules.max_nodes and total["node"] > rules.max_nodes:
        return f"partition {rules.name} allows a job at most {count_nodes(rules.max_nodes)}"
    tres = {**job.tres, **total}
    return missing_right(demand, site, limits) or over_limit(demand, tres, site, limits)


def _to_shared_limits(
    job: JobAllocation, added: Mapping[str, int], model: QueueModel, now: float
) -> str:
    """To Slurm a companion or an expander is one more running job."""
    limit = math.ceil(min(job.limit_left(now), NO_LIMIT))
    for cap, amount, most, _ in model.resolver.claims(_demand(job), {**added, "jobs": 1}, limit):
        if model.in_use[model.counter_of(cap)] + amount > most:
            return f"the running jobs leave no room under {cap.setting} of {cap.owner}"
    return ""


def why_no_companion(job: TaskLayout) -> str:
    return _IN_A_RESERVATION if job.has_reservation else ""


def why_no_merge(job: TaskLayout, rules: SlurmResizeConfig, merges_cores: bool) -> str:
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
        return _IN_A_RESERVATION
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
