"""The QOS and association limits that one job breaks by itself, and the sentence that says so."""

import math
from collections.abc import Iterator, Mapping

from swhen.jobs.arrays import parse_tasks
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.caps import Cap, caps_on, limits_on_one_job, submit_limit
from swhen.jobs.demand import Demand
from swhen.jobs.site import Site
from swhen.jobs.units import MINUTE, format_duration

_UNITS = {"cpu": "CPU", "node": "node", "jobs": "job", "billing": "billing unit"}


def over_limit(
    demand: Demand, tres: Mapping[str, int], site: Site, limits: AccountingLimits
) -> str:
    """Empty if the job would be within them all with no other job running."""
    return next(_broken_limits(demand, tres, site, limits), "")


def over_submit_limit(demand: Demand, array: str, site: Site, limits: AccountingLimits) -> str:
    for cap in submit_limit(*holder_of(demand), site, limits):
        if cap.most is not None and (tasks := len(parse_tasks(array)) or 1) > cap.most:
            most = f"{_count(cap.most, 'jobs')} in the queue ({cap.setting})"
            return f"{_owner(cap)} allows at most {most}, not {tasks:,}"
    return ""


def holder_of(demand: Demand) -> tuple[str, str, str, str]:
    """The user, account, QOS and partition, which decide a job's limits."""
    return demand.user, demand.account, demand.qos, demand.layout.partition


def _broken_limits(
    demand: Demand, tres: Mapping[str, int], site: Site, limits: AccountingLimits
) -> Iterator[str]:
    minutes = (demand.time_limit or 0) // MINUTE
    for cap in limits_on_one_job(*holder_of(demand), site, limits):
        owner = cap.owner if cap.counter[0] == "qos" else f"account {demand.account}"
        amount, most, allows = tres.get(cap.tres, 0), cap.most or 0, f"{owner} allows a job"
        if cap.setting == "MaxWall" and (minutes or math.inf) > most:
            yield f"{allows} at most {format_duration(most * MINUTE)}"
        elif cap.setting == "MaxTRESPerJob" and amount > most:
            yield f"{allows} at most {_count(most, cap.tres)}"
        elif cap.setting == "MaxTRESPerNode" and (each := amount // tres["node"]) > most:
            yield f"{allows} at most {_count(most, cap.tres)} on a node, not {each:,}"
        elif cap.setting == "MaxTRESMinsPerJob" and amount * minutes > most:
            yield f"{allows} at most {most:,} {cap.tres} minutes, not {amount * minutes:,}"
        elif cap.setting == "MinTRESPerJob" and amount < most:
            yield f"{allows} no fewer than {_count(most, cap.tres)}, not {amount:,}"
    for cap in caps_on(*holder_of(demand), site, limits):
        amount = tres.get(cap.tres, 0)
        if cap.is_in_run_minutes:
            amount *= int(minutes * cap.usage_factor_to_start)
        if cap.most is not None and amount > cap.most:
            in_minutes = f"{cap.most:,} {cap.tres} minutes"
            most_words = in_minutes if cap.is_in_run_minutes else _count(cap.most, cap.tres)
            yield (
                f"{_owner(cap)} allows at most {most_words} at a time ({cap.setting}),"
                f" and this job alone needs {amount:,}"
            )


def _owner(cap: Cap) -> str:
    return f"{cap.owner}," if "," in cap.owner else cap.owner


def _count(amount: int, tres: str) -> str:
    if tres == "mem":
        return f"{amount:,} MB of memory"
    kind, _, model = tres.partition(":")
    unit = f"{model} GPU".lstrip() if kind == "gres/gpu" else _UNITS.get(tres)
    return f"{amount:,} {unit}{'s' * (amount != 1)}" if unit else f"{amount:,} of {tres}"
