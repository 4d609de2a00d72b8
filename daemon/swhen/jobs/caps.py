"""The QOS and association limits that bear on a job, by Slurm's precedence.

Of the partition's QOS and the job's, the first that sets a limit counts, and the job's is first
only under OverPartQOS. Either overrides the association and all the accounts above it.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from swhen.jobs.associations import AccountingLimits, Amounts, Association, Qos
from swhen.jobs.site import Site
from swhen.jobs.units import MINUTE

_IN_RUN_MINUTES = {"GrpTRESRunMins", "MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerAccount"}
_ON_RUNNING_JOBS = {
    *("GrpJobs", "MaxJobs", "MaxJobsPerUser", "MaxJobsPerAccount"),
    *("GrpTRES", "MaxTRESPerUser", "MaxTRESPerAccount"),
    *_IN_RUN_MINUTES,
}
_ON_SUBMITTED_JOBS = {
    *("GrpSubmitJobs", "MaxSubmitJobs", "MaxSubmitJobsPerUser", "MaxSubmitJobsPerAccount")
}
_ON_ONE_JOB = {"MaxWall", "MaxTRESPerJob", "MaxTRESPerNode", "MaxTRESMinsPerJob", "MinTRESPerJob"}
_ALLOWANCES = {"GrpTRESMins", "GrpWall"}
_SCALED_BY_LIMIT_FACTOR = {"GrpTRES", "MaxTRESPerJob"}
_OVERRIDDEN_BY = {
    "MaxJobs": ("MaxJobsPerUser", "MaxJobsPerAccount"),
    "MaxSubmitJobs": ("MaxSubmitJobsPerUser", "MaxSubmitJobsPerAccount"),
}
"""An association's other limits give way to those of a QOS that have the same name."""
_NO_QOS = Qos()


class Cap(NamedTuple):
    """One limit, as it bears on one job. Jobs with equal `counter` and `tres` count together."""

    counter: tuple[str, ...]
    tres: str
    """`jobs`, or a TRES such as `cpu`, `mem`, `node`, `billing`, `gres/gpu` or `gres/gpu:a100`.

    A node that several of the jobs share counts once, unless in run minutes."""
    most: int | None
    """None if the job counts towards it but is not held to it, as when its QOS overrides it."""
    owner: str
    """Such as `QOS debug, for each user` or `account lab`."""
    setting: str
    """Such as `MaxJobsPerUser` or `GrpTRES`."""
    is_in_run_minutes: bool = False
    """Whether a job's amount is multiplied by its limit in minutes."""
    usage_factor: float = 1.0
    """What the job's run minutes are multiplied by once it runs."""
    usage_factor_to_start: float = 1.0
    """What its minutes are multiplied by when Slurm asks whether it may start."""
    used: int = 0
    """Only for GrpTRESMins and GrpWall: what has been charged."""


def caps_on(
    user: str, account: str, qos: str, partition: str, site: Site, limits: AccountingLimits
) -> tuple[Cap, ...]:
    """The limits on what running jobs have together. Empty where Slurm enforces no limits."""
    return tuple(_caps(_ON_RUNNING_JOBS, user, account, qos, partition, site, limits))


def submit_limit(
    user: str, account: str, qos: str, partition: str, site: Site, limits: AccountingLimits
) -> tuple[Cap, ...]:
    """The limits on the count of pending and running jobs, in which each array task is one."""
    return tuple(_caps(_ON_SUBMITTED_JOBS, user, account, qos, partition, site, limits))


def limits_on_one_job(
    user: str, account: str, qos: str, partition: str, site: Site, limits: AccountingLimits
) -> tuple[Cap, ...]:
    """Those that it is held to of MaxWall (in `minutes`), MaxTRESPerJob, MaxTRESPerNode,
    MaxTRESMinsPerJob and MinTRESPerJob, for which `most` is the least."""
    caps = _caps(_ON_ONE_JOB, user, account, qos, partition, site, limits)
    return tuple(cap for cap in caps if cap.most is not None)


