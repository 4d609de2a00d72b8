"""Requests that can never start, and the sentence that says why."""

import math
from collections.abc import Callable, Sequence

from swhen.jobs.job import Request
from swhen.jobs.site import NodeGroup, Site
from swhen.jobs.submission import Submission
from swhen.jobs.units import format_duration

_MAX_STRETCH = 2
_Measure = Callable[[NodeGroup], int]


def obstacle(request: Request, site: Site, shape: Submission | None = None) -> str:
    """Why the request can never start in its partition; empty if nothing is known against it.

    A request has only totals. The submission that it came from, as `shape`, tells what each node
    must have.
    """
    name, cpus, nodes = request.partition, request.cpus or 1, request.nodes or 1
    rules = site.partition(name)
    if rules is None and site.partitions:
        known = ", ".join(each.name for each in site.partitions)
        missing = f"there is no partition {name!r}" if name else "no partition is the default"
        return f"{missing}; there are: {known}"
    if site.total_cpus and cpus > site.total_cpus:
        return f"the cluster has {site.total_cpus:,} CPUs, not {cpus:,}"
    if rules is None or not site.nodes:
        return ""
    if rules.max_time and (request.time_limit or math.inf) > rules.max_time:
        return f"partition {name} allows a time limit of at most {format_duration(rules.max_time)}"
    if rules.max_nodes and nodes > rules.max_nodes:
        return f"partition {name} allows a job at most {rules.max_nodes:,} nodes, not {nodes:,}"
    shape = shape or Submission()
    if shape.reservation and all(each.name != shape.reservation for each in site.reservations):
        return f"there is no reservation {shape.reservation!r}"
    return _shortage(request, shape, site.nodes_of(name), shape.max_nodes or rules.max_nodes)


def beyond_the_history(request: Request, site: Site) -> str:
    """Why a log, which is all that is known of the site, cannot speak for a request."""
    largest, cpus, limit = site.largest_request, request.cpus or 1, request.time_limit or 0
    if largest is None:
        return ""
    if request.gpus and not largest.gpus:
        return "no job in the history asked for GPUs"
    if largest.cpus and cpus > _MAX_STRETCH * largest.cpus:
        return f"the largest job in the history has {largest.cpus:,} CPUs, far from {cpus:,}"
    if largest.time_limit and limit > _MAX_STRETCH * largest.time_limit:
        return (
            f"the longest time limit in the history is only {format_duration(largest.time_limit)}"
        )
    return ""


def _shortage(
    request: Request, shape: Submission, groups: Sequence[NodeGroup], max_nodes: int | None
) -> str:
    kind = request.gpu_type
    gpus = f"{kind} GPUs".lstrip()
    needs: dict[str, tuple[_Measure, int | None, int | None]] = {
        "CPUs": (lambda group: group.cpus, shape.cpus_per_task, request.cpus),
        gpus: (lambda group: group.gpus_of(kind), shape.gpus_per_node, request.gpus),
        "MB of memory": (lambda group: group.memory_mb, shape.memory_per_node_mb, None),
    }
    place, nodes = f"partition {request.partition}", request.nodes or 1
    if nodes > (count := sum(group.count for group in groups)):
        return f"{place} has {_nodes(count)}, not {nodes:,}"
    for what, (measure, on_each, in_all) in needs.items():
        if not (on_each or in_all):
            continue
        groups = [group for group in groups if measure(group) >= (on_each or 0)]
        if nodes > (count := sum(group.count for group in groups)):
            return (
                f"{place} has {_nodes(count)} with {on_each:,} or more {what}"
                + f", not {nodes:,}" * bool(count)
            )
        most = _most(groups, measure, max_nodes or count)
        if in_all and in_all > most:
            span = f" on {_nodes(max_nodes)}" if max_nodes else ""
            return f"{place} has at most {most:,} {what}{span}, not {in_all:,}"
    return ""


def _most(groups: Sequence[NodeGroup], measure: _Measure, nodes: int) -> int:
    """What the best `nodes` nodes have together."""
    total = 0
    for group in sorted(groups, key=measure, reverse=True):
        total, nodes = total + measure(group) * min(nodes, group.count), max(0, nodes - group.count)
    return total


def _nodes(count: int) -> str:
    return {0: "no node", 1: "one node"}.get(count, f"{count:,} nodes")
