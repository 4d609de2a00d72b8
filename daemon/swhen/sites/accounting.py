"""A site file's `sacctmgr` commands, carried out without a database. Faults raise ValueError."""

import getpass
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from swhen.evaluation.what_if.site import ROOT, AssociationKey
from swhen.jobs.associations import AccountingLimits, Association, Qos
from swhen.jobs.units import parse_duration, parse_tres
from swhen.slurm.assoc_mgr import counted_by
from swhen.slurm.limits import QOS_LIMITS, amounts_of, job_limits_of

ASSOCIATION_LIMITS = (
    *(name for name in QOS_LIMITS if not name.endswith(("PerUser", "PerAccount", "MinTRESPerJob"))),
    *("MaxJobs", "MaxJobsAccrue", "MaxSubmitJobs"),
)
_OF_A_QOS = (
    *("Flags", "Priority", "UsageFactor", "LimitFactor", "Preempt", "PreemptMode", "GraceTime"),
    *("PreemptExemptTime", *QOS_LIMITS),
)
_OF_AN_ASSOCIATION = ("FairShare", "Priority", "QOS", "DefaultQOS", *ASSOCIATION_LIMITS)
_OPTIONS = {
    "qos": _OF_A_QOS,
    "cluster": _OF_AN_ASSOCIATION,
    "account": ("Parent", *_OF_AN_ASSOCIATION),
    "user": ("Account", "Partition", "DefaultAccount", *_OF_AN_ASSOCIATION),
}
_HARMLESS = {"description", "organization", "comment", "cluster", "adminlevel", "defaultwckey"}
_OTHER_NAMES = {
    "share": "fairshare",
    "qoslevel": "qo",
    "defqo": "defaultqo",
    "maxwallduration": "maxwall",
    "maxwalldurationperjob": "maxwall",
    "maxtre": "maxtresperjob",
    "mintre": "mintresperjob",
    "maxtresmin": "maxtresminsperjob",
    "grpsubmit": "grpsubmitjob",
    "maxsubmit": "maxsubmitjob",
    "maxsubmitperuser": "maxsubmitjobsperuser",
    "maxsubmitperaccount": "maxsubmitjobsperaccount",
}
"""In lower case and without a final s, as all names are compared."""
_ENDINGS = {"pu": "peruser", "pa": "peraccount", "pj": "perjob", "pn": "pernode"}
_FLAGS = (
    *("DenyOnLimit", "EnforceUsageThreshold", "NoDecay", "NoReserve", "OverPartQOS", "Relative"),
    *("PartitionMaxNodes", "PartitionMinNodes", "PartitionTimeLimit", "RequiresReservation"),
    "UsageFactorSafe",
)
_WORD = re.compile(r"(\w+)([+-]?)=(.*)")
_CLEARED = "-1"
_ROOT_KEY = "", ROOT, ""

_Option = tuple[str, str, str]
"""A name, `+`, `-` or nothing, and a value."""


@dataclass
class _Record:
    """What has been set on a QOS or an association itself."""

    values: dict[str, str] = field(default_factory=dict)
    settings: dict[tuple[str, str], int] = field(default_factory=dict)
    edits: list[_Option] = field(default_factory=list)
    """Of its lists, in order."""

    def set(self, name: str, sign: str, value: str) -> None:
        if name in ("QOS", "Flags", "Preempt"):
            self.edits.append((name, sign, value))
        elif name.startswith(("Grp", "Max", "Min")):
            self._set_limit(name, value)
        elif value == _CLEARED:
            self.values.pop(name, None)
        else:
            self.values[name] = _checked(name, value.lower())

    def listed(self, name: str, inherited: frozenset[str] = frozenset()) -> frozenset[str]:
        for _, sign, value in (each for each in self.edits if each[0] == name):
            named = frozenset(_names(value)) - {_CLEARED}
            inherited = {"+": inherited | named, "-": inherited - named, "": named}[sign]
        return inherited

    def _set_limit(self, name: str, value: str) -> None:
        if "TRES" in name and "=" not in value:
            raise ValueError(f"{name} must be like cpu=64,gres/gpu=4, not {value!r}")
        amounts = parse_tres(value) if "TRES" in name else {counted_by(name): value}
        for tres, amount in amounts.items():
            self.settings.pop((name, tres.lower()), None)
            if amount != _CLEARED:
                text = f"{tres.lower()}={amount}" if "TRES" in name else _checked(name, amount)
                self.settings |= amounts_of(name, text)


