"""The QOS and association limits on what several jobs may have together."""

from typing import NamedTuple

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.site import Site


class Cap(NamedTuple):
    """One limit, as it bears on one job. Jobs with equal `counter` and `tres` count together."""

    counter: tuple[str, ...]
    tres: str
    """`jobs`, or a TRES such as `cpu`, `mem`, `node`, `billing`, `gres/gpu` or `gres/gpu:a100`."""
    most: int | None
    """None if the job counts towards it but is not held to it, as when its QOS overrides it."""
    owner: str
    """Such as `QOS debug, for each user` or `account lab`."""
    setting: str
    """Such as `MaxJobsPerUser` or `GrpTRES`."""
    is_in_run_minutes: bool = False
    """Whether a job's amount is multiplied by its limit in minutes."""


def caps_on(
    user: str, account: str, qos: str, partition: str, site: Site, limits: AccountingLimits
) -> tuple[Cap, ...]:
    """Empty where Slurm enforces no limits."""
    return ()


class QosPreemption(NamedTuple):
    preempts: frozenset[str] = frozenset()
    """The QOS whose jobs it preempts. One whose PreemptMode is off is not among them."""
    grace_time: int = 0
    exempt_time: int | None = None
    """None for the cluster's."""
    keeps_nodes: bool = True
    """False under the flag NoReserve."""


def preemption_of(qos: str, limits: AccountingLimits) -> QosPreemption:
    return QosPreemption()
