"""A job's priority, and the one that a new job would get."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from swhen.jobs.associations import AccountingLimits, PriorityWeights
from swhen.jobs.job import Request
from swhen.jobs.site import Site
from swhen.jobs.units import MINUTE

_HIGHEST = 2**32 - 1


class Priority(NamedTuple):
    """With its factors as sprio weighs them. They are zero where they are not known."""

    total: int
    age: int = 0
    association: int = 0
    fair_share: int = 0
    job_size: int = 0
    partition: int = 0
    qos: int = 0
    tres: int = 0
    site: int = 0
    nice: int = 0
    """What `--nice` adds, which is negative for a nicer job."""


class _Totals(NamedTuple):
    """What a job's factors are shares of."""

    site: Site
    nodes: int
    cpus: int
    top_job_factor: int
    job_factors: dict[str, int]
    tres: dict[str, Counter[str]]
    """By partition."""


_latest: _Totals | None = None


def priority_of(
    request: Request,
    nice: int,
    site: Site,
    limits: AccountingLimits,
    other_tres: Mapping[str, int] | None = None,
) -> Priority:
    """What a job would get on submission to the request's one partition.

    The request is what was asked for, not what `--exclusive` would be given, with its account and
    QOS filled in. `other_tres` is what it does not hold, such as `license/solver` or `billing`.
    """
    weights = limits.weights
    if weights is None:
        return Priority(1)
    totals, flags = _totals_of(site), weights.flags
    association = limits.association(request.user, request.account, request.partition)
    qos = limits.qos_rules.get(request.qos.lower())
    of_association = weights.association * _share(
        association.priority if association else 0,
        1 if "NO_NORMAL_ASSOC" in flags else weights.top_association,
    )
    of_share = weights.fair_share * association.fair_share if association else 0
    of_size = weights.job_size and weights.job_size * _size(request, totals, weights)
    of_partition = weights.partition * _share(
        totals.job_factors.get(request.partition, 0),
        1 if "NO_NORMAL_PART" in flags else totals.top_job_factor,
    )
    of_qos = weights.qos * _share(
        qos.priority if qos else 0, 1 if "NO_NORMAL_QOS" in flags else weights.top_qos
    )
    of_tres = _weighted_tres(request, other_tres, totals, weights) if weights.tres else 0
    # In slurmctld's order, so that the sum is rounded alike.
    total = of_association + of_share + of_size + of_partition + of_qos + of_tres - nice
    return Priority(
        min(max(int(total), 1), _HIGHEST),
        0,
        round(of_association),
        round(of_share),
        round(of_size),
        round(of_partition),
        round(of_qos),
        round(of_tres),
        0,
        -nice,
    )


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _size(request: Request, totals: _Totals, weights: PriorityWeights) -> float:
    if not totals.nodes or not totals.cpus:
        return 0.0
    nodes = request.nodes or 1
    cpus = request.cpus or nodes
    if "SMALL_RELATIVE_TO_TIME" in weights.flags:
        minutes = -(-request.time_limit // MINUTE) if request.time_limit else _HIGHEST
        size = max(nodes * totals.cpus / totals.nodes, cpus) / minutes / totals.cpus
        size = 1 - size if weights.favors_small else size
    elif weights.favors_small:
        size = (
            max(totals.nodes - nodes, 0) / totals.nodes + (totals.cpus - cpus) / totals.cpus
        ) / 2
    else:
        size = (nodes / totals.nodes + cpus / totals.cpus) / 2
    return min(max(size, 0.0), 1.0)


def _weighted_tres(
    request: Request, other: Mapping[str, int] | None, totals: _Totals, weights: PriorityWeights
) -> float:
    asked = {
        "cpu": request.cpus,
        "mem": request.memory_mb,
        "node": request.nodes or 1,
        "billing": request.cpus,
        "gres/gpu": request.gpus,
        f"gres/gpu:{request.gpu_type}": request.gpus,
        **(other or {}),
    }
    is_normal = "NO_NORMAL_TRES" not in weights.flags
    in_partition, total = totals.tres.get(request.partition), 0.0
    for name, weight in weights.tres:
        if amount := asked.get(name):
            whole = (in_partition[name] if in_partition else 0) if is_normal else 1
            total += _share(amount, whole) * weight
    return total


def _totals_of(site: Site) -> _Totals:
    """Those of the latest site are kept, since it is the same one from poll to poll."""
    global _latest
    totals = _latest
    if totals is None or totals.site is not site:
        totals = _latest = _sum_up(site)
    return totals


def _sum_up(site: Site) -> _Totals:
    tres: dict[str, Counter[str]] = defaultdict(Counter)
    kinds = Counter(
        (node.partitions, node.cpus, node.memory_mb, tuple(node.gres.items()))
        for node in site.named_nodes
    )
    for (partitions, cpus, memory, gres), count in kinds.items():
        each = {"cpu": cpus, "mem": memory, "node": 1} | {f"gres/{name}": n for name, n in gres}
        for partition in partitions:
            tres[partition].update({name: amount * count for name, amount in each.items()})
    for rules in site.partitions:
        has = tres[rules.name]
        has.update({f"license/{name}": count for name, count in site.licenses.items()})
        billed = sum(has[name] * weight for name, weight in rules.billing_weights.items())
        has["billing"] = int(billed) if rules.billing_weights else has["cpu"]
    factors = {each.name: each.priority_job_factor for each in site.partitions}
    nodes, cpus = len(site.named_nodes), sum(node.cpus for node in site.named_nodes)
    return _Totals(site, nodes, cpus, max(factors.values(), default=0), factors, dict(tres))
