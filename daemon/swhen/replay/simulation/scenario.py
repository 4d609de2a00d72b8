"""One way to run the cluster: what a replay puts to the test."""

from dataclasses import dataclass, field
from enum import StrEnum

from swhen.dispatch.settings import Settings
from swhen.jobs.units import DAY


class Policy(StrEnum):
    FCFS = "fcfs"
    EASY = "easy"
    WSPT = "wspt"


class RunTimes(StrEnum):
    LIMITS = "limits"
    LAST_TWO = "last-two"
    PREDICTED = "predicted"
    EXACT = "exact"


class Placement(StrEnum):
    """How a job that may use several partitions gets one."""

    FIRST = "first-to-start"
    ROUND_ROBIN = "round-robin"
    WSPT = "wspt"


@dataclass(frozen=True)
class Scenario:
    policy: Policy
    run_times: RunTimes
    """What EASY's backfilling plans with, or what WSPT places and orders by.

    Under WSPT, backfilling plans with limits: it is Slurm's, and dispatch cannot change it.
    """
    placement: Placement
    settings: Settings = field(default_factory=Settings)
    retrain_every: int = 7 * DAY

    @classmethod
    def usual(
        cls,
        policy: Policy,
        run_times: RunTimes | None = None,
        placement: Placement | None = None,
    ) -> "Scenario":
        """Fills in what goes with the policy: swhen's choices for WSPT, and otherwise Slurm's."""
        if policy is Policy.WSPT:
            return cls(policy, run_times or RunTimes.PREDICTED, placement or Placement.WSPT)
        return cls(policy, run_times or RunTimes.LIMITS, placement or Placement.FIRST)

    @property
    def uses_dispatcher(self) -> bool:
        return self.policy is Policy.WSPT or self.placement is Placement.WSPT
