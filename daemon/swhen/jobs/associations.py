"""What accounting says of each user, account and QOS: rights, limits and standing in priority."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeVar

Amounts = Mapping[tuple[str, str], int]
"""By sacctmgr's name for a limit and by what it counts, as in `("GrpTRES", "gres/gpu")`.

The limits that name no TRES count `jobs` or `minutes`. Memory is in megabytes.
"""


_NONE: Amounts = {}
_Key = TypeVar("_Key")


class JobLimits(NamedTuple):
    time_limit: int | None = None
    nodes: int | None = None
    cpus: int | None = None
    gpus: int | None = None


class Association(NamedTuple):
    """A user's in an account, or the account's own. What it inherits is filled in."""

    default_qos: str = ""
    """Empty if it is not known."""
    limits: JobLimits = JobLimits()
    allowed_qos: frozenset[str] | None = None
    """None if it is not known."""
    settings: Amounts = _NONE
    """Every limit that is set."""
    used: Amounts = _NONE
    """Of those among them that are allowances. See `Qos.used`."""
    parent: str = ""
    """The account above it, which for a user's is the account that it is in."""
    partition: str = ""
    priority: int = 0
    fair_share: float = 0.0
    """From 0 to 1. Where Slurm has rounded it, this is the least that it can be."""


class Qos(NamedTuple):
    settings: Amounts = _NONE
    """Every limit that is set."""
    used: Amounts = _NONE
    """What has been charged so far to its GrpTRESMins and GrpWall."""
    flags: frozenset[str] = frozenset()
    """As sacctmgr prints them, such as `OverPartQOS`."""
    priority: int = 0
    usage_factor: float = 1.0
    limit_factor: float | None = None
    preempts: frozenset[str] = frozenset()
    preempt_mode: frozenset[str] = frozenset()
    """In lower case, such as `requeue` and `within`. Empty for the cluster's."""
    grace_time: int = 0
    exempt_time: int | None = None


class PriorityWeights(NamedTuple):
    """The settings of priority/multifactor."""

    age: int = 0
    association: int = 0
    fair_share: int = 0
    job_size: int = 0
    partition: int = 0
    qos: int = 0
    tres: tuple[tuple[str, float], ...] = ()
    max_age: int = 0
    """The wait after which a job has the whole weight of age."""
    period: int = 0
    """How often priorities are computed anew."""
    favors_small: bool = False
    flags: frozenset[str] = frozenset()
    """PriorityFlags, with NO_NORMAL_ALL spelt out as its four parts."""
    top_association: int = 0
    """The highest priority of any, by which each one's is divided; so too for the QOS."""
    top_qos: int = 0


@dataclass(frozen=True)
class AccountingLimits:
    """Associations and QOS. They are empty without accounting, or until they are read."""

    default_accounts: Mapping[str, str] = field(default_factory=dict)
    associations: Mapping[tuple[str, str, str], Association] = field(default_factory=dict)
    """By user, account and partition. The empty partition stands for all."""
    qos: Mapping[str, JobLimits] = field(default_factory=dict)
    needs_association: bool = False
    """Whether Slurm refuses a job that has none in `associations`. False if some are hidden."""
    enforces_limits: bool = False
    accounts: Mapping[str, Association] = field(default_factory=dict)
    qos_rules: Mapping[str, Qos] = field(default_factory=dict)
    """Of every QOS, which PrivateData never hides."""
    enforces_qos: bool = False
    """Whether a job's QOS must exist, and be among those that its association allows."""
    is_safe: bool = False
    """Whether a job starts only if what is left of an allowance would see it to its limit."""
    is_partial: bool = False
    """Whether PrivateData hides associations, or the QOS that they allow."""
    preempt_mode: frozenset[str] = frozenset()
    """The cluster's, in lower case. Empty unless PreemptType is preempt/qos."""
    weights: PriorityWeights | None = None
    """None under priority/basic."""

    @property
    def is_known(self) -> bool:
        return bool(self.qos) and not self.is_partial

    def association(self, user: str, account: str, partition: str) -> Association | None:
        """Accounts' names are in lower case, and so are users' unless slurmdbd keeps theirs."""
        found, account = self.associations.get, account.lower()
        association = found((user, account, partition)) or found((user, account, ""))
        if association or user == user.lower():
            return association
        return self.association(user.lower(), account, partition)

    def lineage(self, account: str) -> Iterator[str]:
        """The account, then those above it as far as they are known."""
        account = account.lower()
        for _ in range(len(self.accounts) + 1):
            if not account:
                return
            yield account
            account = self.accounts[account].parent if account in self.accounts else ""

    def without_usage(self) -> Self:
        """Only what administrators set. Fair shares and charges change with every reading."""

        def unused(associations: Mapping[_Key, Association]) -> dict[_Key, Association]:
            return {
                key: each._replace(used=_NONE, fair_share=0) for key, each in associations.items()
            }

        return replace(
            self,
            associations=unused(self.associations),
            accounts=unused(self.accounts),
            qos_rules={name: each._replace(used=_NONE) for name, each in self.qos_rules.items()},
        )

    def has_flag(self, qos: str, flag: str) -> bool:
        return qos in self.qos_rules and flag in self.qos_rules[qos].flags
