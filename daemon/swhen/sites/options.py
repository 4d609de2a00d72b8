"""Between the options of slurm.conf and the fields that scontrol shows, which swhen's readers take.

Each table has what scontrol shows of an option that is not set.
"""

import re
from collections.abc import Iterable, Mapping

from swhen.jobs.units import parse_tres
from swhen.sites.site_file import SANDBOX_SETTINGS

_SLURMS_CONFIG = {
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "",
    "SchedulerType": "sched/backfill",
    "SchedulerParameters": "",
    "AccountingStorageEnforce": "none",
    "PriorityType": "priority/multifactor",
    **{f"PriorityWeight{factor}": "0" for factor in ("Age", "Assoc", "FairShare", "JobSize")},
    "PriorityWeightPartition": "0",
    "PriorityWeightQOS": "0",
    "PriorityWeightTRES": "",
    "PriorityMaxAge": "7-00:00:00",
    "PriorityDecayHalfLife": "7-00:00:00",
    "PriorityUsageResetPeriod": "NONE",
    "PriorityCalcPeriod": "00:05:00",
    "PriorityFavorSmall": "NO",
    "PriorityFlags": "",
    "FairShareDampeningFactor": "1",
    "PreemptType": "preempt/none",
    "PreemptMode": "OFF",
    "PreemptExemptTime": "00:00:00",
    "PreemptParameters": "",
    "MaxArraySize": "1001",
    "OverTimeLimit": "0",
}
_AMOUNTS = dict.fromkeys(
    (
        "DefMemPerCPU",
        "DefMemPerNode",
        "MaxMemPerCPU",
        "MaxMemPerNode",
        "DefCpuPerGPU",
        "DefMemPerGPU",
    ),
    "UNLIMITED",
)
CONFIG = _SLURMS_CONFIG | _AMOUNTS | SANDBOX_SETTINGS
PARTITION = _AMOUNTS | {
    "Default": "NO",
    "State": "UP",
    "DefaultTime": "NONE",
    "MaxTime": "UNLIMITED",
    "MinNodes": "0",
    "MaxNodes": "UNLIMITED",
    "MaxCPUsPerNode": "UNLIMITED",
    "MaxCPUsPerSocket": "UNLIMITED",
    "PriorityTier": "1",
    "PriorityJobFactor": "1",
    "TRESBillingWeights": "",
    "QoS": "N/A",
    "PreemptMode": "OFF",
    "GraceTime": "0",
    "OverTimeLimit": "NONE",
    "OverSubscribe": "NO",
    "Exclusive": "NO",
    "ExclusiveUser": "NO",
    "ExclusiveTopo": "NO",
    "LLN": "NO",
    "SelectTypeParameters": "NONE",
    "RootOnly": "NO",
    "ReqResv": "NO",
    "AllowGroups": "ALL",
    "AllowAccounts": "ALL",
    "AllowQos": "ALL",
    "AllocNodes": "ALL",
    "DenyAccounts": "",
    "DenyQos": "",
}
_PER_GPU = "DefCpuPerGPU", "DefMemPerGPU"
_IN_LOWER_CASE = {"SelectType", "SchedulerType", "PriorityType", "PreemptType"}
_IN_LOWER_CASE |= {"AccountingStorageEnforce"}
_OF_NAMES = re.compile(r"Allow.*|Deny.*|QoS|AllocNodes|\w*Parameters|\w*TRES\w*")
_DIGITS = re.compile(r"\d{1,10}", re.ASCII)
_WHOLE_NUMBER = re.compile(r"\d{1,10}|UNLIMITED|INFINITE", re.ASCII)
_WEIGHT = re.compile(r" ?[^=]+=-?(\d+\.?\d*|\.\d+)(e-?\d\d?)?[KMGTP]?", re.ASCII | re.IGNORECASE)
_PRESENT_BUT_EMPTY = {"", "(null)"}


def as_shown(
    options: Iterable[tuple[str, str]], unset: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The fields, and the names of the options that have none. Raises ValueError."""
    spellings, fields, others = {name.lower(): name for name in unset}, dict(unset), []
    for written, text in options:
        if not (name := spellings.get(written.lower())):
            others.append(written)
            continue
        fields[name] = value = _spelt(name, text.strip('"'), unset[name])
        is_number = _WHOLE_NUMBER.fullmatch(unset[name]) and "Time" not in name
        may_be = _WHOLE_NUMBER if unset[name] == "UNLIMITED" else _DIGITS
        if is_number and not may_be.fullmatch(value):
            raise ValueError(f"{name} must be a whole number, not {text!r}")
        if "TRES" in name and value and not all(map(_WEIGHT.fullmatch, value.split(","))):
            raise ValueError(f"{name} must be like CPU=1,Mem=0.25G,GRES/gpu=8, not {text!r}")
    per_gpu = (f"{name}={fields[name]}" for name in _PER_GPU if fields[name].isdigit())
    return fields | {"JobDefaults": ",".join(per_gpu)}, others


def as_written(fields: Mapping[str, str], unset: Mapping[str, str]) -> dict[str, str]:
    """The options that make scontrol show these fields."""
    shown, options = {**fields, **parse_tres(fields.get("JobDefaults", ""))}, {}
    for name, usual in unset.items():
        value = shown.get(name, usual).strip().removesuffix(" min")
        if value in _PRESENT_BUT_EMPTY:
            value = _SLURMS_CONFIG.get(name, usual) if name in SANDBOX_SETTINGS else usual
        if value.lower() != usual.lower():
            options[name] = value
    return options


def _spelt(name: str, text: str, unset: str) -> str:
    if name in _IN_LOWER_CASE:
        return text.lower()
    if _OF_NAMES.fullmatch(name):
        return "ALL" if text.upper() == "ALL" else text
    if unset == "NO":
        return {"TRUE": "YES", "1": "YES", "FALSE": "NO", "0": "NO"}.get(text.upper(), text.upper())
    return text.upper()
