"""What swhen makes of a submission on a site, in its first partition."""

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.demand import CannotRunError
from swhen.jobs.resolve import resolve
from swhen.jobs.totals import partitions_for
from swhen.sched.feasibility import check, tres_of
from swhen.sched.nodes import node_table

NO_ACCOUNTING = AccountingLimits()


def demand_of(submission, site, limits=NO_ACCOUNTING):
    return resolve(submission, partitions_for(submission, site)[0], site, limits)


def objection(submission, site, limits=NO_ACCOUNTING, is_queued=False):
    """Why it cannot run; empty if it can."""
    try:
        check(submission, demand_of(submission, site, limits), node_table(site), limits, is_queued)
    except CannotRunError as error:
        return str(error)
    return ""


def allocation(submission, site, limits=NO_ACCOUNTING):
    return tres_of(demand_of(submission, site, limits), node_table(site))
