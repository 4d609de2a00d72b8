"""From slurmctld's record of a job, however it was fetched, to jobs."""

from functools import lru_cache
from typing import NamedTuple

from swhen.jobs.array_tasks import followed_tasks
from swhen.jobs.arrays import parse_tasks, parse_throttle
from swhen.jobs.job import Allocation, Job, PendingInfo, Request, State
from swhen.jobs.resizing import expanded_job, main_job
from swhen.jobs.submission import Submission
from swhen.jobs.units import count_gpus, parse_count, parse_megabytes, parse_tres
from swhen.slurm.job_options import count_gpus_asked

WAITING_STATES = {
    "PENDING",
    "EXPEDITING",
    "REQUEUED",
    "REQUEUE_FED",
    "REQUEUE_HOLD",
    "RESV_DEL_HOLD",
    "SPECIAL_EXIT",
}
_ENDINGS = {state.value for state in State if state.is_over} - {"REQUEUED", "RESIZING"}


class QueueRecord(NamedTuple):
    job_id: int
    array_id: int | None
    tasks: str
    """Its index in the array, or a list of those that still wait; empty if it is no array's."""
    state: str
    request: Request
    """Without the amounts, which are in `requested`."""
    requested: str
    """A TRES list, like `allocated`."""
    allocated: str
    node_list: str
    submit: int
    eligible: int | None
    start: int | None
    """Slurm's guess while it waits, as `end` is until it is over."""
    end: int | None
    priority: int | None
    reason: str = ""
    dependency: str = ""
    reservation: str = ""
    admin_comment: str = ""
    het_job_id: int | None = None
    user_id: int = 0
    submission: Submission | None = None


def jobs_of(record: QueueRecord) -> list[Job]:
    """A state that only passes, such as COMPLETING, or one that is new to us, is not an ending."""
    if expanded_job(record.admin_comment):
        return []  # An expander is no submission: in moments its nodes are another job's.
    is_over = record.state in _ENDINGS
    start = record.start
    if record.state in WAITING_STATES or start is None or start < record.submit:
        start = None
    elif start == record.end and not record.node_list:
        start = None  # Cancelled in the queue.
    if is_over or record.state == State.SUSPENDED:
        state = State(record.state)
    else:
        state = State.PENDING if start is None else State.RUNNING

    companion_of = main_job(record.admin_comment)
    eligible = None if companion_of else record.eligible
    if eligible is not None and start is not None:
        eligible = min(eligible, start)

    asked, given = _amounts(record.requested), _amounts(record.allocated)
    if (options := record.submission) and not asked.gpu_type:
        # TRES lists have only the GPUs, and the types, that AccountingStorageTRES names.
        gpus = asked.gpus or count_gpus_asked(options, asked.nodes or 1)
        asked = asked._replace(gpus=gpus, gpu_type=options.gpu_type)
    allocation = Allocation(given.cpus, given.nodes, given.gpu_type, record.node_list)
    job = Job(
        job_id=record.job_id,
        submit=record.submit,
        request=record.request._replace(
            cpus=asked.cpus,
            nodes=asked.nodes,
            gpus=asked.gpus,
            gpu_type=asked.gpu_type,
            memory_mb=asked.memory_mb,
        ),
        state=state,
        eligible=eligible and max(eligible, record.submit),
        start=start,
        end=record.end if is_over else None,
        allocation=allocation if start else Allocation(),
        priority=record.priority or None,
        is_completing=record.state == "COMPLETING",
        submission=record.submission,
        companion_of=companion_of,
    )
    if state is State.PENDING:
        said = record.reason, record.dependency, record.reservation, record.eligible, record.start
        marks = record.admin_comment, bool(record.het_job_id), parse_throttle(record.tasks)
        is_expedited = record.state == "EXPEDITING"
        job = job._replace(waiting=PendingInfo(*said, *marks, record.het_job_id, is_expedited))
    if not record.tasks:
        return [job]
    return followed_tasks(job._replace(array_id=record.array_id), parse_tasks(record.tasks))


@lru_cache(4096)
def _amounts(tres: str) -> Request:
    amounts = parse_tres(tres)
    gpus, gpu_type = count_gpus(tres)
    return Request(
        cpus=parse_count(amounts.get("cpu", "0")) or None,
        nodes=parse_count(amounts.get("node", "0")) or None,
        gpus=gpus,
        gpu_type=gpu_type,
        memory_mb=parse_megabytes(amounts.get("mem", "0")) or None,
    )
