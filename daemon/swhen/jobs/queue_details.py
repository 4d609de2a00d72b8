"""What a poll shows beside its jobs, and that changes with no job being edited."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from swhen.jobs.priority import Priority


@dataclass(frozen=True)
class QueueDetails:
    priorities: Mapping[tuple[int, str], Priority] = field(default_factory=dict)
    """Of every pending job that is not held, by its raw id and each of its partitions."""
    estimates: Mapping[int, int] = field(default_factory=dict)
    """When Slurm now expects each to start, by raw id."""
    cpus_in_use: Mapping[str, int] = field(default_factory=dict)
    """By node."""
