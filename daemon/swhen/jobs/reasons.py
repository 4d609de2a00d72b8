"""Slurm's reasons for a pending job: which the scheduler model follows, and what the rest mean."""

import re

from swhen.jobs.forecast import NoStartError, Status
from swhen.jobs.job import Job

CHANGE_IT = "change it with scontrol update, or submit it anew"
_NEVER = {
    "DependencyNeverSatisfied": "a job that it depends on did not end as it must",
    "BadConstraints": "no set of nodes meets its constraints",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its QOS is not valid",
    "AccountNotAllowed": "its account may not use its partition",
    "QOSNotAllowed": "its QOS is not allowed to its account or in its partition",
    "PartitionTimeLimit": "its time limit is more than its partition allows",
    "PartitionNodeLimit": "its number of nodes is outside what its partition allows",
    "PartitionConfig": "it asks for more than its partition allows",
    "MaxMemPerLimit": "it asks for more memory than its partition allows",
    "ReservationDeleted": "its reservation has been deleted",
    "ReservationInvalid": "its reservation is not valid",
}
_SENTENCES = {
    "ReservationDeleted": re.compile(r"Reservation \S+ was deleted"),
    "ReservationInvalid": re.compile(r"Reservation \S+ is invalid"),
}
"""What squeue shows in the place of these."""
_BARRED = re.compile(r"not permitted to use this partition|not in group permitted")
_OF_ONE_PARTITION = re.compile(r"Partition|\w+NotAllowed|MaxMemPerLimit|.*permitted to use")
_TURN = re.compile(r"(None|Priority|Resources|Nodes required for)\b")
"""The last is how Slurm says that a partition with the same nodes has them first."""
_FOLLOWED = re.compile(
    r"(Dependency|BeginTime|Licenses|Reservation|JobArrayTaskLimit|ReqNodeNotAvail|NodeDown"
    r"|Cleaning|Prolog|WaitingForScheduling|SchedDefer|)(,|$)"
)
_LIMIT_ON_ONE_JOB = re.compile(r"(QOS|Assoc)(Max\w+Per(Job|Node)|Min)")
_ALLOWANCE = re.compile(r"(QOS|Assoc)Grp(\w+(?<!Run)Minutes|Wall)")
_SHARED_LIMIT = re.compile(r"(QOS|Assoc)(Grp|Max|Job|Resource)|Max\w+Per(Account|User)")


def is_waiting_its_turn(job: Job) -> bool:
    return bool(_TURN.match(job.waiting.reason))


def is_at_a_shared_limit(job: Job) -> bool:
    reason = job.waiting.reason
    return bool(_SHARED_LIMIT.match(reason)) and not _LIMIT_ON_ONE_JOB.match(reason)


def hold_on(job: Job) -> NoStartError | None:
    reason = job.waiting.reason
    if reason == "JobHeldAdmin":
        return NoStartError(Status.DEFERRED, "an administrator holds it", "ask them to release it")
    if "held" in reason.lower() or reason.startswith("JobHold") or "special exit" in reason:
        return NoStartError(Status.DEFERRED, "it is held", f"scontrol release {job.key.base_id}")
    return None


def unfollowed_reason(job: Job) -> NoStartError | None:
    """Why no start follows from Slurm's reason. One that is not known here never gets odds."""
    reason, request = job.waiting.reason, job.request
    if is_waiting_its_turn(job):
        return None
    if len(request.partitions) > 1 and _OF_ONE_PARTITION.match(reason):
        return None
    if "," in request.qos and reason.startswith("QOS"):
        return None  # Slurm has yet to try the others.
    code = next((code for code, words in _SENTENCES.items() if words.match(reason)), reason)
    if why := _NEVER.get(code) or (reason if _BARRED.search(reason) else ""):
        fix = f"cancel it (scancel {job.key.base_id}), or change it with scontrol update"
        return NoStartError(Status.CANNOT_RUN, f"it can never start: {why}", fix)
    owner = f"QOS {request.qos}" if reason.startswith("QOS") else f"account {request.account}"
    if _LIMIT_ON_ONE_JOB.match(reason):
        why = f"it can never start: its request is outside what {owner} allows one job ({reason})"
        return NoStartError(Status.CANNOT_RUN, why, CHANGE_IT)
    if _ALLOWANCE.match(reason):
        why = f"{owner} has too little of its allowance left ({reason})"
        return NoStartError(Status.BLOCKED, why, "ask for less, or for more allowance")
    if is_at_a_shared_limit(job) or _FOLLOWED.match(reason):
        return None
    status = Status.BLOCKED if job.eligible else Status.DEFERRED
    return NoStartError(
        status, f"Slurm holds it up, for a reason that swhen cannot time ({reason})"
    )
