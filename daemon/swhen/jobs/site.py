"""What a cluster is made of: its nodes, partitions and reservations."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from swhen.jobs.associations import JobLimits
from swhen.jobs.slurm_conf import SlurmConf


@dataclass(frozen=True)
class NodeGroup:
    """Nodes that are alike in their hardware and in the partitions that they serve."""

    count: int
    partitions: tuple[str, ...]
    cpus: int
    """On each node, like the memory and the GPUs."""
    memory_mb: int = 0
    gpus: dict[str, int] = field(default_factory=dict)
    """By type; GPUs of no stated type are under the empty name."""
    unavailable: int = 0
    """How many of them are down or drained."""

    def gpus_of(self, kind: str) -> int:
        """On each node; of any type, if `kind` is empty."""
        return self.gpus.get(kind, 0) if kind else sum(self.gpus.values())


@dataclass(frozen=True)
class Node:
    name: str
    partitions: tuple[str, ...]
    cpus: int
    """Those that jobs can have, like the memory: less what is kept for the system."""
    memory_mb: int = 0
    gres: dict[str, int] = field(default_factory=dict)
    """The count of each name, such as `gpu`, and also of each type, such as `gpu:a100`."""
    features: tuple[str, ...] = ()
    threads_per_core: int = 1
    sockets: int = 1
    tmp_mb: int = 0
    weight: int = 1
    is_in_service: bool = True
    """False if it is down, drained, draining, failing or not responding."""
    is_powered_down: bool = False
    resumes_at: int | None = None
    """When one that is out of service is due back."""


@dataclass(frozen=True)
class Partition:
    name: str
    is_default: bool = False
    is_up: bool = True
    default_time: int | None = None
    max_time: int | None = None
    max_nodes: int | None = None
    memory_per_cpu_mb: int | None = None
    """The default for a job that names no memory, like `memory_per_node_mb`."""
    memory_per_node_mb: int | None = None
    qos: str = ""
    """Whose limits apply to all its jobs."""
    is_preemptible: bool = False
    is_restricted: bool = False
    """Whether it is only for root, or only for jobs with a reservation."""
    has_other_limits: bool = False
    """Whether it limits jobs in some way that is not described here."""
    allow_groups: tuple[str, ...] = ()
    """Empty allows all, as for the accounts and the QOS."""
    allow_accounts: tuple[str, ...] = ()
    deny_accounts: tuple[str, ...] = ()
    allow_qos: tuple[str, ...] = ()
    deny_qos: tuple[str, ...] = ()
    takes_jobs: bool = True
    """False in the states DRAIN and INACTIVE, as `is_up` is in DOWN and INACTIVE."""
    needs_reservation: bool = False
    priority_tier: int = 1
    priority_job_factor: int = 1
    grace_time: int = 0
    min_nodes: int = 0
    max_cpus_per_node: int | None = None
    max_memory_per_cpu_mb: int | None = None
    """The cluster's, where the partition has none of its own; so too for the next three."""
    max_memory_per_node_mb: int | None = None
    cpus_per_gpu: int | None = None
    memory_per_gpu_mb: int | None = None
    is_exclusive: bool = False
    prefers_least_loaded: bool = False
    billing_weights: dict[str, float] = field(default_factory=dict)
    """By TRES, for one of each; memory is in megabytes."""
    unmodelled: tuple[str, ...] = ()
    """Its settings that bear on starts and that the scheduler model leaves out."""
    preempt_mode: str = ""
    """`requeue`, `cancel` or `suspend`, if it is preemptible."""


@dataclass(frozen=True)
class Reservation:
    name: str
    start: int
    end: int
    nodes: int
    is_maintenance: bool = False
    node_list: str = ""
    """A host list."""
    flags: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    """Who may use it, as for the accounts and groups. A name after `-` is one who may not."""
    accounts: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    has_whole_nodes: bool = True
    licenses: tuple[tuple[str, int], ...] = ()
    qos: tuple[str, ...] = ()
    """Those that may use it, like the partitions, and like `users`. From Slurm 25.11."""
    partitions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Site:
    """A cluster as Slurm describes it, or as far as a log does: a log has no `nodes`."""

    name: str = ""
    partitions: tuple[Partition, ...] = ()
    nodes: tuple[NodeGroup, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    has_private_jobs: bool = False
    total_cpus: int | None = None
    """From a log's header, like `cpus_per_node`."""
    cpus_per_node: int | None = None
    """Set only where the history counts processors and not nodes."""
    largest_request: JobLimits | None = None
    """The most that any job in a log asked for, which is all that some tell of the cluster."""

    named_nodes: tuple[Node, ...] = ()
    """In slurmctld's order. Only a live cluster has them, and `nodes` then sums them up."""
    licenses: dict[str, int] = field(default_factory=dict)
    """How many of each this cluster's jobs can have, counting those that they hold."""
    config: SlurmConf = SlurmConf()  # noqa: RUF009 - immutable

    def partition(self, name: str) -> Partition | None:
        for each in self.partitions:
            if each.name == name:
                return each
        return None

    def reservation(self, name: str) -> Reservation | None:
        return next((each for each in self.reservations if each.name == name), None)

    def nodes_of(self, partition: str) -> list[NodeGroup]:
        return [group for group in self.nodes if partition in group.partitions]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"config": self.config._asdict()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        kinds = {
            "partitions": Partition,
            "nodes": NodeGroup,
            "reservations": Reservation,
            "named_nodes": Node,
        }
        nested: dict[str, Any] = {
            name: tuple(kind(**_with_tuples(each)) for each in fields.get(name, ()))
            for name, kind in kinds.items()
        }
        if largest := fields["largest_request"]:
            nested["largest_request"] = JobLimits(*largest)
        config = _with_tuples(fields.get("config", {}))  # It may have settings that are gone.
        nested["config"] = SlurmConf(**{n: v for n, v in config.items() if n in SlurmConf._fields})
        return cls(**fields | nested)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
