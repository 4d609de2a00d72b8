"""How a submission may spread over a partition's nodes, with that partition's defaults."""

from dataclasses import replace

from swhen.jobs.counts import Counts, counts_of, divide_up, hosts_in, named_counts
from swhen.jobs.demand import Gres, Layout, gpus_in
from swhen.jobs.site import Partition, Site
from swhen.jobs.slurm_conf import SlurmConf
from swhen.jobs.submission import Submission

IMPLIES_MOST_NODES = (26, 5)
"""From here a job with a number of tasks has at most that many nodes, and prefers the fewest."""
_CPUS_FOLLOW_GPUS = (24, 11)
"""Here a node gives no more CPUs than its GPUs bring, so further tasks take further nodes."""


def layout_of(asked: Submission, rules: Partition, site: Site) -> Layout:
    counts = counts_of(asked, site.config.version)
    if site.config.is_linear:
        rules = replace(rules, max_cpus_per_node=None, cpus_per_gpu=None, memory_per_gpu_mb=None)
    implied = counts.tasks if site.config.version >= IMPLIES_MOST_NODES else None
    max_nodes = min(filter(None, (counts.max_nodes or implied, rules.max_nodes)), default=None)
    nodes = counts.nodes or 1
    if (counts.max_nodes or rules.min_nodes) >= rules.min_nodes:
        nodes = max(nodes, rules.min_nodes)
    has_range = counts.max_nodes and not asked.uses_min_nodes
    is_choice = bool(asked.nodelist) and len(hosts_in(asked.nodelist)) > (counts.max_nodes or 2**31)
    gres_per_node = _gpus(asked, counts.gpus_per_node) + named_counts(asked.gres)
    gres_per_task = _gpus(asked, asked.gpus_per_task) + named_counts(asked.gres_per_task)
    layout = Layout(
        rules.name,
        nodes,
        (max_nodes or nodes) if has_range else nodes,
        max_nodes,
        counts.tasks or 1,
        _fewest_tasks_on_a_node(counts, nodes, site.config),
        counts.tasks_per_node,
        asked.cpus_per_task or 1,
        asked.min_cpus_per_node or 0,
        takes_whole_nodes=asked.is_exclusive or rules.is_exclusive,
        gres_per_node=gres_per_node,
        gres_per_task=gres_per_task,
        gpus=counts.gpus,
        gpu_type=asked.gpu_type,
        constraint=asked.constraint,
        nodelist="" if is_choice else asked.nodelist,
        chooses_from=asked.nodelist if is_choice else "",
        exclude=asked.exclude,
        reservation=asked.reservation,
        min_sockets=asked.sockets_per_node or 0,
        min_cores_per_socket=asked.cores_per_socket or 0,
        min_threads_per_core=asked.threads_per_core or 0,
        tmp_mb=asked.tmp_mb or 0,
        is_contiguous=asked.is_contiguous and not asked.nodelist,  # The fit cannot join the two.
        max_cpus_per_node=rules.max_cpus_per_node,
    )
    return _with_cpus(_with_memory(layout, asked, rules, site), asked, rules, site.config)


def first_nodes_memory(site: Site, partition: str) -> int:
    """What slurmctld takes `--mem=0` to mean when it tests the partition's limits."""
    return next((group.memory_mb for group in site.nodes if partition in group.partitions), 0)


def _fewest_tasks_on_a_node(counts: Counts, nodes: int, config: SlurmConf) -> int:
    """Slurm 22.05 gives every node the CPUs for --ntasks-per-node, even with fewer tasks in all."""
    each = counts.tasks_per_node or 1
    if counts.tasks and (counts.tasks == 1 or config.version > (22, 5)):
        return max(1, min(each, counts.tasks // nodes))
    return each


def _with_memory(layout: Layout, asked: Submission, rules: Partition, site: Site) -> Layout:
    """Memory above MaxMemPerCPU is paid for in CPUs."""
    names_memory = (asked.memory_per_node_mb, asked.memory_per_cpu_mb) != (None, None)
    per_gpu = asked.memory_per_gpu_mb or (not names_memory and rules.memory_per_gpu_mb)
    if per_gpu and layout.has_gpus:
        return layout._replace(memory_per_gpu_mb=per_gpu)
    source = asked if names_memory else rules
    per_node, per_cpu = source.memory_per_node_mb or 0, source.memory_per_cpu_mb or 0
    cpus_per_task, cpus_per_node = layout.cpus_per_task, layout.min_cpus_per_node
    if (most := rules.max_memory_per_cpu_mb) and per_cpu > most:
        factor = divide_up(per_cpu, most)
        cpus_per_task, per_cpu = cpus_per_task * factor, divide_up(per_cpu, factor)
    elif most and not per_cpu:
        needed = per_node or first_nodes_memory(site, rules.name)
        cpus_per_node = max(cpus_per_node, divide_up(needed, most))
    return layout._replace(
        cpus_per_task=cpus_per_task,
        min_cpus_per_node=cpus_per_node,
        memory_per_node_mb=per_node,
        memory_per_cpu_mb=per_cpu,
        takes_all_memory=not (per_node or per_cpu),
    )


def _with_cpus(layout: Layout, asked: Submission, rules: Partition, config: SlurmConf) -> Layout:
    cpus_per_gpu = asked.cpus_per_gpu or (not asked.cpus_per_task and rules.cpus_per_gpu) or 0
    tasks_per_core = asked.tasks_per_core or config.one_task_per_core
    is_raised = layout.min_cpus_per_node > (asked.min_cpus_per_node or 0)
    a_task = max(layout.cpus_per_task, layout.min_cpus_per_node * is_raised)
    threads = (asked.threads_per_core, tasks_per_core * a_task)
    layout = layout._replace(cpus_per_gpu=cpus_per_gpu if layout.has_gpus else 0)
    if not config.is_linear:
        layout = layout._replace(
            threads_per_core=min(filter(None, threads), default=None),
            tasks_per_socket=asked.tasks_per_socket or 0,
        )
    if asked.overcommits and not layout.gres_per_task:
        return layout._replace(
            tasks=1, min_tasks_per_node=1, max_tasks_per_node=1, min_cpus_per_node=0
        )
    is_free = not (asked.max_nodes or layout.max_tasks_per_node or rules.max_nodes)
    cpus = gpus_in(layout.gres_per_node) * layout.cpus_per_gpu
    if cpus and is_free and config.version >= _CPUS_FOLLOW_GPUS:
        return layout._replace(max_tasks_per_node=max(1, cpus // layout.cpus_per_task))
    if not (layout.gres_per_task or layout.max_tasks_per_node or layout.tasks_per_socket):
        tasks = max(1, layout.min_cpus_per_node // layout.cpus_per_task)
        return layout._replace(min_tasks_per_node=tasks)
    return layout


def _gpus(asked: Submission, count: int | None) -> Gres:
    return ((f"gpu:{asked.gpu_type}" if asked.gpu_type else "gpu", count),) if count else ()
