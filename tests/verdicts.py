"""What swhen makes of a submission on a site, in its first partition."""

from swhen.jobs.associations import AccountingLimits
from swhen.jobs.resolve import resolve
from swhen.jobs.totals import partitions_for
from swhen.sched import feasibility
from swhen.sched.nodes import node_table

NO_ACCOUNTING = AccountingLimits()


def demand_of(submission, site, limits=NO_ACCOUNTING):
    return resolve(submission, partitions_for(submission, site)[0], site, limits)


def objection(submission, site, limits=NO_ACCOUNTING, is_queued=False):
    """Why it cannot run; empty if it can."""
    partition = partitions_for(submission, site)[0]
    return feasibility.objection(submission, partition, site, limits, is_queued)


def allocation(submission, site, limits=NO_ACCOUNTING):
    return feasibility.tres_of(demand_of(submission, site, limits), node_table(site))
