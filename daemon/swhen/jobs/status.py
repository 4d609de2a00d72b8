"""How the daemon is doing. forecast.proto explains each field."""

from typing import NamedTuple


class Problem(NamedTuple):
    part: str
    reason: str


class LeftOut(NamedTuple):
    kind: str
    stage: str
    number: int
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        names = ", ".join(self.names) + ", ..." * (self.number > len(self.names))
        kind = self.kind + "s" * (self.number > 1)
        return f"{self.number:,} {kind} could not be {self.stage} ({names})"


class DaemonStatus(NamedTuple):
    version: str = ""
    cluster: str = ""
    started: int = 0
    problems: tuple[Problem, ...] = ()
    gives_odds: bool = False
    source: str = ""
    snapshot_age: float | None = None
    pending_jobs: int = 0
    running_jobs: int = 0
    history_jobs: int | None = None
    history_bytes: int = 0
    accounted_until: int | None = None
    model: str = ""
    trained: int | None = None
    is_training: bool = False
    within_bound: float | None = None
    dispatch: str = ""
    engine: str = ""
    resizing: str = ""
    plugin_calls: int = 0
    plugin_timeouts: int = 0
    slurm_calls: int = 0
    user: str = ""
    left_out: tuple[LeftOut, ...] = ()
    fallback_polls: int = 0