class Accounting:
    def __init__(self, commands: Iterable[str]) -> None:
        self._qos = {"normal": _Record()}
        self._associations: dict[AssociationKey, _Record] = {_ROOT_KEY: _Record()}
        self._associations[ROOT, ROOT, ""] = _Record()
        self._default_accounts = {ROOT: ROOT}
        self.unread: list[str] = []
        """The commands that are not about QOS or associations."""
        for line in commands:
            try:
                self._carry_out(line)
            except ValueError as error:
                raise ValueError(f"sacctmgr {line}: {error}") from None

    @property
    def shares(self) -> dict[AssociationKey, int | None]:
        shares = {
            key: each.values.get("FairShare", "1") for key, each in self._associations.items()
        }
        return {key: None if n == "parent" else int(n) for key, n in shares.items()}

    def added_to(self, limits: AccountingLimits) -> AccountingLimits:
        """`limits` has what slurm.conf says."""
        rules = {name: _qos(record) for name, record in self._qos.items()}
        every = {key: self._association(key) for key in self._associations}
        weights = limits.weights and limits.weights._replace(
            top_association=max(each.priority for each in every.values()),
            top_qos=max(each.priority for each in rules.values()),
        )
        return replace(
            limits,
            default_accounts=self._default_accounts,
            associations={key: each for key, each in every.items() if key[0]},
            accounts={key[1]: each for key, each in every.items() if not key[0]},
            qos={name: job_limits_of(each.settings) for name, each in rules.items()},
            qos_rules=rules,
            weights=weights,
        )

    def _carry_out(self, line: str) -> None:
        words = shlex.split(line.replace("$USER", getpass.getuser()))
        verb, entity, *rest = [*(word for word in words if not word.startswith("-")), "", ""]
        verb, entity = verb.lower(), {"qos": "qos"}.get(entity.lower(), _singular(entity))
        is_added = verb in ("add", "create")
        if entity not in _OPTIONS or not (is_added or verb in ("modify", "update")):
            self.unread.append(line)
            return
        where, options = _sections(filter(None, rest), entity, is_added)
        if not (is_added or options):
            raise ValueError("it sets nothing")
        records = self._add(entity, where, options) if is_added else self._find(entity, where)
        if not records:
            raise ValueError(f"it names no {entity}" if is_added else f"there is no such {entity}")
        for record, (name, sign, value) in product(records, options):
            if name in ("QOS", "DefaultQOS", "Preempt"):
                self._check_qos(value)
            elif name == "Parent":
                self._check_account(value, record)
            elif name == "DefaultAccount":
                self._default_accounts |= dict.fromkeys(where.get("Name", ()), value.lower())
            record.set(name, sign, value)

    def _add(
        self, entity: str, where: dict[str, list[str]], options: list[_Option]
    ) -> list[_Record]:
        names = where.get("Name", [])
        if entity == "qos":
            return [self._qos.setdefault(name, _Record()) for name in names]
        if entity == "user":
            default = [value.lower() for name, _, value in options if name == "DefaultAccount"]
            if not (accounts := where.get("Account", default)):
                raise ValueError("a user needs an Account")
            for account in accounts:
                self._check_account(account)
            for name in names:
                self._default_accounts.setdefault(name, accounts[0])
            keys = list(product(names, accounts, where.get("Partition", [""])))
        else:
            keys = [("", name, "") for name in names] if entity == "account" else [_ROOT_KEY]
        return [self._associations.setdefault(key, _Record()) for key in keys]

    def _find(self, entity: str, where: dict[str, list[str]]) -> list[_Record]:
        def is_meant(value: str, condition: str) -> bool:
            return value in where.get(condition, [value])

        if entity == "qos":
            return [record for name, record in self._qos.items() if is_meant(name, "Name")]
        if entity == "cluster":
            return [self._associations[_ROOT_KEY]]
        return [
            record
            for (user, account, partition), record in self._associations.items()
            if bool(user) == (entity == "user") and is_meant(user or account, "Name")
            if is_meant(account, "Account") and is_meant(partition, "Partition")
        ]

    def _check_qos(self, value: str) -> None:
        if unknown := set(_names(value)) - self._qos.keys() - {_CLEARED}:
            raise ValueError(f"there is no QOS {min(unknown)!r}")

    def _check_account(self, name: str, child: _Record | None = None) -> None:
        if (key := ("", name.lower(), "")) not in self._associations:
            raise ValueError(f"there is no account {name!r}")
        if any(self._associations[each] is child for each in self._lineage(key)):
            raise ValueError("an account cannot be under itself")

    def _lineage(self, key: AssociationKey) -> Iterator[AssociationKey]:
        """From it to the root."""
        while key != _ROOT_KEY:
            yield key
            key = "", key[1] if key[0] else self._associations[key].values.get("Parent", ROOT), ""
        yield key

    def _association(self, key: AssociationKey) -> Association:
        """It inherits all but its shares and its Grp limits."""
        lineage, own = list(self._lineage(key)), self._associations[key]
        values, settings, allowed = dict[str, str](), dict(own.settings), frozenset(["normal"])
        for record in map(self._associations.__getitem__, reversed(lineage)):
            values, allowed = values | record.values, record.listed("QOS", allowed)
            settings |= {k: n for k, n in record.settings.items() if not k[0].startswith("Grp")}
        only = next(iter(allowed)) if len(allowed) == 1 else "normal"
        return Association(
            *(values.get("DefaultQOS", only), job_limits_of(settings), allowed, settings),
            parent=lineage[1][1] if key != _ROOT_KEY else "",
            partition=key[2],
            priority=int(values.get("Priority", 0)),
        )