def spent_allowance(
    user: str,
    account: str,
    qos: str,
    partition: str,
    tres: Mapping[str, int],
    time_limit: int | None,
    site: Site,
    limits: AccountingLimits,
) -> str:
    """A sentence if GrpTRESMins or GrpWall holds the job even when no other job runs.

    Only decay, a reset or an administrator then frees it."""
    for cap in _caps(_ALLOWANCES, user, account, qos, partition, site, limits):
        is_wall = cap.setting == "GrpWall"
        amount = 1 if is_wall else tres.get(cap.tres, 0)
        if cap.most is None or not amount:
            continue
        unit = "minutes" if is_wall else f"{cap.tres} minutes"
        left = cap.most - (cap.used if is_wall or cap.usage_factor else 0)
        if left <= 0:
            return f"{cap.owner} has used all of its {cap.most:,} {unit} ({cap.setting})"
        if not limits.is_safe or not cap.usage_factor_to_start:
            continue
        has = f"{cap.owner} has {left:,} of its {cap.most:,} {unit} left ({cap.setting})"
        if time_limit is None:
            return f"{has}, and the job has no time limit"
        needed = amount * int(-(-time_limit // MINUTE) * cap.usage_factor_to_start)
        if needed > left:
            return f"{has}, and the job needs {needed:,}"
    return ""


def _caps(
    settings: set[str],
    user: str,
    account: str,
    qos: str,
    partition: str,
    site: Site,
    limits: AccountingLimits,
) -> Iterator[Cap]:
    if not limits.enforces_limits:
        return
    account, qos = account.lower(), qos.lower()
    own = limits.qos_rules.get(qos, _NO_QOS)
    factors = own.usage_factor, own.usage_factor if "UsageFactorSafe" in own.flags else 1.0

    def cap(
        counter: tuple[str, ...], key: tuple[str, str], most: int | None, owner: str, used: Amounts
    ) -> Cap:
        setting, tres = key
        in_minutes = setting in _IN_RUN_MINUTES
        return Cap(
            (*counter, setting), tres, most, owner, setting, in_minutes, *factors, used.get(key, 0)
        )

    overriding: set[tuple[str, str]] = set()
    limit_factor = None
    for name, rules in _qos_in_order(qos, partition, site, limits):
        limit_factor = rules.limit_factor if limit_factor is None else limit_factor
        for key, most in rules.settings.items():
            if key[0] in settings:
                counter, owner = _qos_counter(name, key[0], user, account)
                yield cap(counter, key, None if key in overriding else most, owner, rules.used)
                overriding.add(key)

    holders: list[tuple[tuple[str, ...], str, Association | None]] = [
        (("account", name), f"account {name}", limits.accounts.get(name))
        for name in limits.lineage(account)
    ]
    if users := limits.association(user, account, partition):
        owner = f"user {user} in account {account}"
        holders.insert(0, (("user", user, account, users.partition), owner, users))
    for counter, owner, association in holders:
        if association is None:
            continue
        for key, most in association.settings.items():
            setting, tres = key
            # An account's Max limits are only what its users inherit.
            if setting not in settings or not (association is users or setting.startswith("Grp")):
                continue
            rivals = _OVERRIDDEN_BY.get(setting, (setting,))
            is_overridden = any((rival, tres) in overriding for rival in rivals)
            scale = (limit_factor or 1) if setting in _SCALED_BY_LIMIT_FACTOR else 1
            held_to = None if is_overridden else int(most * scale)
            yield cap(counter, key, held_to, owner, association.used)


def _qos_in_order(
    qos: str, partition: str, site: Site, limits: AccountingLimits
) -> list[tuple[str, Qos]]:
    rules = site.partition(partition)
    names = [rules.qos.lower() if rules else "", qos]
    if limits.has_flag(qos, "OverPartQOS"):
        names.reverse()
    known = limits.qos_rules
    return [(name, known[name]) for name in dict.fromkeys(names) if name in known]


def _qos_counter(qos: str, setting: str, user: str, account: str) -> tuple[tuple[str, ...], str]:
    if setting.endswith("PerUser"):
        return ("qos", qos, user), f"QOS {qos}, for each user"
    if setting.endswith("PerAccount"):
        return ("qos", qos, account), f"QOS {qos}, for each account"
    return ("qos", qos), f"QOS {qos}"


class QosPreemption(NamedTuple):
    preempts: frozenset[str] = frozenset()
    """The QOS whose jobs it preempts. One whose PreemptMode is off is not among them."""
    grace_time: int = 0
    exempt_time: int | None = None
    """None for the cluster's."""
    keeps_nodes: bool = True
    """False under the flag NoReserve."""
    mode: str = ""
    """What becomes of its jobs: `cancel`, `requeue` or `suspend`. Empty if no QOS preempts them."""
    preempts_within: bool = False
    """Whether its jobs preempt its own jobs of lower priority."""
    needs_higher_priority: bool = False
    """Whether it preempts only those of lower priority among the other QOS's jobs, too."""


def preemption_of(qos: str, limits: AccountingLimits) -> QosPreemption:
    qos = qos.lower()
    rules = limits.qos_rules.get(qos, _NO_QOS)
    modes, action = rules.preempt_mode | limits.preempt_mode, _action(rules, limits)
    within = bool(action) and "within" in modes
    is_named = any(qos in other.preempts for name, other in limits.qos_rules.items() if name != qos)
    return QosPreemption(
        frozenset(
            name
            for name in rules.preempts
            if name != qos and _action(limits.qos_rules.get(name, _NO_QOS), limits)
        ),
        rules.grace_time,
        rules.exempt_time,
        "NoReserve" not in rules.flags,
        action if is_named or within else "",
        within,
        "priority" in modes,
    )


def _action(qos: Qos, limits: AccountingLimits) -> str:
    """What preemption would do to a job of this QOS; empty if nothing."""
    if not limits.preempt_mode:
        return ""
    modes = qos.preempt_mode or limits.preempt_mode
    return next((mode for mode in ("suspend", "requeue", "cancel") if mode in modes), "")
