"""From a submission to its demand, by the defaults and rules of sbatch and slurmctld."""

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.demand import Demand, Layout
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import Submission


def resolve(submission: Submission, partition: str, site: Site, limits: AccountingLimits) -> Demand:
    """It fills in defaults, and does not ask whether the user may. Raises CannotRunError."""
    asked, rules = submission, site.partition(partition) or Partition(partition)
    nodes, gpu = asked.nodes or 1, f"gpu:{asked.gpu_type}" if asked.gpu_type else "gpu"
    if asked.tasks and asked.tasks_per_node and not asked.nodes:
        nodes = -(-asked.tasks // asked.tasks_per_node)
    names_memory = (asked.memory_per_node_mb, asked.memory_per_cpu_mb) != (None, None)
    memory = asked if names_memory else rules
    layout = Layout(
        partition,
        nodes,
        asked.max_nodes or nodes,
        asked.max_nodes or asked.nodes or rules.max_nodes,
        asked.tasks or 1,
        asked.tasks_per_node or 1,
        asked.tasks_per_node,
        asked.cpus_per_task or 1,
        memory_per_node_mb=memory.memory_per_node_mb or 0,
        memory_per_cpu_mb=memory.memory_per_cpu_mb or 0,
        takes_all_memory=not (memory.memory_per_node_mb or memory.memory_per_cpu_mb),
        takes_whole_nodes=asked.is_exclusive,
        gres_per_node=((gpu, asked.gpus_per_node),) if asked.gpus_per_node else (),
        gres_per_task=((gpu, asked.gpus_per_task),) if asked.gpus_per_task else (),
        gpus=asked.gpus or 0,
        gpu_type=asked.gpu_type,
        constraint=asked.constraint,
        nodelist=asked.nodelist,
        exclude=asked.exclude,
        reservation=asked.reservation,
    )
    limit = (rules.default_time or rules.max_time) if asked.time_limit is None else asked.time_limit
    return Demand(layout, asked.user, asked.account, asked.qos, limit or None, asked.time_min)