def _sections(
    words: Iterable[str], entity: str, is_added: bool
) -> tuple[dict[str, list[str]], list[_Option]]:
    """Which records are meant, and what is set on them."""
    where, options, is_setting = dict[str, list[str]](), [], False
    for word in words:
        if word.lower() in ("set", "where"):
            is_setting = word.lower() == "set"
            continue
        written, sign, value = (
            found.groups() if (found := _WORD.fullmatch(word)) else ("name", "", word)
        )
        if _singular(written) in _HARMLESS:
            options += [("Comment", "", "")] * is_setting
            continue
        name = (
            "Name"
            if _singular(written) in ("name", _singular(entity))
            else _option(written, entity)
        )
        if name in ("Name", "Account", "Partition") and not (is_setting and not is_added):
            where[name] = value.split(",") if name == "Partition" else _names(value)
        elif name != "Name" and (is_setting or is_added):
            options.append((name, sign, value))
        else:
            raise ValueError(f"swhen cannot follow {word!r} there")
    return where, options


def _option(written: str, entity: str) -> str:
    known = {_singular(name): name for name in _OPTIONS[entity]}
    name = written.lower()
    if name.startswith(("max", "min")):
        name = name[:-2] + _ENDINGS.get(name[-2:], name[-2:])
    name = _OTHER_NAMES.get(_singular(name), _singular(name))
    if found := known.get(name) or known.get(f"{name}speruser"):
        return found
    raise ValueError(
        f"swhen knows no option {written} for {'an' if entity == 'account' else 'a'} {entity}"
    )


def _checked(name: str, value: str) -> str:
    if "Wall" in name or name == "PreemptExemptTime":
        parse_duration(value)
    elif name.endswith("Factor"):
        if not re.fullmatch(r"\d{1,9}(\.\d*)?|\.\d+", value, re.ASCII):
            raise ValueError(f"{name} must be a number, not {value!r}")
    elif name.startswith(("Grp", "Max")) or name in ("Priority", "GraceTime", "FairShare"):
        is_number = re.fullmatch(r"\d{1,10}", value, re.ASCII)
        if not (is_number or (name, value) == ("FairShare", "parent")):
            raise ValueError(f"{name} must be a whole number, not {value!r}")
    return value


def _qos(record: _Record) -> Qos:
    values, flags = record.values, record.listed("Flags")
    return Qos(
        record.settings,
        flags=frozenset(flag for flag in _FLAGS if flag.lower() in flags),
        priority=int(values.get("Priority", 0)),
        usage_factor=float(values.get("UsageFactor", 1)),
        limit_factor=float(values["LimitFactor"]) if "LimitFactor" in values else None,
        preempts=record.listed("Preempt"),
        preempt_mode=frozenset(_names(values.get("PreemptMode", ""))) - {"cluster"},
        grace_time=int(values.get("GraceTime", 0)),
        exempt_time=parse_duration(values.get("PreemptExemptTime", "")),
    )


def _names(text: str) -> list[str]:
    return list(filter(None, text.lower().split(",")))


def _singular(word: str) -> str:
    return word.lower().removesuffix("s")
