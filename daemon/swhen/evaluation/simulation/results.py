"""The figures of one replay."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch.decision import SHORTEST_RUN
from swhen.evaluation.simulation.runner import SimulatedSchedule, run_trace
from swhen.evaluation.simulation.scenario import Scenario
from swhen.evaluation.simulation.trace import Trace


@dataclass(frozen=True)
class Waits:
    """The statistics of waiting for a subset of a replay's jobs."""

    jobs: int
    mean_wait: float
    max_wait: int
    mean_bounded_slowdown: float


@dataclass(frozen=True)
class Figures(Waits):
    """The statistics of all of a replay's jobs."""

    median_wait: float
    p95_wait: float
    weighted_flow_time: float
    """The weighted mean of wait plus run time."""
    utilisation: float
    """From the first arrival to the last end."""
    clamped: float | None
    """The share of processing times at an end of the engine's range. None without WSPT."""
    by_size: dict[str, Waits]
    by_account: dict[str, Waits]
    by_partition: dict[str, Waits]


@dataclass(frozen=True)
class ReplayResult:
    scenario: Scenario
    figures: Figures
    waits: NDArray[np.int64]

    @classmethod
    def of(cls, trace: Trace, scenario: Scenario, progress: Callable[[int], object] = int) -> Self:
        schedule = run_trace(trace, scenario, progress)
        waits = schedule.start - np.array([arrival.time for arrival in trace.arrivals], np.int64)
        return cls(scenario, _figures(trace, scenario, schedule, waits), waits)


def _figures(
    trace: Trace, scenario: Scenario, schedule: SimulatedSchedule, waits: NDArray[np.int64]
) -> Figures:
    arrivals, run_time = trace.arrivals, schedule.run_time
    slowdowns = np.maximum(1, (waits + run_time) / np.maximum(run_time, SHORTEST_RUN))
    weights = [scenario.settings.weight(arrival.request) for arrival in arrivals]
    cpus = np.array([arrival.cpus for arrival in arrivals], float)
    span = int((schedule.start + run_time).max()) - arrivals[0].time
    sizes = np.ceil(np.log2(cpus) / 2).astype(int)
    codes = {name: code for code, name in enumerate(sorted({a.request.account for a in arrivals}))}
    accounts = np.array([codes[arrival.request.account] for arrival in arrivals])

    def among(jobs: NDArray[np.bool_]) -> Waits:
        some = waits[jobs]
        return Waits(len(some), float(some.mean()), int(some.max()), float(slowdowns[jobs].mean()))

    return Figures(
        **vars(among(np.ones(len(waits), bool))),
        median_wait=float(np.median(waits)),
        p95_wait=float(np.quantile(waits, 0.95)),
        weighted_flow_time=float(np.average(waits + run_time, weights=weights)),
        utilisation=float(cpus @ run_time) / span / sum(each.cpus for each in trace.machines),
        clamped=schedule.clamped / len(waits) if scenario.uses_dispatcher else None,
        by_size={_size_name(size): among(sizes == size) for size in np.unique(sizes).tolist()},
        by_account={name: among(accounts == code) for name, code in codes.items()},
        by_partition={
            trace.machines[machine].name: among(schedule.machine == machine)
            for machine in np.unique(schedule.machine)
        },
    )


def _size_name(power_of_four: int) -> str:
    return f"{4 ** (power_of_four - 1) + 1}-{4**power_of_four}" if power_of_four else "1"
