"""Which of a job's needs a partition's nodes fail to meet, even when they are empty."""

from collections.abc import Callable, Iterator
from functools import partial
from heapq import nlargest

from swhen.jobs.constraints import is_met
from swhen.jobs.demand import Layout, gpus_in
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.site import Node
from swhen.sched.nodes import NodeTable

_Measure = Callable[[Node], int]


def shortage(layout: Layout, table: NodeTable) -> str:
    """A sentence for a layout that does not fit."""
    place, nodes = f"partition {layout.partition}", table.nodes_of(layout.partition)
    required = set(expand_hosts(layout.nodelist))
    if strangers := required - {node.name for node in nodes}:
        return f"node {min(strangers)} is not in {place}"
    if layout.min_nodes > len(nodes):
        return f"{place} has {node_count(len(nodes))}, not {layout.min_nodes:,}"
    narrowed: list[str] = []
    for need, is_enough in _needs_of_each_node(layout, table):
        left = list(filter(is_enough, nodes))
        if failing := required - {node.name for node in left}:
            return f"node {min(failing)} is not one {need}"
        if len(left) < len(nodes):
            is_possible = any(map(is_enough, table.nodes_of(layout.partition)))
            narrowed = [*narrowed, need] if is_possible else [need]
        if layout.min_nodes > len(nodes := left):
            short = f", not {layout.min_nodes:,}" * bool(left)
            return f"{place} has {node_count(len(left))} {' and '.join(narrowed)}{short}"
    few = layout.max_nodes or len(nodes)
    span = f" on {node_count(few)}" if few < len(nodes) else ""
    for what, measure, amount in _needs_in_all(layout, table):
        if amount > (most := sum(nlargest(few, map(measure, nodes)))):
            if not most:
                return f"{place} has no node with {what.removeprefix('of ')}"
            return f"{place} has at most {most:,} {what}{span}, not {amount:,}"
    if table.fit(layout._replace(is_contiguous=False), False):
        return f"{place} has too few consecutive nodes for --contiguous"
    if "[" in layout.constraint and table.fit(layout._replace(constraint=""), False):
        return f"{place} has too few nodes with any one choice of {layout.constraint}"
    tasks = max(layout.tasks, layout.min_nodes * layout.min_tasks_per_node)
    return (
        f"{place} has no room{span} for {tasks:,} task{'s' * (tasks > 1)}"
        " with the CPUs, memory and GPUs that each needs on one node"
    )


def gres_words(name: str) -> str:
    kind, _, model = name.partition(":")
    return f"{model} GPUs".lstrip() if kind == "gpu" else f"of the GRES {name}"


def _needs_of_each_node(
    layout: Layout, table: NodeTable
) -> Iterator[tuple[str, Callable[[Node], bool]]]:
    def at_least(amount: int, what: str, measure: _Measure) -> tuple[str, Callable[[Node], bool]]:
        return f"with {amount:,} or more {what}", lambda node: measure(node) >= amount

    excluded, listed = set(expand_hosts(layout.exclude)), set(expand_hosts(layout.chooses_from))
    yield "outside --exclude", lambda node: node.name not in excluded
    yield "in --nodelist", lambda node: not listed or node.name in listed
    reservation = table.site.reservation(layout.reservation)
    if reservation and reservation.node_list and "FLEX" not in reservation.flags:
        reserved = set(expand_hosts(reservation.node_list))
        yield f"in reservation {reservation.name}", lambda node: node.name in reserved
    yield f"with {layout.constraint}", lambda node: is_met(layout.constraint, set(node.features))
    if layout.takes_whole_nodes and (most := layout.max_cpus_per_node):
        yield f"that a job may have whole, of at most {most:,} CPUs", lambda node: node.cpus <= most
    tasks = layout.min_tasks_per_node
    gres = (*layout.gres_per_node, *((name, n * tasks) for name, n in layout.gres_per_task))
    for name, count in gres:
        yield at_least(count, gres_words(name), _count_of(name))
    for name, count in layout.gres_per_node:
        yield at_least(
            count, f"{gres_words(name)} on one GPU", partial(table.most_for_one_job, name)
        )
    gpus = gpus_in(gres) or min(1, layout.gpus)
    cpus = max(tasks * layout.cpus_per_task, layout.min_cpus_per_node, gpus * layout.cpus_per_gpu)
    yield at_least(cpus, "CPUs", lambda node: node.cpus)
    memory = cpus * layout.memory_per_cpu_mb + gpus * layout.memory_per_gpu_mb
    yield at_least(layout.memory_per_node_mb + memory, "MB of memory", lambda node: node.memory_mb)
    yield at_least(layout.tmp_mb, "MB of temporary disk", lambda node: node.tmp_mb)
    yield at_least(layout.min_sockets, "sockets", lambda node: node.sockets)
    yield at_least(
        layout.min_cores_per_socket,
        "cores in a socket",
        lambda node: node.cpus // node.sockets // node.threads_per_core,
    )
    yield at_least(layout.min_threads_per_core, "threads in a core", lambda n: n.threads_per_core)


def _needs_in_all(layout: Layout, table: NodeTable) -> Iterator[tuple[str, _Measure, int]]:
    gres = (*((name, n * layout.tasks) for name, n in layout.gres_per_task),)
    gres += ((layout.gpu_name, layout.gpus),)
    for name, count in gres:
        yield gres_words(name), _count_of(name), count
    most = layout.max_cpus_per_node or 2**31
    cpus = max(layout.tasks * layout.cpus_per_task, gpus_in(gres) * layout.cpus_per_gpu)
    yield "CPUs", lambda node: min(most, node.cpus), cpus
    memory = cpus * layout.memory_per_cpu_mb + gpus_in(gres) * layout.memory_per_gpu_mb
    yield "MB of memory", lambda node: node.memory_mb, memory * table.site.config.counts_memory


def _count_of(name: str) -> _Measure:
    return lambda node: node.gres.get(name, 0)


def node_count(count: int) -> str:
    return {0: "no node", 1: "one node"}.get(count, f"{count:,} nodes")
