"""The figures of one replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch.decision import SHORTEST_RUN
from swhen.evaluation.simulation.runner import run_trace
from swhen.evaluation.simulation.scenario import Scenario
from swhen.evaluation.simulation.trace import Trace, TraceJob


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
        tally = Tally(trace.arrivals, waits, schedule.run_time)
        span = int((schedule.start + schedule.run_time).max()) - trace.arrivals[0].time
        use = float(tally.cpus @ schedule.run_time) / span / sum(m.cpus for m in trace.machines)
        by_partition = {
            trace.machines[machine].name: tally.among(schedule.machine == machine)
            for machine in np.unique(schedule.machine)
        }
        return cls(scenario, tally.figures(scenario, use, schedule.clamped, by_partition), waits)


class Tally:
    """Each job's wait and slowdown, to be summed up over any of them."""

    def __init__(
        self, arrivals: Sequence[TraceJob], waits: NDArray[np.int64], run_time: NDArray[np.int64]
    ) -> None:
        self._arrivals, self.waits = arrivals, waits
        self.cpus = np.array([arrival.cpus for arrival in arrivals], float)
        self._flow_times = self.waits + run_time
        self._slowdowns = np.maximum(1, self._flow_times / np.maximum(run_time, SHORTEST_RUN))

    def among(self, jobs: NDArray[np.bool_]) -> Waits:
        some, slowdowns = self.waits[jobs], self._slowdowns[jobs]
        return Waits(len(some), float(some.mean()), int(some.max()), float(slowdowns.mean()))

    def by(self, names: Sequence[str]) -> dict[str, Waits]:
        """From the name of each job's group."""
        codes = {name: code for code, name in enumerate(sorted(set(names)))}
        groups = np.array([codes[name] for name in names])
        return {name: self.among(groups == code) for name, code in codes.items()}

    def figures(
        self, scenario: Scenario, utilisation: float, clamped: int, by_partition: dict[str, Waits]
    ) -> Figures:
        waits, sizes = self.waits, np.ceil(np.log2(self.cpus) / 2).astype(int)
        weights = [scenario.settings.weight(arrival.request) for arrival in self._arrivals]
        return Figures(
            **vars(self.among(np.ones(len(waits), bool))),
            median_wait=float(np.median(waits)),
            p95_wait=float(np.quantile(waits, 0.95)),
            weighted_flow_time=float(np.average(self._flow_times, weights=weights)),
            utilisation=utilisation,
            clamped=clamped / len(waits) if scenario.uses_dispatcher else None,
            by_size={_size_name(n): self.among(sizes == n) for n in np.unique(sizes).tolist()},
            by_account=self.by([arrival.request.account for arrival in self._arrivals]),
            by_partition=by_partition,
        )


def _size_name(power_of_four: int) -> str:
    return f"{4 ** (power_of_four - 1) + 1}-{4**power_of_four}" if power_of_four else "1"
