"""Every figure of a backtest. Its fields are those of `swhen backtest --json`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swhen.evaluation.backtest.predictions import Predictions
from swhen.evaluation.backtest.results import BacktestResults
from swhen.evaluation.backtest.scores import OddsScores, Scores, mean
from swhen.jobs.curve import HORIZONS


@dataclass(frozen=True)
class HorizonScores:
    seconds: int
    started_within: float | None
    wait: dict[str, OddsScores]

    @classmethod
    def of(cls, jobs: BacktestResults, column: int) -> Self:
        in_time = jobs.in_time[:, [column]]
        scores = {
            name: OddsScores.of(odds[:, [column]], in_time) for name, odds in jobs.curves.items()
        }
        return cls(HORIZONS[column], mean(in_time), scores)


@dataclass(frozen=True)
class Scorecard:
    log: str
    model: str
    shuffled: bool
    jobs: int
    """How many were predicted. Only those that started are scored."""
    first_submit: int
    last_submit: int
    notes: tuple[str, ...]
    overall: Scores
    horizons: list[HorizonScores]
    partitions: dict[str, Scores]
    """The busiest first."""

    @classmethod
    def of(cls, log: str, predictions: Predictions, results: BacktestResults) -> Self:
        names, counts = np.unique(results.partition, return_counts=True)
        busiest = names[np.argsort(-counts, kind="stable")].tolist()
        return cls(
            log,
            predictions.model,
            predictions.shuffled,
            len(predictions.jobs),
            predictions.jobs[0].submit,
            predictions.jobs[-1].submit,
            predictions.notes,
            Scores.of(results),
            [HorizonScores.of(results, column) for column in range(len(HORIZONS))],
            {name: Scores.of(results[results.partition == name]) for name in busiest},
        )
