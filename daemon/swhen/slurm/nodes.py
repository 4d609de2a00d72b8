"""What scontrol says of the nodes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from swhen.jobs.site import Node, NodeGroup
from swhen.slurm.command import run
from swhen.slurm.gres import node_gres
from swhen.slurm.scontrol import amount, names, records
from swhen.slurm.tolerance import read_each

_OUT_OF_SERVICE = {"DOWN", "DRAIN", "ERROR", "FAIL", "FUTURE", "INVALID_REG", "REBOOT_ISSUED"}
_WITHOUT_SLURMD = "EXTERNAL"
"""From 25.05. Only `salloc --external` gets such a node."""
_POWERED_DOWN = {"POWERED_DOWN", "POWERING_DOWN"}


class NodeReading(NamedTuple):
    nodes: tuple[Node, ...]
    """In slurmctld's order."""
    cpus_in_use: dict[str, int]


def read_nodes(timeout: float) -> NodeReading:
    return parse_nodes(run(["scontrol", "--all", "--oneliner", "show", "node"], timeout))


def parse_nodes(output: str) -> NodeReading:
    shown = [fields for fields in records(output, "NodeName") if "Partitions" in fields]
    read = read_each(
        "node", shown, lambda each: (node_of(each), int(each["CPUAlloc"])), itemgetter("NodeName")
    )
    return NodeReading(tuple(node for node, _ in read), {node.name: cpus for node, cpus in read})


def node_of(fields: Mapping[str, str]) -> Node:
    all_cpus, sockets = int(fields["CPUTot"]), int(fields["Sockets"])
    cpus = int(fields.get("CPUEfctv", all_cpus))
    state = set(fields["State"].split("+"))
    # A node that Slurm has switched off is not expected to answer.
    is_silent = "NOT_RESPONDING" in state and not state & {"POWERING_UP", *_POWERED_DOWN}
    is_in_service = not (is_silent or state & _OUT_OF_SERVICE or _WITHOUT_SLURMD in state)
    return Node(
        name=fields["NodeName"],
        partitions=names(fields, "Partitions"),
        cpus=cpus,
        memory_mb=int(fields["RealMemory"]) - (amount(fields, "MemSpecLimit") or 0),
        gres=node_gres(fields["Gres"], cpus),
        features=names(fields, "AvailableFeatures"),
        # With `CPUs` set to the number of cores, Slurm counts no threads.
        threads_per_core=max(1, all_cpus // max(1, sockets * int(fields["CoresPerSocket"]))),
        sockets=sockets,
        tmp_mb=int(fields["TmpDisk"]),
        weight=int(fields["Weight"]),
        is_in_service=is_in_service,
        is_powered_down=bool(state & _POWERED_DOWN),
        resumes_at=None if is_in_service else amount(fields, "ResumeAfterTime"),
    )


def group_nodes(nodes: Iterable[Node]) -> tuple[NodeGroup, ...]:
    alike = defaultdict(list)
    for node in nodes:
        kind = tuple(sorted(node.partitions)), node.cpus, node.memory_mb, _gpus_by_type(node)
        alike[kind].append(not node.is_in_service)
    return tuple(
        NodeGroup(len(is_out), partitions, cpus, memory, dict(gpus), unavailable=sum(is_out))
        for (partitions, cpus, memory, gpus), is_out in sorted(alike.items())
    )


def _gpus_by_type(node: Node) -> tuple[tuple[str, int], ...]:
    gpus = {name[4:]: count for name, count in node.gres.items() if name.startswith("gpu:")}
    gpus[""] = node.gres.get("gpu", 0) - sum(gpus.values())
    return tuple(sorted((kind, count) for kind, count in gpus.items() if count))
