"""Putting a site together from its nodes, however they were fetched, and what scontrol says."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.slurm import scontrol

_OUT_OF_SERVICE = ("down", "drain", "fail", "future", "inval")


class Node(NamedTuple):
    partitions: Iterable[str]
    cpus: int
    memory_mb: int
    gpus: Mapping[str, int]
    state: str


def describe_site(nodes: Iterable[Node], timeout: float) -> Site:
    config = scontrol.read_config(timeout)
    reservations = scontrol.read_reservations(timeout)
    completed = (_with_site_defaults(each, config) for each in scontrol.read_partitions(timeout))
    return Site(
        name=config["ClusterName"],
        partitions=tuple(sorted(completed, key=lambda each: each.name)),
        nodes=_group(nodes),
        reservations=tuple(reservations),
        has_private_jobs="jobs" in config["PrivateData"].split(","),
    )


def _with_site_defaults(partition: Partition, config: Mapping[str, str]) -> Partition:
    if config["PreemptType"] in ("preempt/none", "(null)"):
        partition = replace(partition, is_preemptible=False)
    if partition.memory_per_cpu_mb or partition.memory_per_node_mb:
        return partition
    return replace(
        partition,
        memory_per_cpu_mb=scontrol.amount(config, "DefMemPerCPU"),
        memory_per_node_mb=scontrol.amount(config, "DefMemPerNode"),
    )


def _group(nodes: Iterable[Node]) -> tuple[NodeGroup, ...]:
    alike = defaultdict(list)
    for node in nodes:
        if partitions := tuple(sorted(node.partitions)):
            kind = partitions, node.cpus, node.memory_mb, tuple(sorted(node.gpus.items()))
            alike[kind].append(any(word in node.state.lower() for word in _OUT_OF_SERVICE))
    return tuple(
        NodeGroup(len(is_out), partitions, cpus, memory, dict(gpus), unavailable=sum(is_out))
        for (partitions, cpus, memory, gpus), is_out in sorted(alike.items())
    )
