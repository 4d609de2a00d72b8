"""A job: what was asked for, and what became of it.

Times are Unix seconds and durations are seconds. A number that is not known is None, and a name
that is not known is empty.
"""

from enum import StrEnum
from typing import NamedTuple

from swhen.jobs.submission import Submission


class State(StrEnum):
    """Slurm's job states, and UNKNOWN for a job that is over with no record of how."""

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUSPENDED = "SUSPENDED"
    COMPLETED = "COMPLETED"
    CANCELLED = "CANCELLED"
    FAILED = "FAILED"
    TIMEOUT = "TIMEOUT"
    NODE_FAIL = "NODE_FAIL"
    PREEMPTED = "PREEMPTED"
    BOOT_FAIL = "BOOT_FAIL"
    DEADLINE = "DEADLINE"
    OUT_OF_MEMORY = "OUT_OF_MEMORY"
    REQUEUED = "REQUEUED"
    RESIZING = "RESIZING"
    REVOKED = "REVOKED"
    UNKNOWN = "UNKNOWN"

    @property
    def is_over(self) -> bool:
        return self not in (State.PENDING, State.RUNNING, State.SUSPENDED)


class Request(NamedTuple):
    """What a user asks for. CPUs, GPUs and memory are totals over all of the job's nodes."""

    user: str = ""
    partition: str = ""
    """One name, or several joined by commas."""
    time_limit: int | None = None
    """None also stands for no limit."""
    cpus: int | None = None
    nodes: int | None = None
    gpus: int | None = None
    gpu_type: str = ""
    memory_mb: int | None = None
    account: str = ""
    qos: str = ""
    name: str = ""
    work_dir: str = ""

    @property
    def partitions(self) -> list[str]:
        return self.partition.split(",")


class Allocation(NamedTuple):
    """What a job was given, which can be more than it asked for."""

    cpus: int | None = None
    nodes: int | None = None
    gpu_type: str = ""
    node_list: str = ""
    """A host list."""


class PendingInfo(NamedTuple):
    """What slurmctld says of a pending job. Accounting has none of it, and it is not stored."""

    reason: str = ""
    dependency: str = ""
    reservation: str = ""
    begin: int | None = None
    estimate: int | None = None
    """When Slurm expects it to start."""
    admin_comment: str = ""
    is_heterogeneous: bool = False
    tasks_at_once: int | None = None
    """An array's throttle."""
    het_job_id: int | None = None
    """The id of the first component of its heterogeneous job."""
    is_expedited: bool = False
    """Requeued by `--requeue=expedite`: it goes before all others, whatever its priority."""


class JobKey(NamedTuple):
    """Tells attempts apart: ids wrap, a requeue keeps its id, and waiting tasks share one."""

    submit: int
    base_id: int
    """The array's id for a task of an array, and otherwise the job's."""
    task: int
    """The index in the array, or -1."""


class Job(NamedTuple):
    """One attempt at running a job. A requeue makes a new attempt under the same id."""

    job_id: int
    """Slurm's raw id. A task of an array bears the array's until its own is known."""
    submit: int
    request: Request
    state: State = State.PENDING
    eligible: int | None = None
    """When holds, dependencies and `--begin` let it compete. Waits count from here."""
    start: int | None = None
    end: int | None = None
    allocation: Allocation = Allocation()
    priority: int | None = None
    array_id: int | None = None
    array_task: int | None = None
    waiting: PendingInfo = PendingInfo()
    submission: Submission | None = None
    """Its options as they now stand, where its source tells more than the request's totals."""
    is_completing: bool = False
    """Whether its work is over, and its nodes are about to be free."""
    later_tasks: tuple[int, ...] = ()
    """Of a large array, the further tasks that it stands for. See `array_tasks`."""
    companion_of: int | None = None
    """The malleable job that it holds nodes for. It is then load, but no submission, and is never
    `eligible`. Zero if only its name says that it is one."""
    companions: tuple["Job", ...] = ()
    """A history has them only here, so that nothing takes one for a submission."""

    @property
    def key(self) -> JobKey:
        if self.array_id is None or self.array_task is None:
            return JobKey(self.submit, self.job_id, -1)
        return JobKey(self.submit, self.array_id, self.array_task)

    @property
    def queued_at(self) -> int | None:
        """When it joined the queue; None if it has not, or was cancelled before it could."""
        if self.eligible is None or (self.end is not None and self.end < self.eligible):
            return None
        return self.eligible

    @property
    def wait(self) -> int | None:
        return None if self.start is None or self.eligible is None else self.start - self.eligible

    @property
    def run_time(self) -> int | None:
        return None if self.start is None or self.end is None else self.end - self.start

    def before(self, moment: int) -> "Job":
        """The job as it stood just before `moment`, by which it had been submitted."""
        job = self
        if job.end is not None and job.end >= moment:
            job = job._replace(end=None, state=State.RUNNING if job.start else State.PENDING)
        if job.start is not None and job.start >= moment:
            job = job._replace(start=None, state=State.PENDING, allocation=Allocation())
        if job.eligible is not None and job.eligible >= moment:
            job = job._replace(eligible=None)
        return job
