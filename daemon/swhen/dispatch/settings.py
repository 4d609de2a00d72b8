"""What an administrator may tune. The defaults are meant for every site."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from swhen.dispatch.engine import MAX_DEPTH, MAX_WEIGHT
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Request
from swhen.jobs.units import DAY, HOUR, MINUTE

USUAL_WEIGHT = 100
START_SECONDS = 2 * MINUTE
"""How long Slurm may take to start a job whose turn has come."""


@dataclass(frozen=True)
class Settings:
    guard: int = 48 * HOUR
    """A job that has waited so long goes ahead of all that have not."""
    favour_short: bool = True
    """Order for the least slowdown, by dividing T by how briefly a job may run. Else by T alone."""
    choose_when_busy: bool = False
    """Tie a job to one partition even if none has room for it. Else it waits in them all."""
    alpha: float = 0.618
    """The share of its processing time for which a job stays in a virtual schedule."""
    depth: int = 40
    """The most jobs in one partition's virtual schedule."""
    tick: float | None = None
    """In seconds. None lets it follow the site's jobs."""
    qos_weights: Mapping[str, int] = field(default_factory=dict)
    account_weights: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check("the starvation limit, in seconds,", self.guard, 0, 10_000 * DAY)
        _check("alpha", self.alpha, 0, 1)
        _check("the depth", self.depth, 1, MAX_DEPTH)
        if self.tick is not None:
            _check("the tick, in seconds,", self.tick, 1e-6, DAY)
        for name, weight in (*self.qos_weights.items(), *self.account_weights.items()):
            _check(f"the weight of {name}", weight, 1, MAX_WEIGHT)

    @property
    def patience(self) -> int:
        """How long a job stays confined to one partition, unless its outlook says otherwise."""
        return self.guard if self.choose_when_busy else min(START_SECONDS, self.guard)

    def weight(self, request: Request) -> int:
        """That of its QOS, or else that of its account."""
        by_account = self.account_weights.get(request.account, USUAL_WEIGHT)
        return self.qos_weights.get(request.qos, by_account)


def _check(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise SwhenError(f"{name} must be from {least:,} to {most:,}, not {value}")
