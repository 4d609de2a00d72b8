"""A job as it is put to sbatch."""

from typing import NamedTuple

NO_LIMIT = 0
"""As a time limit, and as sbatch has it, this asks for none."""
UNTOLD_CONSTRAINTS = "constraints"
"""In `unmodelled`, for those of which an older client or plugin tells only that there are some."""
HETEROGENEOUS = (
    "a heterogeneous job's parts start together, so ask `swhen forecast` for all at once"
)


class Submission(NamedTuple):
    """sbatch's options. Whatever is None or empty is left to the site's defaults."""

    user: str = ""
    partition: str = ""
    time_limit: int | None = None
    nodes: int | None = None
    """The least that will do."""
    max_nodes: int | None = None
    tasks: int | None = None
    tasks_per_node: int | None = None
    cpus_per_task: int | None = None
    gpus: int | None = None
    gpus_per_node: int | None = None
    gpus_per_task: int | None = None
    gpu_type: str = ""
    memory_per_node_mb: int | None = None
    """Zero asks for all of it."""
    memory_per_cpu_mb: int | None = None
    account: str = ""
    qos: str = ""
    name: str = ""
    work_dir: str = ""
    time_min: int | None = None
    reservation: str = ""
    is_exclusive: bool = False
    has_constraints: bool = False
    """Whether it asks for features, nodes or anything else that only some nodes may offer."""
    is_heterogeneous: bool = False
    is_held: bool = False
    has_dependency: bool = False
    begins_later: bool = False
    """This and the flags before it are all that an older client tells of the fields below."""
    constraint: str = ""
    prefer: str = ""
    nodelist: str = ""
    """A host list, like `exclude`."""
    exclude: str = ""
    gres: str = ""
    """For each node, as `name[:type]:count,...`: all that the fields for GPUs do not hold."""
    gres_per_task: str = ""
    licenses: str = ""
    dependency: str = ""
    begin: int | None = None
    deadline: int | None = None
    array: str = ""
    nice: int | None = None
    gpus_per_socket: int | None = None
    tasks_per_gpu: int | None = None
    tasks_per_core: int | None = None
    tasks_per_socket: int | None = None
    cpus_per_gpu: int | None = None
    memory_per_gpu_mb: int | None = None
    min_cpus_per_node: int | None = None
    sockets_per_node: int | None = None
    cores_per_socket: int | None = None
    threads_per_core: int | None = None
    tmp_mb: int | None = None
    overcommits: bool = False
    is_contiguous: bool = False
    uses_min_nodes: bool = False
    clusters: str = ""
    unmodelled: tuple[str, ...] = ()
    """The options that may delay it and that no field holds, such as `--switches`."""
    components: tuple["Submission", ...] = ()
    """The second and later components of a heterogeneous job."""
    oversubscribes: bool = False
    """Whether it will share its CPUs, in a partition that leaves that to the job."""

    @property
    def deferral(self) -> str:
        """Why it would not join the queue at once; empty if it would."""
        if self.is_held:
            return "the job is held, so its wait begins only when it is released"
        if self.has_dependency:
            return "the job has a dependency, so its wait begins only when that is met"
        return "the job has a begin time, so its wait begins only then" if self.begins_later else ""

    @property
    def untimed_deferral(self) -> str:
        """Its deferral, if it does not tell for how long."""
        flags = self.has_dependency and not self.dependency, self.begins_later and not self.begin
        if not (self.is_held or any(flags)):
            return ""
        return Submission(
            is_held=self.is_held, has_dependency=flags[0], begins_later=flags[1]
        ).deferral


def with_flags(submission: Submission, now: float) -> Submission:
    """Sets the flags that sum up other fields. One that is set already stays so."""
    asked = submission
    narrows = asked.constraint or asked.nodelist or asked.gres or asked.gres_per_task
    needs_more = asked.licenses or asked.cpus_per_gpu or asked.memory_per_gpu_mb
    return asked._replace(
        has_constraints=bool(asked.has_constraints or narrows or needs_more),
        is_heterogeneous=asked.is_heterogeneous or bool(asked.components),
        has_dependency=asked.has_dependency or bool(asked.dependency),
        begins_later=asked.begins_later or (asked.begin or 0) > now,
    )


def has_untold_constraints(submission: Submission) -> bool:
    """Whether only the flag tells of its constraints."""
    details = submission._replace(has_constraints=False)
    return submission.has_constraints and not (
        submission.unmodelled or with_flags(details, 0).has_constraints
    )


def one_for_each_partition(submission: Submission) -> list[Submission]:
    return [submission._replace(partition=name) for name in submission.partition.split(",")]
