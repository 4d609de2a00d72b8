"""Requests that a user may not make, and the sentence that says why."""

from swhen.jobs.associations import AccountingLimits, Association, JobLimits
from swhen.jobs.job import Request
from swhen.jobs.site import Partition, Site
from swhen.jobs.units import format_duration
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
