"""The site file of the cluster that Slurm's commands reach."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from swhen.evaluation.what_if.site import ROOT, AssociationKey
from swhen.jobs.associations import AccountingLimits, Amounts, Association, Qos
from swhen.jobs.counts import divide_up
from swhen.jobs.site import Node
from swhen.jobs.units import format_duration
from swhen.sites import options
from swhen.sites.accounting import ASSOCIATION_LIMITS
from swhen.sites.reservations import command_for
from swhen.sites.site_file import GPU_SHARES, SiteFile
from swhen.sites.writing import Group, site_file_of, stem_of
from swhen.slurm import scontrol
from swhen.slurm.command import run
from swhen.slurm.limits import QOS_LIMITS, read_limits
from swhen.slurm.scheduling import loses_gpus
from swhen.slurm.site_description import read_site

_TIMEOUT = 120
_EMPTY = '""'


def read_live_site() -> tuple[SiteFile, list[str]]:
    """With sentences on it, for the head of the file. Raises SlurmError."""
    config, site = scontrol.read_config(_TIMEOUT), read_site(_TIMEOUT)
    limits = read_limits(_TIMEOUT)
    settings = options.as_written(config, options.CONFIG)
    if limits.weights and "PriorityFlags" in settings:
        settings["PriorityFlags"] = ",".join(sorted(limits.weights.flags - {"NO_NORMAL_ALL"}))
    shown = run(["scontrol", "--all", "--oneliner", "show", "partition"], _TIMEOUT)
    unset = options.PARTITION | {"PreemptMode": config["PreemptMode"]}
    whole = [each for each in site.reservations if each.has_whole_nodes]
    unmodelled = [n for n in site.config.unmodelled if n.partition("=")[0] not in options.CONFIG]
    unmodelled += (f"the reserved cores of {r.name}" for r in site.reservations if r not in whole)
    unmodelled += ["the associations that PrivateData hides"] * limits.is_partial
    file = site_file_of(
        _groups(site.named_nodes),
        version="{}.{:02}".format(*site.config.version),
        slurm=[f"{name}={value or _EMPTY}" for name, value in settings.items()],
        sacctmgr=list(_commands(limits, _shares(site.name))) if limits.qos else [],
        scontrol=list(map(command_for, whole)),
        licenses={name: count for name, count in site.licenses.items() if count},
        unmodelled=unmodelled,
        partitions={
            fields["PartitionName"]: options.as_written(fields, unset)
            for fields in scontrol.records(shown, "PartitionName")
        },
    )
    notes = [f"The cluster {site.name}, as Slurm shows it."]
    if out := sum(not node.is_in_service for node in site.named_nodes):
        notes.append(
            f"Out of service: {out:,} of its nodes. Take out `state` for a replay to use them."
        )
    if loses_gpus(config):
        notes.append("AccountingStorageTRES lacks gres/gpu, so sacct does not count jobs' GPUs.")
    return file, notes


def _groups(nodes: Iterable[Node]) -> Iterator[Group]:
    """Where some of the cloud's nodes are up, those are like any others."""
    names, alike = defaultdict[str, list[str]](list), {}
    for node in nodes:
        nameless = replace(node, name="", resumes_at=None)
        alike[key := repr((nameless, stem_of(node.name)))] = nameless
        names[key].append(node.name)
    return ((names[key], _fields(node)) for key, node in alike.items())


def _fields(node: Node) -> dict[str, object]:
    cores = node.cpus // node.threads_per_core
    on_a_socket = divide_up(cores, node.sockets)
    gres = {n: c for n, c in node.gres.items() if ":" not in n or n.split(":")[0] not in GPU_SHARES}
    for name, count in list(gres.items()):
        if ":" in name:
            gres[name.partition(":")[0]] -= count
    others = {"CoreSpecCount": on_a_socket * node.sockets - cores, "TmpDisk": node.tmp_mb}
    return {
        "sockets": node.sockets,
        "cores": on_a_socket,
        "threads": node.threads_per_core,
        "memory": node.memory_mb,
        "features": list(node.features),
        "weight": node.weight,
        "gres": {name: count for name, count in gres.items() if count},
        "partitions": list(node.partitions),
        "state": "drain" if not node.is_in_service else "cloud" if node.is_powered_down else "idle",
        "options": {name: amount for name, amount in others.items() if amount},
    }


