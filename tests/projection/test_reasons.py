"""Slurm's reasons that the sandbox cannot stage. None may get the odds of an ordinary wait."""

import pytest

from support import job
from swhen.jobs.forecast import Status
from swhen.jobs.job import PendingInfo
from swhen.jobs.reasons import hold_on, is_at_a_shared_limit, unfollowed_reason


def pending(reason):
    return job(1, 100)._replace(waiting=PendingInfo(reason))


@pytest.mark.parametrize(
    "reason",
    [
        *("AccountingPolicy", "Constraints", "BurstBufferStageIn", "FedJobLock"),
        *("MaxPoweredUpNodes", "MpiPortsBusy", "NvidiaImexChannels", "PriorityOfTheFuture"),
    ],
)
def test_an_unknown_reason_is_quoted_and_gets_no_start(reason):
    error = unfollowed_reason(pending(reason))
    assert (error.status, str(error).endswith(f"({reason})")) == (Status.BLOCKED, True)


@pytest.mark.parametrize(
    "reason",
    [
        "MaxMemPerLimit",
        "Job's QOS not permitted to use this partition (main allows a not b)",
        "Reservation course was deleted",
        "Reservation course is invalid",
    ],
)
def test_a_reason_that_will_not_pass_means_never(reason):
    assert unfollowed_reason(pending(reason)).status is Status.CANNOT_RUN


def test_run_minutes_are_a_limit_that_other_jobs_free():
    assert is_at_a_shared_limit(pending("MaxCpuRunMinsPerUser"))
    assert unfollowed_reason(pending("MaxCpuRunMinsPerUser")) is None


def test_a_limit_on_one_job_is_not_one_that_other_jobs_free():
    """Or the job would not be checked against it, and the answer would lack the amount."""
    assert not is_at_a_shared_limit(pending("QOSMaxWallDurationPerJobLimit"))


@pytest.mark.parametrize(
    "reason", ["job requeued in special exit state", "job requeued in held state"]
)
def test_a_job_that_was_requeued_and_held_needs_a_release(reason):
    assert str(hold_on(pending(reason))) == "it is held"


def test_a_limit_of_one_of_several_qos_does_not_stop_a_job():
    held = pending("QOSMaxWallDurationPerJobLimit")
    assert unfollowed_reason(held).status is Status.CANNOT_RUN
    assert unfollowed_reason(held._replace(request=held.request._replace(qos="a,b"))) is None
