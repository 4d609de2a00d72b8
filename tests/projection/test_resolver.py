"""What the resolver keeps from one poll to the next, and what it must not."""

from dataclasses import replace

import pytest

from projection.queues import capped, site_of
from swhen.jobs.associations import Qos
from swhen.jobs.forecast import NoStartError
from swhen.jobs.submission import Submission
from swhen.projection.resolver import Resolver

SITE, JOB = site_of(2), Submission("ada", "main", 600, tasks=4)
ALLOWANCE = "GrpTRESMins", "cpu"


def with_usage(minutes, fair_share):
    limits = capped(*ALLOWANCE, 1000)
    return replace(
        limits,
        associations={k: v._replace(fair_share=fair_share) for k, v in limits.associations.items()},
        qos_rules={"normal": Qos({ALLOWANCE: 1000}, {ALLOWANCE: minutes})},
    )


def test_new_usage_bears_on_new_jobs_and_costs_nothing_for_queued_ones():
    first = Resolver(SITE, with_usage(10, 0.9))
    queued, _ = first.resolved(JOB, is_queued=True), first.resolved(JOB)
    later = first.updated(SITE, spent := with_usage(1000, 0.1))
    assert later.limits == spent
    assert later.resolved(JOB, is_queued=True) is queued
    with pytest.raises(NoStartError, match="has used all of its 1,000 cpu minutes"):
        later.resolved(JOB)
    assert first.resolved(JOB) == queued


def test_a_changed_limit_or_site_bears_on_queued_jobs():
    first = Resolver(SITE, capped("MaxTRESPerJob", "cpu", 8))
    first.resolved(JOB, is_queued=True)
    with pytest.raises(NoStartError, match="at most 2"):
        first.updated(SITE, capped("MaxTRESPerJob", "cpu", 2)).resolved(JOB, is_queued=True)
    with pytest.raises(NoStartError):
        first.updated(site_of(1, cpus=2), first.limits).resolved(JOB, is_queued=True)
