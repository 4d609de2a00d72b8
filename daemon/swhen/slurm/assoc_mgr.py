"""The records of `scontrol --oneliner show assoc_mgr`: slurmctld's own copy of accounting."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from swhen.jobs.associations import Amounts

_USER = re.compile(r"UserName=(.*?)\(\d+\) DefAccount=(.*?) DefWckey=")
_ASSOCIATION = re.compile(
    r"ClusterName=\S* Account=(.*?) UserName=(?:(.+?)\(\d+\))?? Partition=(\S*) Priority=(\d+)"
    r" ID=(\d+) .*? ParentAccount=(?:(.+?)\(\d+\))?? (?:Lft|Lineage)=.*?DefAssoc=(\w+) "
)
_QOS = re.compile(r"QOS=(.+?)\(\d+\) UsageRaw=")
_AMOUNT = re.compile(r"(?:([^,=]+)=)?(N|\d+)(?:\(([\d.]+)\))?")
_NOT_SET = 2**32 - 2
"""A priority from here up is one of Slurm's codes for none."""

_ALLOWANCES = ("GrpTRESMins", "GrpWall")
_SHORT_ENDINGS = {"PJ": "PerJob", "PN": "PerNode", "PU": "PerUser", "PA": "PerAccount"}

_Parsed = tuple[tuple[tuple[str, str], int, int | None], ...]


class AssociationRecord(NamedTuple):
    id: int
    user: str
    account: str
    partition: str
    parent: str
    priority: int
    is_default: bool
    settings: Amounts
    used: Amounts


@dataclass
class Records:
    default_accounts: dict[str, str] = field(default_factory=dict)
    associations: list[AssociationRecord] = field(default_factory=list)
    qos: dict[str, tuple[Amounts, Amounts]] = field(default_factory=dict)
    """Settings and use. Limits for each user or account show only once a job has used the QOS."""


def parse_assoc_mgr(output: str) -> Records:
    records, limits = Records(), _LimitParser()
    for line in output.splitlines():
        if line.startswith("ClusterName="):
            records.associations.append(_association(line, limits))
        elif match := _QOS.match(line):
            records.qos[match[1]] = limits.parse(line[match.end() :])
        elif (match := _USER.match(line)) and match[2] not in ("", "(null)"):
            records.default_accounts[match[1]] = match[2]
    return records


def counted_by(setting: str) -> str:
    """For a limit that names no TRES."""
    return "minutes" if "Wall" in setting else "priority" if "Prio" in setting else "jobs"


class _LimitParser:
    """Most records repeat the same words and limits, so each is parsed once and kept once."""

    def __init__(self) -> None:
        self._words: dict[str, _Parsed] = {}
        self._amounts: dict[tuple[tuple[tuple[str, str], int], ...], Amounts] = {}

    def parse(self, text: str) -> tuple[Amounts, Amounts]:
        settings, used = {}, {}
        for word in text.split():
            parsed = self._words.get(word)
            if parsed is None:
                parsed = self._words[word] = _parse_word(word)
            for key, most, charged in parsed:
                settings[key] = most
                if charged is not None:
                    used[key] = charged
        shared = self._amounts.setdefault
        return shared(tuple(settings.items()), settings), shared(tuple(used.items()), used)


def _association(line: str, limits: _LimitParser) -> AssociationRecord:
    match = _ASSOCIATION.match(line)
    if not match:
        raise ValueError(f"not an association: {line[:80]!r}")
    account, user, partition, priority, number, parent, is_default = match.groups("")
    return AssociationRecord(
        int(number),
        user,
        account,
        partition,
        account if user else parent,
        int(priority) if int(priority) < _NOT_SET else 0,
        is_default == "Yes",
        *limits.parse(line[match.end() :].partition(" Comment=")[0]),
    )


def _parse_word(word: str) -> _Parsed:
    """Such as `GrpTRES=cpu=8(2),mem=N(0)`, `MaxWallPJ=60` or `ada(1000)={MaxJobsPU=2(1)`."""
    name, _, value = word.rpartition("={")[2].rstrip("}").partition("=")
    if not name.startswith(("Grp", "Max", "Min")):
        return ()
    if "TRES" in name and not re.search(r"=\d", value):
        return ()
    setting = name[:-2] + _SHORT_ENDINGS.get(name[-2:], name[-2:])
    setting = "MaxWall" if setting == "MaxWallPerJob" else setting
    return tuple(
        (
            (setting, tres or counted_by(setting)),
            int(most),
            int(float(used or 0)) if setting in _ALLOWANCES else None,
        )
        for tres, most, used in _AMOUNT.findall(value)
        if most != "N"
    )
