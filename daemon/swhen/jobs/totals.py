"""The totals that accounting would record for a submission."""

from swhen.jobs.counts import counts_of, divide_up
from swhen.jobs.job import Request
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import NO_LIMIT, Submission
from swhen.jobs.units import MINUTE


def partitions_for(submission: Submission, site: Site) -> list[str]:
    """The partitions that it names, or the default one. A site without any has the empty name."""
    if submission.partition and site.partitions:
        return list(dict.fromkeys(submission.partition.split(",")))
    return [next((each.name for each in site.partitions if each.is_default), "")]


def caveat(submission: Submission, site: Site) -> str:
    """What the odds for a submission leave out."""
    if submission.has_constraints:
        return "these odds leave out the job's constraints, so it may well wait longer"
    if submission.partition and not site.partitions:
        return f"the history has no partitions, so -p {submission.partition} is ignored"
    return ""


def to_request(submission: Submission, partition: str, site: Site) -> Request:
    """What accounting would record as asked for, had the job gone to this one partition."""
    rules = site.partition(partition) or Partition(partition)
    asked = submission
    counts = counts_of(asked, site.config.version)
    nodes = max(counts.nodes or 1, rules.min_nodes)  # However many the tasks will take.
    tasks = counts.tasks or (counts.nodes or 1) * (counts.tasks_per_node or 1)
    cpus = nodes if asked.overcommits else tasks * (asked.cpus_per_task or 1)
    gpus = counts.gpus or counts.gpus_per_node * nodes or (asked.gpus_per_task or 0) * tasks
    names_memory = (asked.memory_per_node_mb, asked.memory_per_cpu_mb) != (None, None)
    memory = gpus * (asked.memory_per_gpu_mb or 0)
    memory = memory or _memory(asked if names_memory else rules, cpus, nodes)
    if site.cpus_per_node and asked.nodes and not (asked.tasks or asked.tasks_per_node):
        cpus = max(cpus, nodes * site.cpus_per_node)
    limit = (rules.default_time or rules.max_time) if asked.time_limit is None else asked.time_limit
    if asked.time_min and rules.max_time and asked.time_min <= rules.max_time:
        limit = min(limit or rules.max_time, rules.max_time)
    return Request(
        user=asked.user,
        partition=partition,
        time_limit=divide_up(limit, MINUTE) * MINUTE if limit else None,
        cpus=cpus,
        nodes=None if site.cpus_per_node else nodes,
        gpus=gpus or (None if site.cpus_per_node else 0),
        gpu_type=asked.gpu_type,
        memory_mb=memory or _whole_nodes_memory(nodes, site, partition),
        account=asked.account.lower() if site.nodes else asked.account,
        qos=asked.qos.lower() if site.nodes else asked.qos,
        name=asked.name,
        work_dir=asked.work_dir,
    )


def least_submission(request: Request) -> Submission:
    """The least that a job with these totals can have asked for."""
    nodes = request.nodes or 1
    return Submission(
        *(request.user, request.partition, request.time_limit or NO_LIMIT, nodes),
        tasks=max(nodes, request.cpus or 1),
        gpus=request.gpus or None,
        gpu_type=request.gpu_type,
        memory_per_node_mb=1,
        account=request.account,
        qos=request.qos,
    )


def with_whole_nodes(request: Request, site: Site) -> Request:
    """What an exclusive job really waits for, though accounting records only its tasks' CPUs."""
    node = min((each.cpus for each in site.nodes_of(request.partition)), default=1)
    return request._replace(cpus=node * max(request.nodes or 1, divide_up(request.cpus or 1, node)))


def _memory(rule: Submission | Partition, cpus: int, nodes: int) -> int:
    return (rule.memory_per_node_mb or 0) * nodes or (rule.memory_per_cpu_mb or 0) * cpus


def _whole_nodes_memory(nodes: int, site: Site, partition: str) -> int | None:
    return nodes * min((each.memory_mb for each in site.nodes_of(partition)), default=0) or None
