"""What each running job holds of each of its nodes.

squeue gives only a job's nodes and totals. Where its tasks need not be spread evenly, the CPUs in
use on each node tell how they are.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from swhen.jobs.demand import CannotRunError, Demand, Layout
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.job import Job, State
from swhen.projection.resolver import Resolver, submission_of
from swhen.sched.nodes import NodeTable
from swhen.sched.problem import CPU, Part
from swhen.sched.reference.fit import cost


class Holding(NamedTuple):
    job: Job
    demand: Demand
    parts: list[Part]


def holdings(
    jobs: Sequence[Job], resolver: Resolver, cpus_in_use: Mapping[str, int]
) -> Iterator[Holding]:
    """Jobs on fewer nodes come first, since their shares are the surer."""
    table = resolver.table
    unexplained = Counter(
        {at: cpus_in_use.get(node.name, node.cpus) for at, node in enumerate(table.nodes)}
    )
    placed = [(job, table.indexes(expand_hosts(job.allocation.node_list))) for job in jobs]
    owed = Counter(node for _, nodes in placed for node in nodes)
    for job, nodes in sorted(placed, key=lambda pair: len(pair[1])):
        demand = _demand_of(job, resolver)
        owed.subtract(nodes)
        room = [unexplained[node] - owed[node] for node in nodes]
        parts = _parts(job, demand.layout, nodes, room, table)
        if job.state is State.SUSPENDED:  # It gives up its CPUs, and keeps its memory and GRES.
            parts = [Part(node, (0, *amounts[1:])) for node, amounts in parts]
        unexplained.subtract({part.node: part.amounts[CPU] for part in parts})
        yield Holding(job, demand, parts)


def _demand_of(job: Job, resolver: Resolver) -> Demand:
    """The site's rules may have changed since it started."""
    asked = job.request
    try:
        return resolver.demand(submission_of(job), asked.partition)
    except CannotRunError:
        memory = (asked.memory_mb or 0) // (job.allocation.nodes or 1)
        layout = Layout(asked.partition, memory_per_node_mb=memory, gpus=asked.gpus or 0)
        return Demand(layout, asked.user, asked.account, asked.qos, asked.time_limit)


def _parts(
    job: Job, layout: Layout, nodes: list[int], room: list[int], table: NodeTable
) -> list[Part]:
    if not nodes:
        return []
    shape, rows = table.shape(layout), [table.rows[node] for node in nodes]
    gpus = _spread(
        layout.gpus,
        [min(1, layout.gpus)] * len(nodes),
        [table.nodes[n].gres.get("gpu", 0) for n in nodes],
    )
    least = [cost(shape, row, shape.min_tasks, n)[CPU] for row, n in zip(rows, gpus, strict=True)]
    total = job.allocation.cpus or sum(least)
    cpus = [total] if len(nodes) == 1 else _spread(total, least, room)
    parts = []
    for node, row, held, on_it in zip(nodes, rows, cpus, gpus, strict=True):
        usable = held // row.threads * min(shape.threads, row.threads)
        tasks = max(shape.min_tasks, min(usable // shape.per_task[CPU], shape.max_tasks))
        tasks = min(tasks, max(shape.min_tasks, shape.tasks - len(nodes) + 1))
        amounts = cost(shape._replace(per_node=(usable, *shape.per_node[1:])), row, tasks, on_it)
        parts.append(Part(node, tuple(map(min, (held, *amounts[1:]), row.capacity))))
    return parts


def _spread(total: int, least: list[int], most: list[int]) -> list[int]:
    """The first nodes take what they can, as Slurm fills them. What is left is shared evenly."""
    shares, spare = [], max(0, total - sum(least))
    for low, high in zip(least, most, strict=True):
        shares.append(low + (more := max(0, min(spare, high - low))))
        spare -= more
    return [share + (spare + at) // len(shares) for at, share in enumerate(shares)]
