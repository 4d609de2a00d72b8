"""Associations, QOS and priority weights, in at most five calls however many there are.

slurmctld has the associations, the limits in force and their use. It does not show which QOS an
association allows, nor a QOS's flags and preemption, so sacctmgr is asked for those. It rounds
fair share to two decimals, so sshare is asked for that.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from time import monotonic

from swhen.jobs.associations import AccountingLimits, Amounts, Association, JobLimits, Qos
from swhen.jobs.units import MINUTE, parse_count, parse_duration, parse_megabytes, parse_tres
from swhen.slurm.assoc_mgr import Records, counted_by, parse_assoc_mgr
from swhen.slurm.command import SlurmError, run
from swhen.slurm.priorities import parse_weights, version_of
from swhen.slurm.scontrol import read_config

QOS_LIMITS = (
    *("GrpJobs", "GrpJobsAccrue", "GrpSubmitJobs", "GrpWall"),
    *("GrpTRES", "GrpTRESMins", "GrpTRESRunMins"),
    *("MaxWall", "MaxTRESPerJob", "MaxTRESPerNode", "MaxTRESMinsPerJob", "MinTRESPerJob"),
    *("MaxJobsPerUser", "MaxJobsAccruePerUser", "MaxSubmitJobsPerUser", "MaxTRESPerUser"),
    *("MaxJobsPerAccount", "MaxJobsAccruePerAccount", "MaxSubmitJobsPerAccount"),
    *("MaxTRESPerAccount", "MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerAccount"),
)
QOS_COLUMNS = (
    *("Name", "Flags", "Priority", "UsageFactor", "LimitFactor"),
    *("Preempt", "PreemptMode", "GraceTime", "PreemptExemptTime", *QOS_LIMITS),
)
_ENFORCES_RUN_MINUTES_FOR_EACH = (24, 5)
_SLOW_SECONDS, _PAUSE_FOR_EACH_SECOND = 10, 20
_UNREACHABLE = re.compile("gave no answer|Unable to contact|timed out")
_SSHARE_ERROR = 5e-7
"""It prints six decimals."""


class _Sacctmgr:
    """Its lists of QOS and associations. The last ones serve while slurmdbd is down or slow, so
    that it holds up polls little, and what slurmctld has stays fresh."""

    def __init__(self) -> None:
        self._lists: dict[str, tuple[str, str]] = {}
        self._next_try = 0.0

    def lists(self, cluster: str, timeout: float) -> tuple[str, str]:
        began = monotonic()
        if cluster in self._lists and began < self._next_try:
            return self._lists[cluster]
        command = ["sacctmgr", "--noheader", "--parsable2", "list"]
        try:
            self._lists[cluster] = (
                run([*command, "qos", f"format={','.join(QOS_COLUMNS)}"], timeout),
                run([*command, "assoc", f"cluster={cluster}", "format=ID,DefaultQOS,QOS"], timeout),
            )
        except SlurmError:
            if cluster not in self._lists:
                raise
        if (took := monotonic() - began) > _SLOW_SECONDS:
            self._next_try = began + took * _PAUSE_FOR_EACH_SECOND
        return self._lists[cluster]


_sacctmgr = _Sacctmgr()


def read_limits(timeout: float) -> AccountingLimits:
    config = read_config(timeout)
    if not config.get("AccountingStorageType", "").endswith("slurmdbd"):
        return parse_limits(config)

    qos, rights = _sacctmgr.lists(config["ClusterName"], timeout)
    records, shares = _read_assoc_mgr(config, timeout), ""
    if records and config.get("PriorityWeightFairShare", "0") != "0":
        shares = run(["sshare", "-anP", "--format=ID,FairShare"], timeout)
    return parse_limits(config, records, qos, rights, shares)


def _read_assoc_mgr(config: Mapping[str, str], timeout: float) -> str:
    """Empty if slurmctld refuses, as it does under PrivateData for a user that accounting lacks."""
    try:
        return run(["scontrol", "--oneliner", "show", "assoc_mgr"], timeout)
    except SlurmError as error:
        is_private = {"usage", "users"} & _words(config.get("PrivateData", ""))
        if is_private and not _UNREACHABLE.search(str(error)):
            return ""
        raise


def parse_limits(
    config: Mapping[str, str],
    assoc_mgr: str = "",
    qos: str = "",
    rights: str = "",
    shares: str = "",
) -> AccountingLimits:
    """From the output of the commands that `read_limits` runs."""
    try:
        records = parse_assoc_mgr(assoc_mgr)
        version = version_of(config)
        rules = {name: Qos(*amounts) for name, amounts in records.qos.items()}
        rules.update(_qos(line, records, version) for line in qos.splitlines())
        return _assemble(config, records, rules, rights, shares)
    except (ValueError, KeyError) as error:
        raise SlurmError(f"Slurm's limits are not printed as expected: {error}") from error


def _assemble(
    config: Mapping[str, str], records: Records, rules: dict[str, Qos], rights: str, shares: str
) -> AccountingLimits:
    root = next((each for each in records.associations if not each.parent), None)
    allowed = _allowed_qos(rights, root.id if root else None)
    weights = parse_weights(config)
    is_ranked = bool(root and weights and "NO_FAIR_TREE" not in weights.flags)
    users = sum(bool(each.user) for each in records.associations)
    fair_shares = _fair_shares(shares, users if is_ranked else 0)
    defaults, associations, accounts = {}, {}, {}
    for each in records.associations:
        default_qos, allowed_qos = allowed.get(each.id, ("", None))
        association = Association(
            default_qos,
            job_limits_of(each.settings),
            allowed_qos,
            each.settings,
            each.used,
            each.parent,
            each.partition,
            each.priority,
            fair_shares.get(each.id, 0.0),
        )
        if not each.user:
            accounts[each.account] = association
            continue
        associations[each.user, each.account, each.partition] = association
        if each.is_default:
            defaults[each.user] = each.account
    enforced = _words(config["AccountingStorageEnforce"])
    by_qos = config.get("PreemptType") == "preempt/qos"
    limits = AccountingLimits(
        default_accounts=defaults | records.default_accounts,
        associations=associations,
        qos={name: job_limits_of(each.settings) for name, each in rules.items()},
        needs_association="associations" in enforced and root is not None,
        enforces_limits="limits" in enforced,
        accounts=accounts,
        qos_rules=rules,
        enforces_qos="qos" in enforced,
        is_safe="safe" in enforced,
        is_partial=bool(rules) and (root is None or root.id not in allowed),
        preempt_mode=_words(config["PreemptMode"]) if by_qos else frozenset(),
    )
    if weights:
        weights = weights._replace(
            top_association=max((each.priority for each in records.associations), default=0),
            top_qos=max((each.priority for each in rules.values()), default=0),
        )
    return replace(limits, weights=weights)


def _qos(line: str, records: Records, version: tuple[int, ...]) -> tuple[str, Qos]:
    row = dict(zip(QOS_COLUMNS, line.split("|"), strict=True))
    flags = frozenset(row["Flags"].split(",")) - {""}
    settings: dict[tuple[str, str], int] = {}
    for setting in QOS_LIMITS:
        is_ignored = "RunMinsPer" in setting and version < _ENFORCES_RUN_MINUTES_FOR_EACH
        # A Relative QOS has percentages, which only slurmctld shows as amounts.
        if row[setting] and not is_ignored and not ("Relative" in flags and "TRES" in setting):
            settings |= amounts_of(setting, row[setting])
    in_force, used = records.qos.get(row["Name"], ({}, {}))
    return row["Name"], Qos(
        {**settings, **in_force},
        used,
        flags,
        int(row["Priority"] or 0),
        float(row["UsageFactor"] or 1),
        float(row["LimitFactor"]) if row["LimitFactor"] else None,
        _words(row["Preempt"]),
        _words(row["PreemptMode"]) - {"cluster"},
        parse_duration(row["GraceTime"]) or 0,
        parse_duration(row["PreemptExemptTime"]),
    )


def amounts_of(setting: str, text: str) -> dict[tuple[str, str], int]:
    if "TRES" in setting:
        return {
            (setting, name): parse_megabytes(amount)
            if name == "mem" or name.startswith("bb/")
            else parse_count(amount)
            for name, amount in parse_tres(text).items()
        }
    amount = (parse_duration(text) or 0) // MINUTE if "Wall" in setting else int(text)
    return {(setting, counted_by(setting)): amount}


def _allowed_qos(output: str, root: int | None) -> dict[int, tuple[str, frozenset[str]]]:
    """By association. Without a default, Slurm takes the only QOS allowed, or else the root
    account's default, or else `normal`."""
    rows = {
        int(number): rest for number, _, rest in (x.partition("|") for x in output.splitlines())
    }
    last_resort = rows.get(root or 0, "").partition("|")[0] or "normal"
    parsed = {}
    for text in set(rows.values()):
        default, names = text.split("|")
        only = names if "," not in names else ""
        parsed[text] = default or only or last_resort, _words(names)
    return {number: parsed[text] for number, text in rows.items()}


def _fair_shares(output: str, ranks: int) -> dict[int, float]:
    """By association. Fair Tree's is a rank over the count of ranks, which restores the digits
    that sshare drops. Any other is taken at its least, so that a new job passes no equal one."""
    shares = {}
    for line in output.splitlines():
        number, text = line.split("|")
        if text:
            shown = float(text)
            exact = round(shown * ranks) / ranks if ranks else -1.0
            is_exact = abs(exact - shown) <= _SSHARE_ERROR
            shares[int(number)] = exact if is_exact else max(shown - _SSHARE_ERROR, 0.0)
    return shares


def job_limits_of(settings: Amounts) -> JobLimits:
    minutes = settings.get(("MaxWall", "minutes"))
    most = (settings.get(("MaxTRESPerJob", tres)) for tres in ("node", "cpu", "gres/gpu"))
    return JobLimits(minutes and minutes * MINUTE, *most)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.lower().split(",")) - {""}
