"""From a submission to its demand, by the defaults and rules of sbatch and slurmctld."""

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.counts import divide_up, named_counts
from swhen.jobs.demand import Demand
from swhen.jobs.layout import layout_of
from swhen.jobs.permissions import lifted_limits, longest_time, qos_refusal
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.units import MINUTE

TAKES_SEVERAL_QOS = (24, 11)


def resolve(submission: Submission, partition: str, site: Site, limits: AccountingLimits) -> Demand:
    """It fills in defaults, and does not ask whether the user may. Of several QOS it takes the
    first that will do. Raises CannotRunError only for a malformed list of nodes."""
    user, rules = submission.user, site.partition(partition) or Partition(partition)
    account = submission.account.lower() if limits.is_known else submission.account
    account = account or limits.default_accounts.get(user, "")
    association = limits.association(user, account, partition)
    named = submission.qos.lower() or (association.default_qos if association else "")
    demands = []
    for qos in named.split(",") if site.config.version >= TAKES_SEVERAL_QOS else [named]:
        rules_left = lifted_limits(rules, qos, limits)
        longest = longest_time(user, account, qos, rules, limits)
        demands.append(
            Demand(
                layout_of(submission, rules_left, site.config),
                *(user, account, qos),
                _time_limit(submission, rules_left, longest),
                _whole_minutes(submission.time_min),
                named_counts(submission.licenses.replace(";", ",").replace("*", ":")),
            )
        )
    if len(demands) == 1:
        return demands[0]
    return min(demands, key=lambda each: bool(qos_refusal(each, rules, limits)))


def _time_limit(asked: Submission, rules: Partition, longest: int | None) -> int | None:
    most = min(filter(None, (rules.max_time, longest)), default=None)
    limit = (rules.default_time or most) if asked.time_limit is None else asked.time_limit
    if asked.time_min and rules.max_time and asked.time_min <= rules.max_time:
        limit = min(limit or rules.max_time, rules.max_time)
    return _whole_minutes(limit)


def _whole_minutes(seconds: int | None) -> int | None:
    return divide_up(seconds, MINUTE) * MINUTE if seconds else None
