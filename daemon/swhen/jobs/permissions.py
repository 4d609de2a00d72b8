"""What a user may not use, and the sentence that says why."""

from collections.abc import Iterable
from dataclasses import replace

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.demand import Demand
from swhen.jobs.site import Partition, Reservation, Site
from swhen.jobs.users import is_in_any

_ALLOWS_SUB_ACCOUNTS = (23, 2)


def missing_right(demand: Demand, site: Site, limits: AccountingLimits) -> str:
    """Why the user may not use the partition, account, QOS or reservation; empty if they may."""
    user, account, name = demand.user, demand.account, demand.layout.partition
    rules, place = site.partition(name) or Partition(name), f"partition {name}"
    if rules.needs_reservation and not demand.layout.reservation:
        return f"{place} is only for jobs with a reservation"
    if rules.is_restricted and not rules.needs_reservation and user not in ("root", ""):
        return f"{place} is only for root"
    if rules.allow_groups and user != "root" and not is_in_any(user, rules.allow_groups):
        return f"{place} is only for the groups {', '.join(rules.allow_groups)}"
    lineage = list(limits.lineage(account))
    inherits = site.config.version >= _ALLOWS_SUB_ACCOUNTS
    is_placed = not (inherits and limits.is_partial) or account in limits.accounts
    if _is_shut_out(
        lineage if inherits else lineage[:1],
        rules.allow_accounts if is_placed else (),
        rules.deny_accounts,
    ):
        return f"{place} is not open to account {account}"
    if limits.needs_association and user and not limits.association(user, account, name):
        if not account:
            return f"{user} has no default account in Slurm's accounting"
        return f"{user} has no association with account {account} in {place}"
    reservation = site.reservation(demand.layout.reservation)
    if reservation and user not in ("root", "") and (who := _barred(reservation, demand, lineage)):
        return f"reservation {reservation.name} is not open to {who}"
    return missing_qos(demand, rules, limits)


def missing_qos(demand: Demand, rules: Partition, limits: AccountingLimits) -> str:
    qos = demand.qos
    if qos and limits.qos and qos not in limits.qos:
        return f"there is no QOS {qos!r}"
    if qos and _is_shut_out([qos], rules.allow_qos, rules.deny_qos):
        return f"partition {rules.name} is not open to QOS {qos}"
    association = limits.association(demand.user, demand.account, rules.name)
    allowed = association.allowed_qos if association and limits.enforces_qos else None
    if qos and allowed is not None and qos not in allowed:
        return f"{demand.user} may not use QOS {qos} in account {demand.account}"
    if limits.has_flag(qos, "RequiresReservation") and not demand.layout.reservation:
        return f"QOS {qos} is only for jobs with a reservation"
    return ""


def without_lifted_limits(rules: Partition, qos: str, limits: AccountingLimits) -> Partition:
    """The partition as it is to a job of this QOS."""
    if limits.has_flag(qos, "PartitionTimeLimit"):
        rules = replace(rules, max_time=None)
    if limits.has_flag(qos, "PartitionMaxNodes"):
        rules = replace(rules, max_nodes=None)
    return replace(rules, min_nodes=0) if limits.has_flag(qos, "PartitionMinNodes") else rules


def _barred(reservation: Reservation, demand: Demand, accounts: list[str]) -> str:
    """Whom or what of the job the reservation shuts out; empty if it lets the job in."""

    def is_shut_out(names: list[str], listed: tuple[str, ...]) -> bool:
        allowed = [name for name in listed if not name.startswith("-")]
        return _is_shut_out(names, allowed, (name.removeprefix("-") for name in listed))

    user, account, partition = demand.user, demand.account, demand.layout.partition
    if (
        is_shut_out([user.lower()], reservation.users)
        or is_shut_out(accounts, reservation.accounts)
        or (reservation.groups and not is_in_any(user, reservation.groups))
    ):
        return f"{user} in account {account}" if account and reservation.accounts else user
    if demand.qos and is_shut_out([demand.qos], reservation.qos):
        return f"QOS {demand.qos}"
    is_elsewhere = is_shut_out([partition.lower()], reservation.partitions)
    return f"partition {partition}" if is_elsewhere else ""


def _is_shut_out(names: list[str], allowed: Iterable[str], denied: Iterable[str]) -> bool:
    """One of the names is enough to be allowed or denied. With none, nothing is known."""
    if open_to := set(map(str.lower, allowed)):
        return bool(names) and open_to.isdisjoint(names)
    return not set(map(str.lower, denied)).isdisjoint(names)
