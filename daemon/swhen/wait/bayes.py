"""The model of Jancauskas et al.: a calibrated naive Bayes classifier for each horizon.

All horizons share one division of each attribute into fine cells, and a horizon's discretisation
merges neighbouring cells. So the fitted model is one table, of the log odds that each cell adds at
each horizon, and a forecast is a sum of 44 of its rows.

Ours, not theirs: Laplace's smoothing, the treatment of censored jobs, the repair of falling
curves, and that a horizon longer than the history takes the odds of the one before it.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from swhen.features.extractor import FeatureExtractor
from swhen.features.load import NOMINAL, LoadFeatures
from swhen.jobs.curve import HORIZONS
from swhen.wait.calibration import equal_frequency_bins, rising
from swhen.wait.discretise import candidate_cuts, choose_cuts
from swhen.wait.model import MIN_JOBS, require_history
from swhen.wait.samples import Floats, Mask, Samples
from swhen.wait.serialization import pack, unpack

_IS_NOMINAL = [name in NOMINAL for name in LoadFeatures.names]


@dataclass(frozen=True)
class BayesModel:
    name: ClassVar[str] = "bayes"
    extractors: ClassVar[tuple[type[FeatureExtractor], ...]] = (LoadFeatures,)
    max_jobs: ClassVar[int] = 1_000_000
    learns_from_waiting: ClassVar[bool] = False

    cuts: list[Floats]
    """For each attribute, the borders of its cells."""
    log_odds: list[Floats]
    """For each attribute, a row for each cell and a column for each horizon learnt."""
    edges: list[Floats]
    """For each horizon learnt, the borders of its bins of scores."""
    rates: list[Floats]
    """For each horizon learnt, the share of jobs in each bin that started in time."""

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        require_history(samples)
        outcomes = []
        for horizon in HORIZONS:
            counts, in_time = samples.outcomes(horizon)
            if np.count_nonzero(counts) < MIN_JOBS:
                break
            outcomes.append((counts, in_time))
        classes = [np.where(counts, in_time, 2).astype(np.int8) for counts, in_time in outcomes]

        cuts, log_odds = [], []
        for values, nominal in zip(samples.features.T, _IS_NOMINAL, strict=True):
            borders = _around_each(values) if nominal else candidate_cuts(values)
            cells = np.searchsorted(borders, values)
            tallies = (_tally(cells, len(borders) + 1, each) for each in classes)
            cuts.append(borders)
            log_odds.append(np.column_stack([_log_odds(each, nominal) for each in tallies]))

        # The classes' prior is left out of the scores: it would shift them all alike.
        scores = cls(cuts, log_odds, [], []).scores(samples.features)
        bins = [
            equal_frequency_bins(score[counts], in_time[counts])
            for score, (counts, in_time) in zip(scores.T, outcomes, strict=True)
        ]
        return cls(cuts, log_odds, [edges for edges, _ in bins], [rates for _, rates in bins])

    def scores(self, features: Floats) -> Floats:
        total = np.zeros((len(features), self.log_odds[0].shape[1]))
        for values, cuts, log_odds in zip(features.T, self.cuts, self.log_odds, strict=True):
            total += log_odds[cuts.searchsorted(values)]
        return total

    def predict(self, features: Floats) -> Floats:
        calibration = zip(self.scores(features).T, self.edges, self.rates, strict=True)
        odds = [rates[edges.searchsorted(score, "right")] for score, edges, rates in calibration]
        odds += odds[-1:] * (len(HORIZONS) - len(odds))
        return rising(np.column_stack(odds))

    def to_bytes(self) -> bytes:
        return pack(LoadFeatures.names, vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        parts = unpack(data, LoadFeatures.names, ["cuts", "log_odds", "edges", "rates"])
        if parts.pop("features")[0].tolist() != list(LoadFeatures.names):
            raise ValueError("it was trained on other features")
        return cls(**parts)


def _around_each(codes: Floats) -> Floats:
    """Borders that give each name a cell, and leave empty cells between for names not yet seen."""
    distinct = np.unique(codes)
    return np.unique(np.concatenate([distinct - 0.5, distinct + 0.5]))


def _tally(cells: NDArray[np.intp], size: int, classes: NDArray[np.int8]) -> NDArray[np.int64]:
    """For each cell, how many jobs were late (class 0) and in time (1). Class 2 does not count."""
    return np.bincount(cells * 3 + classes, minlength=size * 3).reshape(size, 3)[:, :2]


def _log_odds(tally: NDArray[np.int64], nominal: bool) -> Floats:
    """For each cell, log P(its interval | in time) - log P(its interval | late)."""
    firsts = np.arange(len(tally)) if nominal else np.array([-1, *choose_cuts(tally)]) + 1
    merged = np.add.reduceat(tally, firsts)
    seen: Mask = merged.sum(axis=1) > 0
    likelihood = np.log((merged + 1) / (merged.sum(axis=0) + np.count_nonzero(seen)))
    by_interval = np.where(seen, likelihood[:, 1] - likelihood[:, 0], 0.0)
    return np.repeat(by_interval, np.diff(firsts, append=len(tally)))
