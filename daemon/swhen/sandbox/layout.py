"""The sandbox's cluster, and the configuration files that make Slurm into it."""

import getpass
import random
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from swhen.jobs.errors import SwhenError
from swhen.jobs.site import Site
from swhen.sites.site_file import SANDBOX_SETTINGS, Nodes, SiteFile

CLUSTER = "sandbox"
MAX_NODES = 512
_REPEATABLE = {"nodename", "partitionname", "nodeset", "downnodes"}


def default_site_file(nodes: int) -> SiteFile:
    """All nodes are in `main` and `short`. The last two have GPUs, and are in `gpu` as well."""
    gpu_types = ("a100", "v100")[:nodes]
    everywhere = ["main", "short"]
    groups = [
        Nodes(sockets=4, cores=1, partitions=[*everywhere, "gpu"], gres={f"gpu:{kind}": 2})
        for kind in gpu_types
    ]
    if plain := nodes - len(gpu_types):
        groups.insert(0, Nodes(count=plain, sockets=4, cores=1, partitions=everywhere))
    times = {"main": ("60", "2-0"), "short": ("10", "60"), "gpu": ("60", "1-0")}
    partitions = {
        name: {"DefMemPerCPU": "1000", "DefaultTime": default, "MaxTime": most}
        for name, (default, most) in times.items()
    }
    partitions["main"]["Default"] = "YES"
    tres = "AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:v100"
    return SiteFile(nodes=groups, partitions=partitions, slurm=[tres])


def sandbox_site(nodes: int) -> Site:
    return default_site_file(nodes).to_site(CLUSTER)


def write_slurm_files(
    folder: Path, site: SiteFile, plugins: Path, settings: Sequence[str], shares_host: bool
) -> None:
    """`plugins` is Slurm's own plugin folder. `settings` are further lines for slurm.conf.

    Unless Slurm lets nodes share a host, each claims a host of its own name, at one address.
    """
    nodes = site.named_nodes()
    if len(nodes) > MAX_NODES:
        raise SwhenError(f"a sandbox must have at most {MAX_NODES} nodes, not {len(nodes)}")
    gres = sorted({name for group in site.nodes for name in group.gres})
    gres_names = sorted({"gpu", *(name.partition(":")[0] for name in gres)})
    tres = [f"gres/{name}" for name in sorted({*gres_names, *gres})]
    tres += [f"license/{name}" for name in site.licenses]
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
        "GresTypes": ",".join(gres_names),
        **SANDBOX_SETTINGS,
        "MaxJobCount": 100_000,
        "KillWait": 2,
        "ReturnToService": 2,
        "AccountingStorageType": "accounting_storage/slurmdbd",
        "AccountingStorageHost": "127.0.0.1",
        "AccountingStoragePort": database_port,
        "AccountingStoragePass": folder / "munge.sock",
        "AccountingStorageTRES": ",".join(tres),
    }
    if site.licenses:
        slurm["Licenses"] = ",".join(f"{name}:{count}" for name, count in site.licenses.items())
    if any(group.state == "cloud" for group in site.nodes):
        slurm |= _power_saving(folder, nodes)
    own = [f"{name}={value}" for name, value in slurm.items()]
    files = {
        "slurmdbd.conf": [f"{name}={value}" for name, value in slurmdbd.items()],
        "slurm.conf": [
            *_without(own, [*site.slurm, *settings]),
            *(
                _node_line(*node, port, shares_host)
                for node, port in zip(nodes, node_ports, strict=True)
            ),
            *(_partition_line(*partition, nodes) for partition in site.partitions.items()),
            *_without(site.slurm, settings),
            *settings,
        ],
        "plugstack.conf": [],
        "gres.conf": [line for node in nodes for line in _gres_lines(*node, folder / "devices")],
    }
    (folder / "devices").mkdir()
    for number in range(max(sum(group.gpus.values()) for group in site.nodes)):
        (folder / f"devices/gpu{number}").symlink_to("/dev/null")  # Slurm wants one for each GPU.
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
        (folder / name).chmod(0o600 if name == "slurmdbd.conf" else 0o644)


def _without(lines: Sequence[str], overriding: Sequence[str]) -> list[str]:
    def name(line: str) -> str:
        return line.partition("=")[0].strip().lower()

    overridden = set(map(name, overriding)) - _REPEATABLE
    return [line for line in lines if name(line) not in overridden]


def _power_saving(folder: Path, nodes: Sequence[tuple[str, Nodes]]) -> dict[str, object]:
    settings: dict[str, object] = {
        "ResumeProgram": folder / "power-up",
        "SuspendProgram": folder / "power-down",
        "SuspendTime": 300,
        "SuspendTimeout": 10,
        "ResumeTimeout": 3700,
    }
    if always_on := ",".join(name for name, group in nodes if group.state != "cloud"):
        settings["SuspendExcNodes"] = always_on
    return settings


def _node_line(name: str, group: Nodes, port: int, shares_host: bool) -> str:
    options = {
        "NodeName": name,
        "NodeHostname": "localhost" if shares_host else name,
        "NodeAddr": "127.0.0.1",
        "Port": port,
        "CPUs": group.cpus,
        "Sockets": group.sockets,
        "CoresPerSocket": group.cores,
        "ThreadsPerCore": group.threads,
        "RealMemory": group.memory,
        "Weight": group.weight,
        "Features": ",".join(group.features),
        "Gres": ",".join(f"{kind}:{count}" for kind, count in group.gres.items()),
        "State": "" if group.state == "idle" else group.state.upper(),
        "Reason": "site file" if group.state in ("down", "drain") else "",
    }
    overridden = {option.lower() for option in group.options}
    kept = {key: value for key, value in options.items() if key.lower() not in overridden}
    return _line(kept | group.options)


def _partition_line(
    name: str, options: Mapping[str, str], nodes: Sequence[tuple[str, Nodes]]
) -> str:
    members = ",".join(node for node, group in nodes if name in group.partitions)
    return _line({"PartitionName": name, "Nodes": members, **options})


def _line(options: Mapping[str, object]) -> str:
    words = ((key, str(value)) for key, value in options.items())
    return " ".join(f'{k}="{text}"' if " " in text else f"{k}={text}" for k, text in words if text)


def _gres_lines(node: str, group: Nodes, devices: Path) -> Iterator[str]:
    gpus = 0
    for gres, count in group.gres.items():
        name, _, kind = gres.partition(":")
        options: dict[str, object] = {"NodeName": node, "Name": name, "Type": kind, "Count": count}
        if name == "gpu":
            options["File"] = f"{devices}/gpu[{gpus}-{gpus + count - 1}]"
            gpus += count
        elif name not in ("shard", "mps"):
            options["Flags"] = "CountOnly"
        yield _line(options)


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
