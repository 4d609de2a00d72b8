"""One way to run the cluster: what a replay puts to the test."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import product

from swhen.dispatch.settings import Settings
from swhen.jobs.units import DAY

USUAL_SITE_FACTOR_CAP = 100_000
"""The daemon's default."""


class RunTimeSource(StrEnum):
    LIMITS = "limits"
    LAST_TWO = "last-two"
    PREDICTED = "predicted"
    EXACT = "exact"


class PlacementPolicy(StrEnum):
    """How a job that may use several partitions gets one."""

    FIRST = "first-to-start"
    ROUND_ROBIN = "round-robin"
    WSPT = "wspt"
    """By the virtual schedules alone."""
    FINISH = "expected-finish"

    @property
    def uses_dispatcher(self) -> bool:
        return self in (PlacementPolicy.WSPT, PlacementPolicy.FINISH)


class OrderingPolicy(StrEnum):
    FCFS = "fcfs"
    EASY = "easy"
    WSPT = "wspt"
    SLURM = "slurm"
    """A site's own priorities and backfill."""

    @property
    def usual_run_times(self) -> RunTimeSource:
        return RunTimeSource.PREDICTED if self is OrderingPolicy.WSPT else RunTimeSource.LIMITS

    @property
    def usual_placement(self) -> PlacementPolicy:
        return PlacementPolicy.FINISH if self is OrderingPolicy.WSPT else PlacementPolicy.FIRST


@dataclass(frozen=True)
class Scenario:
    policy: OrderingPolicy
    run_times: RunTimeSource
    """What EASY's backfilling plans with, or what WSPT places and orders by.

    Under WSPT, backfilling plans with limits: it is Slurm's, and dispatch cannot change it.
    """
    placement: PlacementPolicy
    settings: Settings = field(default_factory=Settings)
    retrain_every: int = 7 * DAY

    @property
    def uses_dispatcher(self) -> bool:
        return self.policy is OrderingPolicy.WSPT or self.placement.uses_dispatcher


@dataclass(frozen=True, kw_only=True)
class SiteScenario(Scenario):
    """On the scheduler model, where WSPT orders jobs only through their site factors."""

    site: str
    site_factor_cap: int = USUAL_SITE_FACTOR_CAP
    partitions: tuple[str, ...] | None = None
    """Those in which every job is ordered, and not only one that lists several. None for all."""


def combinations(
    policies: Sequence[OrderingPolicy],
    sources: Sequence[RunTimeSource],
    placements: Sequence[PlacementPolicy],
    tunings: Sequence[Settings],
    retrain_every: int,
) -> list[Scenario]:
    """Each one that differs from the others. An empty sequence stands for the usual choice."""
    found = []
    for policy in policies or (OrderingPolicy.EASY, OrderingPolicy.WSPT):
        usual = policy.usual_placement
        if usual is PlacementPolicy.FINISH and tunings[0].choose_when_busy:
            usual = PlacementPolicy.WSPT
        for source, placement, settings in product(
            sources or [policy.usual_run_times],
            placements or [usual],
            tunings,
        ):
            scenario = Scenario(policy, source, placement, settings, retrain_every)
            if not scenario.uses_dispatcher:
                used = source if policy is OrderingPolicy.EASY else RunTimeSource.LIMITS
                scenario = replace(scenario, run_times=used, settings=tunings[0])
            if scenario not in found:
                found.append(scenario)
    return found
