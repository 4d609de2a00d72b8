"""From a submission to its demand, by the defaults and rules of sbatch and slurmctld."""

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.caps import limits_on_one_job
from swhen.jobs.counts import divide_up, named_counts
from swhen.jobs.demand import Demand
from swhen.jobs.job_limits import over_limit
from swhen.jobs.layout import layout_of
from swhen.jobs.permissions import missing_qos, without_lifted_limits
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.units import MINUTE

_TAKES_SEVERAL_QOS = (24, 11)


def resolve(submission: Submission, partition: str, site: Site, limits: AccountingLimits) -> Demand:
    """It fills in defaults, and does not ask whether the user may. Of several QOS it takes the
    highest that will do. Raises CannotRunError only for a malformed list of nodes."""
    user, rules = submission.user, site.partition(partition) or Partition(partition)
    account = submission.account.lower() or limits.default_accounts.get(user, "")
    association = limits.association(user, account, partition)
    named = submission.qos.lower() or (association.default_qos if association else "")
    if "," not in named or site.config.version < _TAKES_SEVERAL_QOS:
        return _demand(submission, account, named, rules, site, limits)

    def demerit(demand: Demand) -> tuple[bool, bool, int]:
        """Slurm refuses the whole list if the user may not use one QOS of it."""
        is_refused = missing_qos(demand, Partition(partition), limits)
        is_barred = missing_qos(demand, rules, limits)
        is_barred = is_barred or over_limit(demand, demand.layout.least_tres, site, limits)
        known = limits.qos_rules.get(demand.qos)
        return not is_refused, bool(is_barred), -known.priority if known else 0

    choices = (_demand(submission, account, qos, rules, site, limits) for qos in named.split(","))
    return min(choices, key=demerit)


def _demand(
    asked: Submission,
    account: str,
    qos: str,
    rules: Partition,
    site: Site,
    limits: AccountingLimits,
) -> Demand:
    caps = limits_on_one_job(asked.user, account, qos, rules.name, site, limits)
    most = {(cap.setting, cap.tres): cap.most or 0 for cap in caps}
    lifted = without_lifted_limits(rules, qos, limits)
    layout = layout_of(asked, lifted, site)
    if (nodes := most.get(("MaxTRESPerJob", "node"))) and nodes < layout.wanted_nodes:
        layout = layout._replace(wanted_nodes=max(nodes, layout.min_nodes))
    wall = most.get(("MaxWall", "minutes"), 0) * MINUTE
    longest = min(filter(None, (lifted.max_time, wall)), default=None)
    limit = asked.time_limit
    if limit is None:
        limit = rules.default_time or longest or rules.max_time
    if asked.time_min and lifted.max_time and asked.time_min <= lifted.max_time:
        limit = min(limit or lifted.max_time, lifted.max_time)  # But it is never cut to a MaxWall.
    return Demand(
        *(layout, asked.user, account, qos),
        _whole_minutes(limit),
        _whole_minutes(asked.time_min),
        named_counts(asked.licenses.replace(";", ",").replace("*", ":")),
        bills_largest=bool(limits.weights and "MAX_TRES" in limits.weights.flags),
    )


def _whole_minutes(seconds: int | None) -> int | None:
    return divide_up(seconds, MINUTE) * MINUTE if seconds else None
