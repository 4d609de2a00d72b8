"""Jobs that Slurm would refuse or never start, and the sentence that says why."""

import math
import re
from collections.abc import Iterator

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.conflicts import conflict
from swhen.jobs.constraints import features_in
from swhen.jobs.counts import counts_of, divide_up, hosts_in
from swhen.jobs.demand import CannotRunError, Demand, Layout, gpus_in
from swhen.jobs.job_limits import over_limit, over_submit_limit
from swhen.jobs.layout import first_nodes_memory
from swhen.jobs.permissions import missing_right, without_lifted_limits
from swhen.jobs.resolve import resolve
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.units import format_duration
from swhen.sched.nodes import Fit, NodeTable, node_table
from swhen.sched.shortage import node_count, shortage


def check(
    submission: Submission,
    demand: Demand,
    table: NodeTable,
    limits: AccountingLimits,
    is_queued: bool = False,
) -> None:
    """Raises CannotRunError. A job that `is_queued` has passed the tests at submission."""
    if reason := next(filter(None, _objections(submission, demand, table, limits, is_queued)), ""):
        raise CannotRunError(reason)


def objection(
    submission: Submission,
    partition: str,
    site: Site,
    limits: AccountingLimits,
    is_queued: bool = False,
) -> str:
    """Why the job cannot run in this partition; empty if nothing is known against it."""
    try:
        demand = resolve(submission, partition, site, limits)
        check(submission, demand, node_table(site), limits, is_queued)
    except CannotRunError as error:
        return str(error)
    return ""


def as_accepted(
    submission: Submission, partition: str, table: NodeTable, limits: AccountingLimits
) -> Submission:
    """A queued job without its most nodes, if nothing else keeps it from fitting.

    Slurm would have refused that. But until it has tried a job, it shows a guess as the most.
    """

    def fits(asked: Submission) -> bool:
        return bool(table.fit(resolve(asked, partition, table.site, limits).layout, False))

    if not submission.max_nodes or fits(submission):
        return submission
    unbounded = submission._replace(max_nodes=None)
    return unbounded if fits(unbounded) else submission


def needs_absent_nodes(demand: Demand, table: NodeTable) -> str:
    """A sentence if the job fits only with nodes that are out of service and not due back."""
    layout = demand.layout
    if table.fit(layout) or not table.fit(layout, False):
        return ""
    nodes = table.nodes_of(layout.partition)
    out = f"{sum(not node.is_in_service for node in nodes)} of {len(nodes)}"
    return f"the job needs nodes that are down or drained ({out} in {layout.partition})"


def tres_of(demand: Demand, table: NodeTable) -> dict[str, int]:
    """What the job counts against limits, on the fewest nodes that it could be given."""
    layout = demand.layout
    fit = _fit_with_all_nodes(layout, table)
    tres = dict(fit.tres) if fit else layout.least_tres
    tres["mem"] = tres["mem"] or layout.least_tres["mem"]
    licenses = {f"license/{name}": count for name, count in demand.licenses}
    rules = table.site.partition(layout.partition)
    weights = (rules and rules.billing_weights) or {"cpu": 1.0}
    on_nodes, elsewhere = (
        [weights.get(name, 0) * count for name, count in each.items()] for each in (tres, licenses)
    )
    billing = (max(on_nodes) if demand.bills_largest else sum(on_nodes)) + sum(elsewhere)
    return tres | licenses | {"jobs": 1, "billing": int(billing)}


def _fit_with_all_nodes(layout: Layout, table: NodeTable) -> Fit | None:
    """The fit to those in service is tried first, since a forecast needs that one anyway."""
    return table.fit(layout) or table.fit(layout, False)


def _objections(
    asked: Submission, demand: Demand, table: NodeTable, limits: AccountingLimits, is_queued: bool
) -> Iterator[str]:
    """In order, and each only once those before it have been found empty."""
    site, layout = table.site, demand.layout
    rules = site.partition(layout.partition)
    if rules is None and site.partitions:
        name, known = layout.partition, ", ".join(each.name for each in site.partitions)
        missing = f"there is no partition {name!r}" if name else "no partition is the default"
        yield f"{missing}; there are: {known}"
    if site.total_cpus and (cpus := layout.least_tres["cpu"]) > site.total_cpus:
        yield f"the cluster has {site.total_cpus:,} CPUs, not {cpus:,}"
    if rules is None or not table.nodes:
        return
    if not is_queued:
        yield conflict(asked, site.config.version)
        yield from _not_taken(asked, rules, site)
        for feature in features_in(asked.prefer) if site.config.checks_prefer else ():
            if site.named_nodes and feature not in table.features:
                yield f"no node has the feature {feature!r} of --prefer"
        yield missing_right(demand, site, limits)
        yield over_submit_limit(demand, asked.array, site, limits)
    yield from _unknown_names(demand, table)
    lifted = without_lifted_limits(rules, demand.qos, limits)
    yield from _over_partition_limits(asked, demand, lifted, site)
    if not _fit_with_all_nodes(layout, table):
        yield shortage(layout, table)
    if limits.enforces_limits:
        yield over_limit(demand, tres_of(demand, table), site, limits)


