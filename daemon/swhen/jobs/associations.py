"""What accounting allows each user: accounts, partitions, and limits on a single job."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class JobLimits(NamedTuple):
    time_limit: int | None = None
    nodes: int | None = None
    cpus: int | None = None
    gpus: int | None = None


class Association(NamedTuple):
    default_qos: str = ""
    limits: JobLimits = JobLimits()


@dataclass(frozen=True)
class AccountingLimits:
    """sacctmgr's associations and QOS limits. Empty without accounting, or until it is read."""

    default_accounts: Mapping[str, str] = field(default_factory=dict)
    associations: Mapping[tuple[str, str, str], Association] = field(default_factory=dict)
    """By user, account and partition. The empty partition stands for all."""
    qos: Mapping[str, JobLimits] = field(default_factory=dict)
    needs_association: bool = False
    enforces_limits: bool = False

    @property
    def is_known(self) -> bool:
        return bool(self.qos)

    def association(self, user: str, account: str, partition: str) -> Association | None:
        found = self.associations.get
        return found((user, account, partition)) or found((user, account, ""))
