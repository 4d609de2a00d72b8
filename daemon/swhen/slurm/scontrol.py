"""What scontrol says of the configuration, partitions and reservations."""

import os
import re
from collections.abc import Iterator, Mapping

from swhen.jobs.site import Partition, Reservation
from swhen.jobs.units import parse_duration
from swhen.jobs.users import user_name
from swhen.slurm.command import run

_OTHER_LIMITS = ("MaxCPUsPerNode", "MaxCPUsPerSocket", "MaxMemPerCPU", "MaxMemPerNode")
_SEES_EVERY_JOB = ("Operator", "Administrator")


def read_config(timeout: float) -> dict[str, str]:
    return _settings(["scontrol", "show", "config"], timeout)


def read_partitions(timeout: float) -> list[Partition]:
    return parse_partitions(run(["scontrol", "--all", "--oneliner", "show", "partition"], timeout))


def read_reservations(timeout: float) -> list[Reservation]:
    return parse_reservations(run(["scontrol", "--oneliner", "show", "reservation"], timeout))


def parse_partitions(output: str) -> list[Partition]:
    return [
        Partition(
            name=fields["PartitionName"],
            is_default=fields["Default"] == "YES",
            is_up=fields["State"] == "UP",
            default_time=parse_duration(fields["DefaultTime"]),
            max_time=parse_duration(fields["MaxTime"]),
            max_nodes=amount(fields, "MaxNodes"),
            memory_per_cpu_mb=amount(fields, "DefMemPerCPU"),
            memory_per_node_mb=amount(fields, "DefMemPerNode"),
            qos=fields["QoS"].replace("N/A", ""),
            is_preemptible=fields["PreemptMode"] not in ("OFF", "GANG"),
            is_restricted="YES" in (fields["RootOnly"], fields["ReqResv"]),
            has_other_limits=fields["AllocNodes"] != "ALL"
            or (amount(fields, "MinNodes") or 0) > 1
            or any(amount(fields, name) for name in _OTHER_LIMITS),
            allow_groups=_names(fields, "AllowGroups"),
            allow_accounts=_names(fields, "AllowAccounts"),
            deny_accounts=_names(fields, "DenyAccounts"),
            allow_qos=_names(fields, "AllowQos"),
            deny_qos=_names(fields, "DenyQos"),
        )
        for fields in _records(output, "PartitionName")
    ]


def parse_reservations(output: str) -> list[Reservation]:
    return [
        Reservation(
            name=fields["ReservationName"],
            start=int(fields["StartTime"]),
            end=int(fields["EndTime"]),
            nodes=amount(fields, "NodeCnt") or 0,
            is_maintenance="MAINT" in fields["Flags"].split(","),
        )
        for fields in _records(output, "ReservationName")
    ]


def amount(fields: Mapping[str, str], name: str) -> int | None:
    """None for a setting that is absent, zero or UNLIMITED."""
    text = fields.get(name, "")
    return (int(text) or None) if text.isdigit() else None


def why_view_is_partial(timeout: float) -> str:
    """A sentence if PrivateData hides others' jobs, or the cluster, from this process's user."""
    config = read_config(timeout)
    hidden = sorted({"jobs", "nodes", "partitions"} & set(config["PrivateData"].split(",")))
    problem = f"PrivateData hides {' and '.join(hidden)}"
    return unless_privileged(problem, config, timeout) if hidden else ""


def why_accounting_is_partial(timeout: float) -> str:
    """Likewise for slurmdbd, which has a PrivateData of its own."""
    if "jobs" not in _settings(["sacctmgr", "show", "config"], timeout).get("PrivateData", ""):
        return ""
    return unless_privileged("slurmdbd's PrivateData hides jobs", read_config(timeout), timeout)


def unless_privileged(complaint: str, config: Mapping[str, str], timeout: float) -> str:
    """Empty if this process's user is an operator or better; else the complaint and its cure."""
    uid = os.geteuid()
    if uid == 0 or config["SlurmUser"].endswith(f"({uid})"):
        return ""
    user = user_name(uid)
    users = run(["scontrol", "show", "assoc_mgr", f"users={user}", "flags=users"], timeout)
    if any(each.get("AdminLevel") in _SEES_EVERY_JOB for each in _records(users, "UserName")):
        return ""
    return (
        f"{complaint} from swhend's user; an administrator can run:"
        f" sacctmgr modify user {user} set AdminLevel=Operator"
    )


def _settings(command: list[str], timeout: float) -> dict[str, str]:
    """If a name comes twice, the last counts: sacctmgr lists slurmdbd's own settings last."""
    return dict(re.findall(r"^(\S+) *= (.*)$", run(command, timeout), re.MULTILINE))


def _names(fields: Mapping[str, str], name: str) -> tuple[str, ...]:
    text = fields.get(name, "ALL")
    return () if text == "ALL" else tuple(text.split(","))


def _records(output: str, first_field: str) -> Iterator[dict[str, str]]:
    for line in output.splitlines():
        if line.startswith(f"{first_field}="):
            yield dict(word.partition("=")[::2] for word in reversed(line.split()))
