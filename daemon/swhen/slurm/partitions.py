"""What scontrol says of partitions, with the cluster's settings where they have none."""

import re
from collections.abc import Mapping
from operator import itemgetter

from swhen.jobs.hosts import expand_hosts
from swhen.jobs.site import Partition
from swhen.jobs.units import parse_duration, parse_tres
from swhen.slurm.scheduling import preempt_type, select_parameters
from swhen.slurm.scontrol import amount, names, records
from swhen.slurm.tolerance import read_each

_WEIGHT = re.compile(r"(.+?)([KMGTP]?)", re.IGNORECASE)


def parse_partitions(output: str, config: Mapping[str, str]) -> list[Partition]:
    shown, name_of = records(output, "PartitionName"), itemgetter("PartitionName")
    return read_each("partition", shown, lambda fields: partition_of(fields, config), name_of)


def parse_members(output: str) -> dict[str, tuple[str, ...]]:
    """The partitions of each node."""
    members: dict[str, tuple[str, ...]] = {}
    for fields in records(output, "PartitionName"):
        for node in expand_hosts(",".join(names(fields, "Nodes"))):
            members[node] = (*members.get(node, ()), fields["PartitionName"])
    return members


def partition_of(fields: Mapping[str, str], config: Mapping[str, str]) -> Partition:
    per_cpu, per_node = _memory("DefMem", fields, config)
    most_per_cpu, most_per_node = _memory("MaxMem", fields, config)
    per_gpu = parse_tres(config.get("JobDefaults", "")) | parse_tres(fields["JobDefaults"])
    modes = [mode for mode in fields["PreemptMode"].split(",") if mode not in ("OFF", "GANG")]
    preempt_mode = modes[0].lower() if modes and preempt_type(config) else ""
    return Partition(
        name=fields["PartitionName"],
        is_default=fields["Default"] == "YES",
        is_up=fields["State"] in ("UP", "DRAIN"),
        default_time=parse_duration(fields["DefaultTime"]),
        max_time=parse_duration(fields["MaxTime"]),
        max_nodes=amount(fields, "MaxNodes"),
        memory_per_cpu_mb=per_cpu,
        memory_per_node_mb=per_node,
        qos=fields["QoS"].replace("N/A", ""),
        is_preemptible=bool(preempt_mode),
        is_restricted="YES" in (fields["RootOnly"], fields["ReqResv"]),
        has_other_limits=fields["AllocNodes"] != "ALL" or bool(amount(fields, "MaxCPUsPerSocket")),
        allow_groups=names(fields, "AllowGroups"),
        allow_accounts=names(fields, "AllowAccounts"),
        deny_accounts=names(fields, "DenyAccounts"),
        allow_qos=names(fields, "AllowQos"),
        deny_qos=names(fields, "DenyQos"),
        takes_jobs=fields["State"] in ("UP", "DOWN"),
        needs_reservation=fields["ReqResv"] == "YES",
        priority_tier=int(fields["PriorityTier"]),
        priority_job_factor=int(fields["PriorityJobFactor"]),
        grace_time=int(fields["GraceTime"]),
        min_nodes=int(fields["MinNodes"]),
        max_cpus_per_node=amount(fields, "MaxCPUsPerNode"),
        max_memory_per_cpu_mb=most_per_cpu,
        max_memory_per_node_mb=most_per_node,
        cpus_per_gpu=amount(per_gpu, "DefCpuPerGPU"),
        memory_per_gpu_mb=amount(per_gpu, "DefMemPerGPU"),
        is_exclusive=fields["OverSubscribe"] == "EXCLUSIVE"
        or fields.get("Exclusive") in ("NODE", "TOPO")
        or config.get("SelectType") == "select/linear",
        prefers_least_loaded=fields["LLN"] == "YES" or "CR_LLN" in select_parameters(config),
        billing_weights=_billing_weights(fields.get("TRESBillingWeights", "")),
        unmodelled=_unmodelled(fields, preempt_mode),
        preempt_mode=preempt_mode,
    )


def _memory(prefix: str, *sources: Mapping[str, str]) -> tuple[int | None, int | None]:
    """For each CPU and for each node, from the first source that has either."""
    pairs = ((amount(s, f"{prefix}PerCPU"), amount(s, f"{prefix}PerNode")) for s in sources)
    return next((pair for pair in pairs if any(pair)), (None, None))


def _billing_weights(text: str) -> dict[str, float]:
    weights = {}
    for name, value in parse_tres(text.lower()).items():
        if match := _WEIGHT.fullmatch(value):
            base = "m" if name == "mem" or name.startswith("bb/") else ""
            steps = ["", *"kmgtp"].index(match[2] or base) - ["", *"kmgtp"].index(base)
            weights[name] = float(match[1]) / 1024**steps
    return weights


def _unmodelled(fields: Mapping[str, str], preempt_mode: str) -> tuple[str, ...]:
    sharing = fields["OverSubscribe"]
    deviates = {
        "OverSubscribe": sharing.startswith("FORCE") and sharing != "FORCE:1",
        "ExclusiveUser": fields.get("ExclusiveUser") == "YES",
        "ExclusiveTopo": fields.get("ExclusiveTopo") == "YES",
        "Exclusive": fields.get("Exclusive") in ("USER", "TOPO"),
        "Topology": "Topology" in fields,
        "MaxCPUsPerSocket": bool(amount(fields, "MaxCPUsPerSocket")),
        "OverTimeLimit": fields["OverTimeLimit"] not in ("NONE", "0"),
        "PreemptMode": preempt_mode == "suspend",
        "SelectTypeParameters": "SOCKET" in fields["SelectTypeParameters"],
    }
    return tuple(f"{name}={fields[name]}" for name, does in deviates.items() if does)
