"""A backtest's predictions beside what really happened."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from swhen.evaluation.backtest.predictions import Predictions
from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import State
from swhen.wait.bounds import waits_at
from swhen.wait.samples import Floats, Mask


@dataclass(frozen=True)
class BacktestResults:
    """Predictions beside outcomes, for the jobs that started and so have a wait. Unknown is NaN."""

    submit: Floats
    partition: NDArray[np.str_]
    wait: Floats
    run_time: Floats
    limit: Floats
    timed_out: Mask
    suggested_limit: Floats
    curves: dict[str, Floats]
    likely_waits: dict[str, Floats]
    bounds: dict[str, Floats]
    run_times: dict[str, Floats]

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        jobs = predictions.jobs
        everyone = cls(
            submit=np.array([job.submit for job in jobs], float),
            partition=np.array([job.request.partition for job in jobs], np.str_),
            wait=np.array([job.wait for job in jobs], float),
            run_time=np.array([job.run_time for job in jobs], float),
            limit=np.array([job.request.time_limit for job in jobs], float),
            timed_out=np.array([job.state is State.TIMEOUT for job in jobs], bool),
            suggested_limit=predictions.suggested_limits,
            curves=predictions.curves,
            likely_waits={name: waits_at(0.5, each) for name, each in predictions.curves.items()},
            bounds={name: waits_at(0.9, each) for name, each in predictions.curves.items()},
            run_times=predictions.run_times,
        )
        return everyone[~np.isnan(everyone.wait)]

    def __len__(self) -> int:
        return len(self.wait)

    def __getitem__(self, rows: Mask) -> Self:
        def select(column: Any) -> Any:
            if isinstance(column, dict):
                return {name: values[rows] for name, values in column.items()}
            return column[rows]

        return type(self)(**{name: select(column) for name, column in vars(self).items()})

    @property
    def in_time(self) -> Mask:
        """For each job and horizon, whether it started within it."""
        return self.wait[:, None] < np.array(HORIZONS)
