"""What a cluster is made of: its nodes, partitions and reservations."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from swhen.jobs.associations import JobLimits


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


@dataclass(frozen=True)
class Reservation:
    name: str
    start: int
    end: int
    nodes: int
    is_maintenance: bool = False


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

    def partition(self, name: str) -> Partition | None:
        return next((each for each in self.partitions if each.name == name), None)

    def nodes_of(self, partition: str) -> list[NodeGroup]:
        return [group for group in self.nodes if partition in group.partitions]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        kinds = {"partitions": Partition, "nodes": NodeGroup, "reservations": Reservation}
        nested: dict[str, Any] = {
            name: tuple(kind(**_with_tuples(each)) for each in fields[name])
            for name, kind in kinds.items()
        }
        if largest := fields["largest_request"]:
            nested["largest_request"] = JobLimits(*largest)
        return cls(**fields | nested)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