def _shares(cluster: str) -> dict[AssociationKey, str]:
    command = ["sacctmgr", "--noheader", "--parsable2", "list", "assoc", f"cluster={cluster}"]
    rows = run([*command, "format=User,Account,Partition,Share"], _TIMEOUT).splitlines()
    return {(user, account, p): n for user, account, p, n in (row.split("|") for row in rows)}


def _commands(limits: AccountingLimits, shares: Mapping[AssociationKey, str]) -> Iterator[str]:
    """An association has only what it does not inherit, so one edit changes a whole branch."""
    for name, rules in limits.qos_rules.items():
        yield from _command("qos", name, _of_a_qos(rules), is_new=name != "normal")
    for name, rules in limits.qos_rules.items():
        yield from _command(
            "qos", name, {"Preempt": ",".join(sorted(rules.preempts))}, is_new=False
        )
    unset = Association("normal", allowed_qos=frozenset(["normal"]))
    in_order = sorted(limits.accounts, key=lambda name: list(limits.lineage(name))[::-1])
    defaults_first = sorted(
        limits.associations, key=lambda key: (key[0], limits.default_accounts.get(key[0]) != key[1])
    )
    for key in [*(("", name, "") for name in in_order), *defaults_first]:
        user, account, partition = key
        own = limits.associations[key] if user else limits.accounts[account]
        values = _of_an_association(own, limits.accounts.get(own.parent, unset))
        values["FairShare"] = "" if shares.get(key) == "1" else shares.get(key, "")
        if key in (("", ROOT, ""), (ROOT, ROOT, "")):
            yield from _command("user" if user else "account", ROOT, values, is_new=False)
        elif user:
            yield from _command("user", user, {"Account": account, "Partition": partition} | values)
        else:
            is_shown = own.parent != ROOT and own.parent in limits.accounts
            yield from _command("account", account, {"Parent": own.parent * is_shown} | values)


def _command(
    entity: str, name: str, values: Mapping[str, object], is_new: bool = True
) -> Iterator[str]:
    words = [
        f"{option}={shlex.quote(str(value))}" for option, value in values.items() if value != ""
    ]
    if is_new:
        yield " ".join(["add", entity, shlex.quote(name), *words])
    elif words:
        yield " ".join(["modify", entity, shlex.quote(name), "set", *words])


def _of_a_qos(rules: Qos) -> dict[str, object]:
    """The amounts of a Relative one are those in force."""
    return {
        "Priority": rules.priority or "",
        "Flags": ",".join(sorted(rules.flags - {"Relative"})),
        "UsageFactor": "" if rules.usage_factor == 1 else f"{rules.usage_factor:f}",
        "LimitFactor": "" if rules.limit_factor is None else f"{rules.limit_factor:f}",
        "PreemptMode": ",".join(sorted(rules.preempt_mode)),
        "GraceTime": rules.grace_time or "",
        "PreemptExemptTime": ""
        if rules.exempt_time is None
        else format_duration(rules.exempt_time),
        **_limits(rules.settings, QOS_LIMITS),
    }


def _of_an_association(own: Association, parent: Association) -> dict[str, object]:
    settings = {
        key: most
        for key, most in own.settings.items()
        if key[0].startswith("Grp") or parent.settings.get(key) != most
    }
    has_own_qos = own.allowed_qos not in (None, parent.allowed_qos)
    has_own_default = own.default_qos != parent.default_qos and own.default_qos in (
        own.allowed_qos or ()
    )
    return {
        "Priority": "" if own.priority == parent.priority else own.priority,
        "QOS": ",".join(sorted(own.allowed_qos or ())) if has_own_qos else "",
        "DefaultQOS": own.default_qos if has_own_default else "",
        **_limits(settings, ASSOCIATION_LIMITS),
    }


def _limits(settings: Amounts, known: Iterable[str]) -> dict[str, object]:
    def spelt(name: str) -> str:
        own = ((tres, most) for (setting, tres), most in settings.items() if setting == name)
        return ",".join(f"{tres}={most}" if "TRES" in name else str(most) for tres, most in own)

    return {name: spelt(name) for name in known}
