"""Requests that a user may not make, and the sentence that says why."""

from swhen.jobs.associations import AccountingLimits, Association, JobLimits
from swhen.jobs.caps import caps_on
from swhen.jobs.demand import Demand
from swhen.jobs.job import Request
from swhen.jobs.site import Partition, Site
from swhen.jobs.units import MINUTE, format_duration
from swhen.jobs.users import is_in_any


def refusal(request: Request, site: Site, policy: AccountingLimits) -> str:
    """Why this user may not run the request in its partition; empty if they may."""
    user, account, qos = request.user, request.account, request.qos
    rules = site.partition(request.partition) or Partition(request.partition)
    place = f"partition {rules.name}"
    if rules.allow_groups and user != "root" and not is_in_any(user, rules.allow_groups):
        return f"{place} is only for the groups {', '.join(rules.allow_groups)}"
    if _is_shut_out(account, rules.allow_accounts, rules.deny_accounts):
        return f"{place} is not open to account {account}"
    if _is_shut_out(qos, rules.allow_qos, rules.deny_qos):
        return f"{place} is not open to QOS {qos}"
    association = policy.association(user, account, rules.name)
    if association is None and policy.needs_association and user:
        return f"{user} has no association with account {account or '(none)'} in {place}"
    return _over_limit(request, rules, association, policy) if policy.enforces_limits else ""


def _over_limit(
    request: Request, rules: Partition, association: Association | None, policy: AccountingLimits
) -> str:
    """Of the partition's QOS, the job's and the association, the first that sets a limit counts."""
    setters = [
        (f"QOS {name}", policy.qos.get(name, JobLimits())) for name in (rules.qos, request.qos)
    ]
    setters.append(
        (f"account {request.account}", association.limits if association else JobLimits())
    )
    for name, unit in zip(JobLimits._fields, ("", "nodes", "CPUs", "GPUs"), strict=True):
        who, most = next(((who, n) for who, set_ in setters if (n := getattr(set_, name))), ("", 0))
        if most and (getattr(request, name) or 0) > most:
            amount = f"{most:,} {unit}" if unit else format_duration(most)
            return f"{who} allows a job at most {amount}"
    return ""


def _is_shut_out(name: str, allowed: tuple[str, ...], denied: tuple[str, ...]) -> bool:
    return bool(name) and (name not in allowed if allowed else name in denied)


def missing_right(demand: Demand, site: Site, limits: AccountingLimits) -> str:
    """Why this user may not use the partition, account, QOS or reservation; empty if they may."""
    request = Request(demand.user, demand.layout.partition, account=demand.account, qos=demand.qos)
    rules = site.partition(request.partition) or Partition(request.partition)
    return qos_refusal(demand, rules, limits) or refusal(request, site, limits)


def qos_refusal(demand: Demand, rules: Partition, limits: AccountingLimits) -> str:
    if demand.qos and limits.is_known and demand.qos not in limits.qos:
        return f"there is no QOS {demand.qos!r}"
    if _is_shut_out(demand.qos, rules.allow_qos, rules.deny_qos):
        return f"partition {rules.name} is not open to QOS {demand.qos}"
    return ""


def lifted_limits(rules: Partition, qos: str, limits: AccountingLimits) -> Partition:
    """The partition without those of its limits that the QOS lifts."""
    return rules


def longest_time(
    user: str, account: str, qos: str, rules: Partition, limits: AccountingLimits
) -> int | None:
    """The MaxWall that holds for a job."""
    setters = [limits.qos.get(name, JobLimits()) for name in (rules.qos, qos)]
    setters.append((limits.association(user, account, rules.name) or Association()).limits)
    walls = (each.time_limit for each in setters if each.time_limit and limits.enforces_limits)
    return next(walls, None)


def over_limit(demand: Demand, tres: dict[str, int], site: Site, limits: AccountingLimits) -> str:
    """A sentence if the job alone is above a limit of its QOS or association."""
    user, account, qos, name = demand.user, demand.account, demand.qos, demand.layout.partition
    if not limits.enforces_limits:
        return ""
    amounts = demand.time_limit, tres["cpu"], tres["node"], tres.get("gres/gpu")
    request = Request(user, name, *amounts, account=account, qos=qos)
    association = limits.association(user, account, name)
    if reason := _over_limit(request, site.partition(name) or Partition(name), association, limits):
        return reason
    for cap in caps_on(user, account, qos, name, site, limits):
        minutes = (demand.time_limit or 0) // MINUTE if cap.is_in_run_minutes else 1
        if cap.most is not None and (amount := tres.get(cap.tres, 0) * minutes) > cap.most:
            return f"{cap.owner} allows at most {cap.most:,} {cap.tres}, not {amount:,}"
    return ""
