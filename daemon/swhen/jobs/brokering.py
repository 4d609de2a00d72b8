"""What a broker asks, and what it is told."""

from dataclasses import dataclass

from swhen.jobs.forecast import Forecast
from swhen.jobs.submission import Submission


@dataclass(frozen=True)
class Queue:
    """A place where a job could go, with its odds there."""

    site: str
    forecast: Forecast


@dataclass(frozen=True)
class Selection:
    reason: str
    chosen: Queue | None = None
    """None if no queue will do, or if neither a deadline nor odds were given to choose by."""
    probability: float | None = None
    """The chosen queue's odds of a start within `seconds`."""
    seconds: float | None = None
    queues: tuple[Queue, ...] = ()
    """All that were considered."""


@dataclass(frozen=True)
class Placement:
    """Where one part of a coupled job would run."""

    submission: Submission
    site: str = ""
    run_time: float | None = None
    """By default the predicted run time, or else the time limit."""
    energy_kwh: float | None = None


@dataclass(frozen=True)
class Plan:
    name: str
    placements: tuple[Placement, ...]


@dataclass(frozen=True)
class Criteria:
    """A plan costs its kWh, hours to completion, core-hours and hours late, each by its weight.

    If no weight is given, time to completion alone counts.
    """

    energy_weight: float = 0.0
    time_weight: float = 0.0
    core_hours_weight: float = 0.0
    lateness_weight: float = 0.0
    due_in: float | None = None
    """Seconds from now, after which a plan is late."""
    max_energy_kwh: float | None = None
    max_time: float | None = None
    max_core_hours: float | None = None
    certainty: float | None = None
    """The odds at which the wait is taken; by default 0.5."""


@dataclass(frozen=True)
class PlanScore:
    name: str
    cost: float
    wait: float
    time_to_completion: float
    core_hours: float
    energy_kwh: float | None = None
    snapshot_age: float = 0.0
    """The oldest among its parts' forecasts."""


@dataclass(frozen=True)
class DroppedPlan:
    name: str
    reason: str


@dataclass(frozen=True)
class PlanRanking:
    feasible: tuple[PlanScore, ...] = ()
    """Cheapest first."""
    dropped: tuple[DroppedPlan, ...] = ()
