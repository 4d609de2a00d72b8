"""A site file as the scheduler model takes it: what swhen would read from a Slurm set up by it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from swhen.evaluation.what_if.fair_share import RESET_PERIODS
from swhen.evaluation.what_if.site import FairShareRules, ModelledSite
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.counts import named_counts
from swhen.jobs.errors import SwhenError
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.site import Node, Partition, Site
from swhen.jobs.slurm_conf import SlurmConf
from swhen.jobs.units import parse_duration
from swhen.sites import options
from swhen.sites.accounting import Accounting
from swhen.sites.reservations import reservation_of
from swhen.sites.site_file import GPU_SHARES, Nodes, SiteFile
from swhen.slurm.limits import parse_limits
from swhen.slurm.nodes import group_nodes, node_of
from swhen.slurm.partitions import partition_of
from swhen.slurm.scheduling import parse_slurm_conf

_NOT_FOR_SCHEDULING = re.compile(
    r"(Accounting(Storage|Store)\w*|GresTypes|Slurm\w+|Debug\w+|KillWait|Hidden)", re.I
)
_UNFOLLOWED_LIMITS = re.compile(r"GrpTRESMins|GrpWall|\w+(Accrue|Submit)\w*")
_UNFOLLOWED_FLAGS = {"DEPTH_OBLIVIOUS", "ACCRUE_ALWAYS", "INCR_ONLY", "NoDecay", "Relative"}
_CHOICES = {
    "PriorityType": ("priority/multifactor", "priority/basic"),
    "PriorityUsageResetPeriod": ("NONE", "NOW", *RESET_PERIODS),
    "SchedulerType": ("sched/backfill", "sched/builtin"),
    "PreemptType": ("preempt/none", "preempt/qos", "preempt/partition_prio"),
}
_STATES = {"cloud": "IDLE+POWERED_DOWN"}


def model_site(file: SiteFile, name: str, now: int) -> ModelledSite:
    """`now` is the moment that the times of its reservations count from."""
    try:
        return _model(file, name, now)
    except (ValueError, OverflowError, SwhenError) as error:
        raise SwhenError(f"site {name}: {error}") from None


def _model(file: SiteFile, name: str, now: int) -> ModelledSite:
    config, unread = _config(file)
    accounting, nodes = Accounting(file.sacctmgr), _nodes(file)
    limits = accounting.added_to(parse_limits(config))
    limits = replace(limits, needs_association="associations" in config["AccountingStorageEnforce"])
    partitions, reservations = [], []
    for partition, written in sorted(file.partitions.items()):
        rules, others = _partition(partition, written, config, limits)
        partitions.append(rules)
        unread += (f"{each} of partition {partition}" for each in (*others, *rules.unmodelled))
    for command in file.scontrol:
        try:
            reservation = reservation_of(command, nodes, now)
        except ValueError as error:
            raise ValueError(f"scontrol {command}: {error}") from None
        reservations += [reservation] if reservation else []
        unread += [] if reservation else [f"scontrol {command}"]
    site = Site(
        *(name, tuple(partitions), group_nodes(nodes), tuple(reservations)),
        named_nodes=nodes,
        licenses=dict(named_counts(config["Licenses"])) or dict(file.licenses),
        config=parse_slurm_conf(config),
    )
    if not any(node.is_in_service for node in nodes):
        raise ValueError("no node of a partition is in service")
    fair_share = FairShareRules(
        accounting.shares,
        parse_duration(config["PriorityDecayHalfLife"]) or 0,
        config["PriorityUsageResetPeriod"],
        max(1, int(config["FairShareDampeningFactor"])),
    )
    unread += (f"sacctmgr {command}" for command in accounting.unread)
    unmodelled = *file.unmodelled, *site.config.unmodelled, *unread, *_unfollowed(site, limits)
    return ModelledSite(name, site, limits, fair_share, tuple(dict.fromkeys(unmodelled)))


def _config(file: SiteFile) -> tuple[dict[str, str], list[str]]:
    lines = (line.partition("#")[0].partition("=") for line in file.slurm)
    written = [(name.strip(), value.strip()) for name, _, value in lines if name.strip()]
    config, others = options.as_shown(written, options.CONFIG | {"Licenses": ""})
    config["Licenses"] = next((v for n, v in reversed(written) if n.lower() == "licenses"), "")
    config["SLURM_VERSION"] = file.version or ".".join(map(str, SlurmConf().version))
    for name, choices in _CHOICES.items():
        if config[name] not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {config[name]!r}")
    enforced = set(config["AccountingStorageEnforce"].split(",")) - {"none", "0", ""}
    enforced |= {"safe", "qos"} if "all" in enforced else set()
    enforced |= {"limits"} if enforced & {"safe", "2"} else set()
    config["AccountingStorageEnforce"] = ",".join(enforced and sorted({*enforced, "associations"}))
    is_set = {name for name, value in written if value.strip('"')}
    return config, [n for n in others if n in is_set and not _NOT_FOR_SCHEDULING.fullmatch(n)]


def _partition(
    name: str, written: Mapping[str, str], config: Mapping[str, str], limits: AccountingLimits
) -> tuple[Partition, list[str]]:
    unset = options.PARTITION | {"PreemptMode": config["PreemptMode"]}
    try:
        fields, others = options.as_shown(written.items(), unset)
        rules = partition_of(fields | {"PartitionName": name}, config)
        if rules.qos and rules.qos.lower() not in limits.qos:
            raise ValueError(f"no sacctmgr command adds the QOS {rules.qos!r}")
    except ValueError as error:
        raise ValueError(f"partitions.{name}: {error}") from None
    return rules, [each for each in others if not _NOT_FOR_SCHEDULING.fullmatch(each)]


def _nodes(file: SiteFile) -> tuple[Node, ...]:
    """Those that scontrol would show in a partition."""
    alike = {id(group): _node(group) for group in file.nodes}
    return tuple(
        replace(alike[id(group)], name=name)
        for name, group in file.named_nodes()
        if group.partitions and group.state != "future"
    )


def _node(group: Nodes) -> Node:
    written = {name.lower(): value for name, value in group.options.items()}

    def number(option: str, usual: int) -> str:
        if not (text := written.get(option.lower(), str(usual))).isdecimal():
            raise ValueError(f"a node's {option} must be a whole number, not {text!r}")
        return text

    cpus = int(number("CPUs", group.cpus))
    kept = int(number("CoreSpecCount", 0)) * max(1, cpus // (group.sockets * group.cores))
    kept = kept or len(expand_hosts(f"[{written.get('cpuspeclist', '')}]".replace("[]", "")))
    node = node_of(
        {
            "NodeName": "",
            "Partitions": ",".join(group.partitions),
            "CPUTot": str(cpus),
            "CPUEfctv": str(cpus - kept),
            "Sockets": str(group.sockets),
            "CoresPerSocket": str(group.cores),
            "RealMemory": number("RealMemory", group.memory),
            "MemSpecLimit": number("MemSpecLimit", 0),
            "TmpDisk": number("TmpDisk", 0),
            "Weight": number("Weight", group.weight),
            "Gres": written.get("gres") or ",".join(_gres(group)),
            "AvailableFeatures": ",".join(group.features),
            "State": _STATES.get(group.state, group.state.upper()),
        }
    )
    if node.cpus < 1 or node.memory_mb < 1:
        raise ValueError("a node must have CPUs and memory beyond what is kept for the system")
    return node


def _gres(group: Nodes) -> Iterator[str]:
    """Slurm spreads shards over the GPUs, whose types they take."""
    for name, count in group.gres.items():
        gpus = sum(group.gpus.values())
        for kind, these in group.gpus.items() if name in GPU_SHARES else [("", 0)]:
            own = count * these // gpus if these else count
            yield ":".join(filter(None, (name, kind, str(own))))
            count, gpus = count - own, gpus - these


def _unfollowed(site: Site, limits: AccountingLimits) -> Iterator[str]:
    flags = {flag for each in limits.qos_rules.values() for flag in each.flags}
    yield from sorted(
        _UNFOLLOWED_FLAGS & flags.union(limits.weights.flags if limits.weights else ())
    )
    amounts = [each.settings for each in limits.qos_rules.values()]
    amounts += (
        each.settings for each in (*limits.accounts.values(), *limits.associations.values())
    )
    settings = sorted({setting for each in amounts for setting, _ in each})
    if limits.enforces_limits:
        yield from filter(_UNFOLLOWED_LIMITS.fullmatch, settings)
    elif settings:
        yield "any limit of a QOS or an association, as AccountingStorageEnforce lacks `limits`"
    if any(node.is_powered_down for node in site.named_nodes):
        yield "the time that cloud nodes take to power up"
