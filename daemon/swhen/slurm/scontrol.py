"""What scontrol says of the configuration, reservations and licences."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from swhen.jobs.site import Reservation
from swhen.jobs.users import user_name
from swhen.slurm.command import SlurmError, run
from swhen.slurm.tolerance import read_each

_SEES_EVERY_JOB = ("Operator", "Administrator")
_LICENSE = re.compile(r"([^,;:*]+)(?:[:*](\d+))?")


def read_config(timeout: float) -> dict[str, str]:
    """scontrol ends with a ping, and fails if `rl_enable` has that refused."""
    return _settings(run(["scontrol", "show", "config"], timeout, proof="SLURM_VERSION"))


def read_reservations(timeout: float) -> list[Reservation]:
    return parse_reservations(run(["scontrol", "--oneliner", "show", "reservation"], timeout))


def read_licenses(timeout: float) -> dict[str, int]:
    return parse_licenses(run(["scontrol", "--oneliner", "show", "licenses"], timeout))


def parse_licenses(output: str) -> dict[str, int]:
    """The deficit is what a licence server has given to others beyond their share."""
    counts: Counter[str] = Counter()
    for fields in records(output, "LicenseName"):
        total = int(fields["Total"]) - (amount(fields, "LastDeficit") or 0)
        counts[fields["LicenseName"]] += max(0, total)
    return dict(counts)


def parse_reservations(output: str) -> list[Reservation]:
    shown = records(output, "ReservationName")
    return read_each("reservation", shown, _reservation, lambda fields: fields["ReservationName"])


def _reservation(fields: dict[str, str]) -> Reservation:
    return Reservation(
        name=fields["ReservationName"],
        start=int(fields["StartTime"]),
        end=int(fields["EndTime"]),
        nodes=amount(fields, "NodeCnt") or 0,
        is_maintenance="MAINT" in fields["Flags"].split(","),
        node_list=",".join(names(fields, "Nodes")),
        flags=names(fields, "Flags"),
        users=names(fields, "Users"),
        accounts=names(fields, "Accounts"),
        groups=names(fields, "Groups"),
        qos=names(fields, "QOS"),
        partitions=names(fields, "AllowedPartitions"),
        has_whole_nodes="CoreIDs" not in fields,
        licenses=tuple(
            (name, int(count or 1))
            for name, count in _LICENSE.findall(",".join(names(fields, "Licenses")))
        ),
    )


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


def hides_reservations(config: Mapping[str, str], timeout: float) -> bool:
    """Whether PrivateData shows this process's user only those that it may use."""
    if "reservations" not in names(config, "PrivateData"):
        return False
    try:
        return bool(unless_privileged("PrivateData hides reservations", config, timeout))
    except SlurmError:  # slurmctld can refuse that question to a user that accounting lacks.
        return True


def why_accounting_is_partial(timeout: float) -> str:
    """Likewise for slurmdbd, which has a PrivateData of its own."""
    if "jobs" not in _settings(run(["sacctmgr", "show", "config"], timeout)).get("PrivateData", ""):
        return ""
    return unless_privileged("slurmdbd's PrivateData hides jobs", read_config(timeout), timeout)


def is_slurm_user(config: Mapping[str, str]) -> bool:
    """Whether this process runs as SlurmUser or root."""
    return os.geteuid() == 0 or config["SlurmUser"].endswith(f"({os.geteuid()})")


def unless_privileged(complaint: str, config: Mapping[str, str], timeout: float) -> str:
    """Empty if this process's user is an operator or better; else the complaint and its cure."""
    if is_slurm_user(config):
        return ""
    user = user_name(os.geteuid())
    users = run(["scontrol", "show", "assoc_mgr", f"users={user}", "flags=users"], timeout)
    if any(each.get("AdminLevel") in _SEES_EVERY_JOB for each in records(users, "UserName")):
        return ""
    return (
        f"{complaint} from swhend's user; an administrator can run:"
        f" sacctmgr modify user {user} set AdminLevel=Operator"
    )


def _settings(output: str) -> dict[str, str]:
    """If a name comes twice, the last counts: sacctmgr lists slurmdbd's own settings last."""
    return dict(re.findall(r"^(\S+) *= (.*)$", output, re.MULTILINE))


def names(fields: Mapping[str, str], name: str) -> tuple[str, ...]:
    """Empty for a list that is absent, unset or ALL."""
    text = fields.get(name, "").strip()
    return () if text in ("", "ALL", "(null)") else tuple(text.split(","))


def records(output: str, first_field: str) -> Iterator[dict[str, str]]:
    for line in output.splitlines():
        if line.startswith(f"{first_field}="):
            yield dict(word.partition("=")[::2] for word in reversed(line.split()))
