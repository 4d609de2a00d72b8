"""Who preempts whom, as classes of jobs: a class is a QOS or a partition, by PreemptType."""

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.caps import preemption_of
from swhen.jobs.site import Site
from swhen.sched.problem import NEVER, PreemptionRule

_SAFE = PreemptionRule(NEVER, 0)


class PreemptionClasses:
    """Class 0 neither preempts nor is preempted."""

    def __init__(self, site: Site, limits: AccountingLimits) -> None:
        self._is_by_qos = site.config.preempt_type == "qos"
        rules = _rules(site, limits)
        names = ["", *sorted({name for pair in rules for name in pair})]
        self._numbers = {name: number for number, name in enumerate(names)}
        self.rules = [[rules.get((own, other), _SAFE) for other in names] for own in names]
        self.by_qos: dict[str, set[str]] = {}
        """The QOS that each one preempts."""
        for own, other in rules if self._is_by_qos else ():
            self.by_qos.setdefault(own, set()).add(other)

    def class_of(self, partition: str, qos: str) -> int:
        return self._numbers.get(qos if self._is_by_qos else partition, 0)


def can_be_preempted(partition: str, qos: str, site: Site, limits: AccountingLimits) -> bool:
    own = qos if site.config.preempt_type == "qos" else partition
    return any(other == own for _, other in _rules(site, limits))


def _rules(site: Site, limits: AccountingLimits) -> dict[tuple[str, str], PreemptionRule]:
    exempt, rules = site.config.preempt_exempt_time, {}
    if site.config.preempt_type == "qos":
        for own in limits.qos_rules:
            for other in preemption_of(own, limits).preempts - {own}:
                terms = preemption_of(other, limits)
                time = exempt if terms.exempt_time is None else terms.exempt_time
                rules[own, other] = PreemptionRule(time, terms.grace_time)
    elif site.config.preempt_type:
        for high in site.partitions:
            for low in site.partitions:
                shares_nodes = any(low.name in each.partitions for each in site.nodes_of(high.name))
                if low.is_preemptible and low.priority_tier < high.priority_tier and shares_nodes:
                    rules[high.name, low.name] = PreemptionRule(exempt, low.grace_time)
    return rules
