"""The counts of nodes, tasks and GPUs that a job's options imply for one another."""

from typing import NamedTuple

from swhen.jobs.demand import CannotRunError, Gres
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.submission import Submission

PICKS_FROM_NODELIST = (23, 2)
"""From this release a job may list more nodes than it asks for."""


class Counts(NamedTuple):
    """None is for a count that the job leaves to the scheduler."""

    nodes: int | None
    max_nodes: int | None
    tasks: int | None
    tasks_per_node: int | None
    gpus: int
    """Those asked for as a total, and not for each node or task."""
    gpus_per_node: int


def counts_of(asked: Submission, version: tuple[int, ...]) -> Counts:
    nodes, max_nodes = asked.nodes or None, asked.max_nodes or None
    tasks, tasks_per_node = asked.tasks, asked.tasks_per_node
    if asked.nodelist and (not nodes or version < PICKS_FROM_NODELIST):
        nodes = max(nodes or 1, len(hosts_in(asked.nodelist)))
    is_fixed = max_nodes in (None, nodes)
    hardware = asked.sockets_per_node, asked.cores_per_socket, asked.threads_per_core
    if tasks and nodes and tasks < max(nodes, max_nodes or 0):
        nodes, max_nodes = min(nodes, tasks), tasks
    elif not tasks and is_fixed and tasks_per_node:
        tasks = (nodes or 1) * tasks_per_node if nodes or not asked.gpus else None
    elif not tasks and is_fixed and nodes and any(hardware):
        sockets, cores, threads = (each or 1 for each in hardware)
        tasks = nodes * sockets * cores * threads

    gpus = asked.gpus or 0
    gpus_per_node = asked.gpus_per_node or (asked.gpus_per_socket or 0) * (hardware[0] or 1)
    if gpus and asked.gpus_per_node:
        nodes = max_nodes = divide_up(gpus, gpus_per_node)
    elif gpus and gpus_per_node:
        nodes = max(nodes or 1, divide_up(gpus, gpus_per_node))
    if asked.tasks_per_gpu:
        if gpus or gpus_per_node:
            tasks = (gpus or gpus_per_node * (nodes or 1)) * asked.tasks_per_gpu
            tasks_per_node = gpus_per_node * asked.tasks_per_gpu or tasks_per_node
        else:
            tasks = tasks or (nodes or 1) * asked.tasks_per_gpu
            gpus = divide_up(tasks, asked.tasks_per_gpu)
    if asked.gpus_per_task:
        tasks = tasks or divide_up(gpus, asked.gpus_per_task) or nodes
        tasks_per_node = tasks_per_node or gpus_per_node // asked.gpus_per_task or None
        gpus = gpus_per_node = 0
    if gpus and max_nodes:
        max_nodes = min(max_nodes, gpus)
    if tasks and tasks_per_node and not nodes:
        nodes = divide_up(tasks, tasks_per_node)
    return Counts(
        nodes, max_nodes, tasks, tasks_per_node, gpus * (not gpus_per_node), gpus_per_node
    )


def hosts_in(host_list: str) -> frozenset[str]:
    try:
        return frozenset(expand_hosts(host_list))
    except ValueError as error:
        raise CannotRunError(str(error)) from error


def named_counts(text: str) -> Gres:
    """From a list of GRES or licences, such as `gpu:a100:2,nvme` or `matlab@db:4`."""
    counts: dict[str, int] = {}
    for item in filter(None, text.split(",")):
        name, _, count = item.rpartition(":")
        if not (name and count.isdecimal()):
            name, count = item, "1"
        counts[name] = counts.get(name, 0) + int(count)
    return tuple((name, count) for name, count in counts.items() if count)


def divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
