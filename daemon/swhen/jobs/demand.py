"""What slurmctld makes of a submission in one partition: all that the fit to nodes goes by."""

from typing import NamedTuple

from swhen.jobs.errors import SwhenError

Gres = tuple[tuple[str, int], ...]
"""Counts by name, such as `gpu`, or by name and type, such as `gpu:a100`."""


class CannotRunError(SwhenError):
    """Slurm would refuse the job, or would never start it."""


class Layout(NamedTuple):
    """Which nodes a job can use, and how it may spread over them."""

    partition: str
    min_nodes: int = 1
    wanted_nodes: int = 1
    """It takes so many if they are free, as `-N 2-8` does."""
    max_nodes: int | None = None
    tasks: int = 1
    """The fewest in all. Each of its nodes gets `min_tasks_per_node` even if that makes more."""
    min_tasks_per_node: int = 1
    max_tasks_per_node: int | None = None
    cpus_per_task: int = 1
    min_cpus_per_node: int = 0
    cpus_per_gpu: int = 0
    threads_per_core: int | None = None
    """The most that it uses of each core that it is given."""
    memory_per_node_mb: int = 0
    memory_per_cpu_mb: int = 0
    memory_per_gpu_mb: int = 0
    takes_all_memory: bool = False
    takes_whole_nodes: bool = False
    gres_per_node: Gres = ()
    gres_per_task: Gres = ()
    gpus: int = 0
    """Those asked for as a total, with `--gpus`, and of `gpu_type` if that is set."""
    gpu_type: str = ""
    constraint: str = ""
    nodelist: str = ""
    exclude: str = ""
    reservation: str = ""
    min_sockets: int = 0
    min_cores_per_socket: int = 0
    tmp_mb: int = 0
    is_contiguous: bool = False
    min_threads_per_core: int = 0
    tasks_per_socket: int = 0
    """The most; zero for any number."""
    max_cpus_per_node: int | None = None
    chooses_from: str = ""
    """A host list that is longer than the job needs. One that it must have whole is `nodelist`."""

    @property
    def gpu_name(self) -> str:
        return f"gpu:{self.gpu_type}" if self.gpu_type else "gpu"

    @property
    def has_gpus(self) -> bool:
        return bool(self.gpus or gpus_in(self.gres_per_node + self.gres_per_task))

    @property
    def least_tres(self) -> dict[str, int]:
        """Its totals, as far as they can be told without nodes."""
        nodes = self.min_nodes
        tasks = max(self.tasks, nodes * self.min_tasks_per_node)
        gpus = self.gpus + nodes * gpus_in(self.gres_per_node) + tasks * gpus_in(self.gres_per_task)
        cpus = tasks * self.cpus_per_task
        cpus = max(cpus, nodes * self.min_cpus_per_node, gpus * self.cpus_per_gpu)
        memory = nodes * self.memory_per_node_mb + cpus * self.memory_per_cpu_mb
        tres = {"cpu": cpus, "mem": memory + gpus * self.memory_per_gpu_mb, "node": nodes}
        return tres | ({"gres/gpu": gpus, f"gres/{self.gpu_name}": gpus} if gpus else {})


class Demand(NamedTuple):
    layout: Layout
    user: str
    account: str
    qos: str
    time_limit: int | None
    """None for no limit."""
    time_min: int | None = None
    licenses: tuple[tuple[str, int], ...] = ()
    bills_largest: bool = False
    """Whether only the dearest of its resources on nodes is billed, as under MAX_TRES."""


def gpus_in(gres: Gres) -> int:
    return sum(count for name, count in gres if name.partition(":")[0] == "gpu")
