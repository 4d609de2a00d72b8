"""From a submission to its demand, by the defaults and rules of sbatch and slurmctld."""

from functools import lru_cache

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.caps import limits_on_one_job
from swhen.jobs.counts import divide_up, named_counts
from swhen.jobs.demand import Demand, Layout
from swhen.jobs.job_limits import over_limit
from swhen.jobs.layout import layout_of
from swhen.jobs.permissions import missing_qos, without_lifted_limits
from swhen.jobs.site import Partition, Site
from swhen.jobs.submission import Submission
from swhen.jobs.units import MINUTE

_TAKES_SEVERAL_QOS = (24, 11)
_TAKES_EITHER_LICENSE = (25, 5)
"""As in `-L a|b`. The model has no such choice, and takes the job to need neither."""


def resolve(submission: Submission, partition: str, site: Site, limits: AccountingLimits) -> Demand:
    """It fills in defaults, and does not ask whether the user may. Of several QOS it takes the
    highest that will do. Raises CannotRunError only for a malformed list of nodes."""
    return Defaults(site, limits).resolve(submission, partition)


class Defaults:
    """`resolve` for many jobs. What jobs of one shape or one owner share is worked out once."""

    def __init__(self, site: Site, limits: AccountingLimits) -> None:
        self._site, self._limits = site, limits
        self._layouts = lru_cache(65536)(self._layout)
        self._maxima = lru_cache(16384)(self._find_maxima)

    def resolve(self, submission: Submission, partition: str) -> Demand:
        site, limits, user = self._site, self._limits, submission.user
        account = submission.account.lower() or limits.default_accounts.get(user, "")
        association = limits.association(user, account, partition)
        named = submission.qos.lower() or (association.default_qos if association else "")
        if "," not in named or site.config.version < _TAKES_SEVERAL_QOS:
            return self._demand(submission, account, named, partition)

        def demerit(demand: Demand) -> tuple[bool, bool, int]:
            """Slurm refuses the whole list if the user may not use one QOS of it."""
            is_refused = missing_qos(demand, Partition(partition), limits)
            is_barred = missing_qos(demand, self._rules(partition), limits)
            is_barred = is_barred or over_limit(demand, demand.layout.least_tres, site, limits)
            known = limits.qos_rules.get(demand.qos)
            return not is_refused, bool(is_barred), -known.priority if known else 0

        choices = (self._demand(submission, account, qos, partition) for qos in named.split(","))
        return min(choices, key=demerit)

    def _demand(self, asked: Submission, account: str, qos: str, partition: str) -> Demand:
        layout = self._layouts(_shape_of(asked), qos, partition)
        nodes, wall, lifted = self._maxima(asked.user, account, qos, partition)
        if nodes and nodes < layout.wanted_nodes:
            layout = layout._replace(wanted_nodes=max(nodes, layout.min_nodes))
        limit, weights = asked.time_limit, self._limits.weights
        if limit is None:
            rules, longest = self._rules(partition), min(filter(None, (lifted, wall)), default=None)
            limit = rules.default_time or longest or rules.max_time
        if asked.time_min and lifted and asked.time_min <= lifted:
            limit = min(limit or lifted, lifted)  # But it is never cut to a MaxWall.
        has_choice = "|" in asked.licenses and self._site.config.version >= _TAKES_EITHER_LICENSE
        return Demand(
            *(layout, asked.user, account, qos),
            _whole_minutes(limit),
            _whole_minutes(asked.time_min),
            () if has_choice else named_counts(asked.licenses.replace(";", ",").replace("*", ":")),
            bills_largest=bool(weights and "MAX_TRES" in weights.flags),
        )

    def _layout(self, shape: Submission, qos: str, partition: str) -> Layout:
        lifted = without_lifted_limits(self._rules(partition), qos, self._limits)
        return layout_of(shape, lifted, self._site)

    def _find_maxima(
        self, user: str, account: str, qos: str, partition: str
    ) -> tuple[int, int, int | None]:
        """A job's most nodes, its MaxWall, and the partition's MaxTime unless its QOS lifts it."""
        caps = limits_on_one_job(user, account, qos, partition, self._site, self._limits)
        most = {(cap.setting, cap.tres): cap.most or 0 for cap in caps}
        return (
            most.get(("MaxTRESPerJob", "node"), 0),
            most.get(("MaxWall", "minutes"), 0) * MINUTE,
            without_lifted_limits(self._rules(partition), qos, self._limits).max_time,
        )

    def _rules(self, partition: str) -> Partition:
        return self._site.partition(partition) or Partition(partition)


def _shape_of(asked: Submission) -> Submission:
    """Without the fields that most often tell like jobs apart, and that bear on no layout."""
    return asked._replace(
        user="", account="", name="", work_dir="", time_limit=None, dependency="", begin=None
    )


def _whole_minutes(seconds: int | None) -> int | None:
    return divide_up(seconds, MINUTE) * MINUTE if seconds else None
