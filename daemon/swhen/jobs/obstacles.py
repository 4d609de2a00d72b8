"""Requests that can never start, and the sentence that says why."""

from swhen.jobs.job import Request
from swhen.jobs.site import Site
from swhen.jobs.units import format_duration


def obstacle(request: Request, site: Site) -> str:
    """Why the request can never start in its partition; empty if nothing is known against it."""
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
    if not rules.is_up:
        return f"partition {name} is not up"
    if rules.max_time and (request.time_limit or float("inf")) > rules.max_time:
        return f"partition {name} allows a time limit of at most {format_duration(rules.max_time)}"
    if rules.max_nodes and nodes > rules.max_nodes:
        return f"partition {name} allows a job at most {rules.max_nodes:,} nodes, not {nodes:,}"
    return _shortage(request, site)


def _shortage(request: Request, site: Site) -> str:
    groups = site.nodes_of(request.partition)
    kind, nodes = request.gpu_type, request.nodes or 1
    gpus = [each.gpus.get(kind, 0) if kind else sum(each.gpus.values()) for each in groups]
    needs = {
        "CPUs": (request.cpus, [each.cpus for each in groups]),
        f"{kind} GPUs".lstrip(): (request.gpus, gpus),
        "MB of memory": (request.memory_mb, [each.memory_mb for each in groups]),
    }
    place = f"partition {request.partition}"
    if nodes > (count := sum(each.count for each in groups)):
        return f"{place} has {count:,} nodes, not {nodes:,}"
    for what, (asked, per_node) in needs.items():
        most, left = 0, nodes
        for amount, group in sorted(zip(per_node, groups, strict=True), key=lambda p: -p[0]):
            most, left = most + amount * min(left, group.count), max(0, left - group.count)
        if asked and asked > most:
            span = "one node" if nodes == 1 else f"{nodes:,} nodes"
            return f"{place} has at most {most:,} {what} on {span}, not {asked:,}"
    return ""
