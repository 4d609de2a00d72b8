"""The likely wait of jobs of several sizes and time limits, were one submitted now."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MapCell:
    time_limit: int
    wait: float | None = None
    """The median. None if no start is in sight."""
    reason: str = ""
    """Why it has none."""


@dataclass(frozen=True)
class MapRow:
    """One size of job: so many GPUs, or else whole nodes, or else one CPU."""

    partition: str
    gpu_type: str = ""
    gpus: int = 0
    nodes: int = 0
    cells: tuple[MapCell, ...] = ()


@dataclass(frozen=True)
class WaitMap:
    rows: tuple[MapRow, ...] = ()
    note: str = ""
    snapshot_age: float = 0.0
