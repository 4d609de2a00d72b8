"""Slurm's reasons for a pending job, in plain words."""

import re
from collections.abc import Callable
from typing import NamedTuple

from swhen.jobs.forecast import Status
from swhen.jobs.job import Job
from swhen.jobs.outages import reserved
from swhen.jobs.site import Site
from swhen.jobs.submission import HETEROGENEOUS
from swhen.jobs.wording import clock


class Explanation(NamedTuple):
    status: Status
    why: str
    help: str = ""


class ReasonContext(NamedTuple):
    site: Site
    now: int
    finish_of: Callable[[int], int | None]
    """When another job is likely to finish, if that is known and the asker may know it."""
    own_next_finish: Callable[[], int | None]
    """When the first of the user's running jobs is likely to finish; None if none runs."""


EDIT_OR_RESUBMIT = "change it with scontrol update, or submit it anew"
_NEVER = {
    "DependencyNeverSatisfied": "a job that it depends on did not end as it must",
    "BadConstraints": "no set of nodes meets its constraints",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its QOS is not valid",
    "AccountNotAllowed": "its account may not use its partition",
    "QOSNotAllowed": "its QOS is not allowed to its account or in its partition",
    "PartitionTimeLimit": "its time limit is more than its partition allows",
    "PartitionConfig": "it asks for more than its partition allows",
}
_SHARED_LIMIT = re.compile(r"QOS|Assoc|Max\w+PerAccount")
_LIMIT_ON_ONE_JOB = re.compile(r"(QOS|Assoc)(Max\w+Per(Job|Node)|Min)")
_LIMIT_ON_ONE_USER = re.compile(r"QOSMax\w+PerUser|AssocMaxJobsLimit")
_ALLOWANCE = re.compile(r"Grp(\w+(?<!Run)Minutes|Wall)")


def is_waiting_its_turn(job: Job) -> bool:
    """The long reason is how backfill says that a partition with the same nodes has them first."""
    return job.waiting.reason.startswith(("None", "Priority", "Resources", "Nodes required for"))


def explain_reason(job: Job, context: ReasonContext) -> Explanation | None:
    """None for a job that is simply waiting its turn, as far as Slurm's reason tells."""
    reason, now, job_id = job.waiting.reason, context.now, job.key.base_id
    if reason in _NEVER:
        fix = f"cancel it (scancel {job_id}), or change it with scontrol update"
        return Explanation(Status.CANNOT_RUN, f"it can never start: {_NEVER[reason]}", fix)
    if reason == "JobHeldAdmin":
        return Explanation(Status.DEFERRED, "an administrator holds it", "ask them to release it")
    if "held" in reason.lower() or reason.startswith("JobHold"):
        return Explanation(Status.DEFERRED, "it is held", f"scontrol release {job_id}")
    if job.waiting.dependency and (reason == "Dependency" or job.eligible is None):
        return _dependency(job, context)
    if job.waiting.begin and job.waiting.begin > now:
        until = clock(job.waiting.begin, now)
        why = f"its begin time, or the pause after a requeue, lasts until {until}"
        return Explanation(Status.DEFERRED, why, f"scontrol update jobid={job_id} starttime=now")
    if job.waiting.reservation and not _SHARED_LIMIT.match(reason):
        return Explanation(Status.BLOCKED, reserved(job.waiting.reservation, context.site, now))
    if _SHARED_LIMIT.match(reason):
        return _limit(job, context)
    if reason == "JobArrayTaskLimit":
        fix = f"scontrol update jobid={job_id} arraytaskthrottle=N"
        why = "as many of its tasks run as the array allows at once"
        return Explanation(Status.BLOCKED, why, fix)
    if reason.startswith("ReqNodeNotAvail"):
        if "maintenance" in reason.lower():
            why = "it cannot end before the maintenance of nodes that it needs"
            return Explanation(Status.BLOCKED, why, "a shorter time limit")
        if "UnavailableNodes:" in reason and not reason.endswith(":"):
            return Explanation(Status.BLOCKED, "it needs nodes that are down or drained")
        return Explanation(Status.BLOCKED, "it needs nodes that are reserved or out of service")
    if job.waiting.is_heterogeneous:
        return Explanation(Status.BLOCKED, HETEROGENEOUS)
    if job.eligible is None and reason not in ("", "None", "BeginTime", "Priority", "Resources"):
        return Explanation(Status.DEFERRED, f"Slurm does not consider it yet ({reason})")
    return None


def _dependency(job: Job, context: ReasonContext) -> Explanation:
    ids = list(dict.fromkeys(map(int, re.findall(r":(\d+)", job.waiting.dependency))))
    if not ids:
        return Explanation(Status.DEFERRED, "it waits for the user's other jobs of the same name")
    others = f"job {ids[0]}" if len(ids) == 1 else f"jobs {', '.join(map(str, ids[:5]))}"
    why = f"it depends on {others}{' and more' * (len(ids) > 5)}"
    finishes = [context.finish_of(job_id) for job_id in ids[:5]]
    if len(ids) <= 5 and all(finishes):
        why += f", likely to finish {_at(max(filter(None, finishes)), context.now)}"
    return Explanation(Status.DEFERRED, f"{why}; only then will it queue")


def _limit(job: Job, context: ReasonContext) -> Explanation:
    reason, request = job.waiting.reason, job.request
    owner = f"QOS {request.qos}" if reason.startswith("QOS") else f"account {request.account}"
    if _LIMIT_ON_ONE_JOB.match(reason):
        why = f"it can never start: its request is outside what {owner} allows one job ({reason})"
        return Explanation(Status.CANNOT_RUN, why, EDIT_OR_RESUBMIT)
    if _ALLOWANCE.search(reason):
        why = f"{owner} has too little of its allowance left ({reason})"
        return Explanation(Status.BLOCKED, why, "ask for less, or for more allowance")
    if not _LIMIT_ON_ONE_USER.match(reason):
        why = f"the running jobs of {owner} have reached its limit ({reason})"
        return Explanation(Status.BLOCKED, why, "one of them must end first")
    if (finish := context.own_next_finish()) is None:
        why = f"it can never start: on its own it is over what {owner} allows a user ({reason})"
        return Explanation(Status.CANNOT_RUN, why, "ask for less")
    why = f"the user's running jobs have reached the limit of {owner} ({reason})"
    return Explanation(
        Status.BLOCKED, why, f"one must end first, likely {_at(finish, context.now)}"
    )


def _at(moment: int, now: int) -> str:
    return f"at {clock(moment, now)}"
