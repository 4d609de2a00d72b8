"""The sandbox's cluster, and the configuration files that make Slurm into it."""

import getpass
import random
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from swhen.jobs.errors import SwhenError
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.units import DAY, HOUR, MINUTE, format_duration

CLUSTER = "sandbox"
_CPUS, _MEMORY_MB, _MEMORY_PER_CPU_MB = 4, 8000, 1000
_GPU_TYPES = ("a100", "v100")
_GPU_DEVICES = ("/dev/null", "/dev/zero")
"""Slurm wants a device for each GPU. Nothing here uses them."""


def sandbox_site(nodes: int) -> Site:
    """All nodes are in `main` and `short`. The last two have GPUs, and are in `gpu` as well."""
    gpu_types = _GPU_TYPES[:nodes]
    everywhere = ("main", "short")
    groups = [NodeGroup(nodes - len(gpu_types), everywhere, _CPUS, _MEMORY_MB)]
    groups += [
        NodeGroup(1, (*everywhere, "gpu"), _CPUS, _MEMORY_MB, {kind: len(_GPU_DEVICES)})
        for kind in gpu_types
    ]
    times = {"main": (HOUR, 2 * DAY), "short": (10 * MINUTE, HOUR), "gpu": (HOUR, DAY)}
    partitions = [
        Partition(name, name == "main", True, default, most, memory_per_cpu_mb=_MEMORY_PER_CPU_MB)
        for name, (default, most) in times.items()
    ]
    return Site(CLUSTER, tuple(partitions), tuple(group for group in groups if group.count))


def named_nodes(site: Site) -> Iterator[tuple[str, NodeGroup]]:
    each_node = (group for group in site.nodes for _ in range(group.count))
    return ((f"n{number}", group) for number, group in enumerate(each_node, 1))


def write_slurm_files(folder: Path, site: Site, plugins: Path, settings: Sequence[str]) -> None:
    """`plugins` is Slurm's own plugin folder. `settings` are further lines for slurm.conf."""
    nodes = list(named_nodes(site))
    controller_port, database_port, *node_ports = _free_ports(2 + len(nodes))
    user = getpass.getuser()
    shared = {
        "AuthType": "auth/munge",
        "AuthInfo": f"socket={folder}/munge.sock",
        "SlurmUser": user,
    }
    slurmdbd = shared | {
        "DbdHost": "localhost",
        "DbdAddr": "127.0.0.1",
        "DbdPort": database_port,
        "PidFile": folder / "slurmdbd.pid",
        "StorageType": "accounting_storage/mysql",
        "StorageHost": "localhost",
        "StorageUser": user,
    }
    slurm = shared | {
        "ClusterName": CLUSTER,
        "SlurmctldHost": "localhost(127.0.0.1)",
        "SlurmctldPort": controller_port,
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "StateSaveLocation": folder / "state",
        "SlurmdUser": user,
        "SlurmdSpoolDir": folder / "spool/%n",
        "SlurmdPidFile": folder / "spool/%n.pid",
        "SlurmdParameters": "config_overrides",
        "PluginDir": f"{plugins}:{folder}/plugins",
        "JobSubmitPlugins": "swhen",
        "PlugStackConfig": folder / "plugstack.conf",
        "MailProg": "/bin/true",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "TaskProlog": folder / "task-prolog",
        "MpiDefault": "pmi2",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "GresTypes": "gpu",
        "PriorityType": "priority/multifactor",
        "PriorityWeightAge": 1000,
        "SchedulerParameters": "batch_sched_delay=0,bf_interval=2,permit_job_expansion",
        "MaxJobCount": 100_000,
        "KillWait": 2,
        "ReturnToService": 2,
        "AccountingStorageType": "accounting_storage/slurmdbd",
        "AccountingStorageHost": "127.0.0.1",
        "AccountingStoragePort": database_port,
        "AccountingStoragePass": folder / "munge.sock",
        "AccountingStorageTRES": ",".join(["gres/gpu", *(f"gres/gpu:{t}" for t in _GPU_TYPES)]),
    }
    overridden = {line.partition("=")[0].lower() for line in settings}
    files = {
        "slurmdbd.conf": [f"{name}={value}" for name, value in slurmdbd.items()],
        "slurm.conf": [
            *(f"{name}={value}" for name, value in slurm.items() if name.lower() not in overridden),
            *(_node_line(*node, port) for node, port in zip(nodes, node_ports, strict=True)),
            *(_partition_line(partition, nodes) for partition in site.partitions),
            *settings,
        ],
        "plugstack.conf": [],
        "gres.conf": [
            f"NodeName={name} Name=gpu Type={kind} File={','.join(_GPU_DEVICES)}"
            for name, group in nodes
            for kind in group.gpus
        ],
    }
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
        (folder / name).chmod(0o600 if name == "slurmdbd.conf" else 0o644)


def _node_line(name: str, group: NodeGroup, port: int) -> str:
    gres = "".join(f" Gres=gpu:{kind}:{count}" for kind, count in group.gpus.items())
    return (
        f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port}"
        f" CPUs={group.cpus} RealMemory={group.memory_mb}{gres}"
    )


def _partition_line(partition: Partition, nodes: Sequence[tuple[str, NodeGroup]]) -> str:
    members = ",".join(name for name, group in nodes if partition.name in group.partitions)
    return (
        f"PartitionName={partition.name} Nodes={members} DefMemPerCPU={_MEMORY_PER_CPU_MB}"
        f" Default={'YES' if partition.is_default else 'NO'}"
        f" DefaultTime={format_duration(partition.default_time or 0)}"
        f" MaxTime={format_duration(partition.max_time or 0)}"
    )


def _free_ports(count: int) -> list[int]:
    """From below Linux's range for outgoing connections, where nothing takes them by chance."""
    ports = []
    for port in random.sample(range(20_000, 32_000), 12_000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.append(port)
        if len(ports) == count:
            return ports
    raise SwhenError(f"there are not {count} free ports on 127.0.0.1")
