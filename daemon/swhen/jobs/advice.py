"""The answers to "what about my job?", "what should I ask for?" and "how good are you?"."""

from dataclasses import dataclass

from swhen.jobs.forecast import Forecast

_SHOWN = 8


@dataclass(frozen=True)
class Outlook:
    """The state, forecast and explanation of one job, or of all the tasks of an array."""

    job_id: int
    state: str
    """Slurm's. An array is PENDING for as long as any task is."""
    forecast: Forecast
    """Its wait counts from now. Without odds, its reason says why."""
    why: str = ""
    """Why it waits."""
    help: str = ""
    """What would make it start sooner, if anything is known to."""
    waited: int | None = None
    start: int | None = None
    """When it started, or is likely to; for an array, its first task."""
    start_bound: int | None = None
    """By when it has started with odds of 90%."""
    finish: int | None = None
    """When it ended, or is likely to; for an array, its last task."""
    tasks: int = 0
    tasks_pending: int = 0
    rank: int | None = None
    """Its place among the jobs that compete for its partition, from 1."""
    waits_for: tuple[int, ...] = ()
    slurm_start: int | None = None
    """When Slurm itself expects it to start."""
    finish_bound: int | None = None
    finish_early: int | None = None
    """By when it has finished with odds of 10%. An array has none."""
    depends_on: tuple[int, ...] = ()
    """The jobs that are named in the dependencies that it still has."""


@dataclass(frozen=True)
class Outlooks:
    jobs: tuple[Outlook, ...] = ()
    omitted: int = 0
    """How many more there are than one answer holds."""
    note: str = ""
    snapshot_age: float = 0.0


@dataclass(frozen=True)
class Option:
    """One way to submit a job."""

    flags: tuple[str, ...]
    """What to add to sbatch's command line. Empty for the job as it was put."""
    forecast: Forecast
    time_to_finish: float | None = None
    """The likely wait plus the likely run time."""
    time_out_risk: float | None = None
    """Set if the flags shorten the time limit."""
    preemption_risk: float | None = None
    """Set if jobs can be preempted there: the share of its recent jobs that were."""


@dataclass(frozen=True)
class Advice:
    options: tuple[Option, ...]
    """Best first. Empty if none has odds."""
    as_put: Forecast
    assumptions: tuple[str, ...] = ()
    tip: str = ""
    """The one change that `sbatch --test-only` would suggest."""

    @property
    def shortlist(self) -> list[Option]:
        """The best few, and the job as it was put."""
        return [each for rank, each in enumerate(self.options) if rank < _SHOWN or not each.flags]


@dataclass(frozen=True)
class HorizonScore:
    seconds: int
    jobs: int
    forecast: float
    """The mean of the odds given."""
    observed: float
    """The share that did start in time."""
    brier: float


@dataclass(frozen=True)
class StartScore:
    median_error: float
    mean_error: float
    started_by_then: float
    """The share of jobs that started no later than was said."""


@dataclass(frozen=True)
class Accuracy:
    since: int
    jobs: int
    horizons: tuple[HorizonScore, ...] = ()
    bound_jobs: int = 0
    """Those whose 90% bound has passed."""
    within_bound: float | None = None
    compared_jobs: int = 0
    """Those that have started and had an estimate from Slurm."""
    swhen: StartScore | None = None
    slurm: StartScore | None = None
