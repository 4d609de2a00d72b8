"""The likely wait of jobs of several sizes and time limits, were one submitted now."""

from dataclasses import dataclass

from swhen.jobs.wording import span


@dataclass(frozen=True)
class MapCell:
    time_limit: int
    wait: float | None = None
    """The median. None if no start is in sight."""
    reason: str = ""
    """Why it has none."""

    def __str__(self) -> str:
        return "-" if self.wait is None else "now" if self.wait < 60 else span(self.wait)


@dataclass(frozen=True)
class MapRow:
    """One size of job: so many GPUs, or else whole nodes, or else one CPU."""

    partition: str
    gpu_type: str = ""
    gpus: int = 0
    nodes: int = 0
    cells: tuple[MapCell, ...] = ()

    @property
    def size(self) -> str:
        unit = f"{self.gpu_type} GPU".strip() if self.gpus else "whole node"
        count = self.gpus or self.nodes
        return f"{count} {unit}{'s' * (count > 1)}" if count else "1 CPU"


@dataclass(frozen=True)
class WaitMap:
    rows: tuple[MapRow, ...] = ()
    note: str = ""
    snapshot_age: float = 0.0