def _not_taken(asked: Submission, rules: Partition, site: Site) -> Iterator[str]:
    if asked.clusters and site.name and {"all", site.name}.isdisjoint(asked.clusters.split(",")):
        yield f"the job is for the cluster {asked.clusters}, and this is {site.name}"
    if not rules.takes_jobs:
        yield f"partition {rules.name} takes no new jobs"
    by_gpu = asked.gpus_per_task, asked.gpus_per_socket, asked.cpus_per_gpu, asked.memory_per_gpu_mb
    if site.config.is_linear and (asked.gpus or asked.gres_per_task or any(by_gpu)):
        yield "under select/linear, GPUs can be asked for only by --gres or --gpus-per-node"
    indexes = re.findall(r"(?<![:\d])\d+", asked.array.partition("%")[0])
    if (last := max(map(int, indexes), default=-1)) >= (size := site.config.max_array_size):
        yield f"an array's highest index must be below {size:,}, not {last:,}"


def _unknown_names(demand: Demand, table: NodeTable) -> Iterator[str]:
    site, layout = table.site, demand.layout
    if layout.reservation and not any(map(site.reservation, layout.reservation.split(","))):
        yield f"there is no reservation {layout.reservation!r}"
    if not site.named_nodes:
        return
    for hosts in filter(None, (layout.nodelist, layout.chooses_from, layout.exclude)):
        if unknown := hosts_in(hosts) - table.index.keys():
            yield f"there is no node {min(unknown)!r}"
    for feature in features_in(layout.constraint):
        if feature not in table.features:
            yield f"no node has the feature {feature!r}"
    for name, _ in (*layout.gres_per_node, *layout.gres_per_task):
        if name not in table.gres and not gpus_in(((name, 1),)):
            yield f"no node has the GRES {name!r}"
    for name, count in demand.licenses:
        if name not in site.licenses:
            yield f"there is no licence {name!r}"
        elif count > (total := site.licenses[name]):
            yield f"the cluster has {total:,} {name} licence{'s' * (total != 1)}, not {count:,}"


def _over_partition_limits(
    asked: Submission, demand: Demand, rules: Partition, site: Site
) -> Iterator[str]:
    layout, allows = demand.layout, f"partition {rules.name} allows"
    if rules.max_time and (demand.time_limit or math.inf) > rules.max_time:
        yield f"{allows} a time limit of at most {format_duration(rules.max_time)}"
    if demand.time_limit and (demand.time_min or 0) > demand.time_limit:
        yield f"--time-min must not be above the time limit, {format_duration(demand.time_limit)}"
    most_nodes = counts_of(asked, site.config.version).max_nodes
    nodes = max(layout.min_nodes, most_nodes or 0)
    if rules.max_nodes and nodes > rules.max_nodes:
        yield f"{allows} a job at most {node_count(rules.max_nodes)}, not {nodes:,}"
    if layout.min_nodes < rules.min_nodes:
        yield f"{allows} a job no fewer than {rules.min_nodes:,} nodes, not {layout.min_nodes:,}"
    if 0 < layout.gpus < rules.min_nodes:
        yield f"{allows} a job no fewer than {rules.min_nodes:,} nodes, and each must give it a GPU"
    tasks = max(layout.min_tasks_per_node, divide_up(layout.tasks, nodes) if most_nodes else 1)
    cpus = max(tasks * layout.cpus_per_task, layout.min_cpus_per_node)
    if layout.max_cpus_per_node and cpus > layout.max_cpus_per_node:
        yield f"{allows} at most {layout.max_cpus_per_node:,} CPUs on a node, not {cpus:,}"
    memory = layout.memory_per_node_mb + cpus * layout.memory_per_cpu_mb
    if layout.takes_all_memory:
        memory = first_nodes_memory(site, rules.name)
    if (most := rules.max_memory_per_node_mb) and memory > most:
        yield f"{allows} at most {most:,} MB of memory on a node, not {memory:,}"
