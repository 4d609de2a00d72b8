"""The boosted model: core trees, a few for what has happened since, and a scaling of their sum."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from swhen.features.extractor import FeatureExtractor
from swhen.forest import Forest
from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import DAY
from swhen.wait.boosted.hazards import curves_of, trials_of
from swhen.wait.boosted.inputs import EXTRACTORS, INPUTS, inputs_of
from swhen.wait.boosted.prior import Prior, installed_prior
from swhen.wait.boosted.scaling import Scaling
from swhen.wait.boosted.tails import FIRST_SPREAD, lengthened, next_spread
from swhen.wait.model import require_history
from swhen.wait.samples import Floats, Indexes, Samples
from swhen.wait.serialization import pack, unpack

_HELD_OUT_TIME = 2 * DAY
_HELD_OUT_SHARE = 0.2
_CORE_TRIALS, _RECENT_TRIALS, _SCALING_TRIALS = 220_000, 10_000, 30_000
_SPREAD_JOBS = 4_000
_FIRST_PRIOR_SHARE, _DAYS_WITH_PRIOR = 0.9, 45
"""The jobs of one day mostly share their fate, so the prior fades with days, not with jobs."""
_BATCH = 16_384
_NEUTRAL = Scaling()


@dataclass
class _Trees:
    json: bytes = field(repr=False)

    def __post_init__(self) -> None:
        self.forest = Forest.from_json(self.json)


@dataclass(frozen=True)
class BoostedModel:
    name: ClassVar[str] = "boosted"
    extractors: ClassVar[tuple[type[FeatureExtractor], ...]] = EXTRACTORS
    max_jobs: ClassVar[int] = 80_000
    learns_from_waiting: ClassVar[bool] = True

    trees: tuple[_Trees, ...]
    """The core, and then the recent ones if there are any."""
    scaling: Scaling
    core_until: float
    """The core knows nothing from this time on."""
    known_until: float
    """Nor does the rest from this time on."""
    prior: Prior | None = field(default=None, repr=False)
    """It is stored with the model, so that an upgrade cannot change what was calibrated."""
    prior_share: float = 0
    """Of the core's log odds."""
    spread: float = 0
    """How much the tails of slow jobs are lengthened."""

    @classmethod
    def fit(cls, samples: Samples, scaling: Scaling = _NEUTRAL) -> Self:
        """`scaling` is where calibration starts from: an earlier model's is a good guess."""
        return replace(cls.core_of(samples), scaling=scaling).recalibrated(samples)

    @classmethod
    def core_of(cls, samples: Samples) -> Self:
        """Before any calibration."""
        from swhen.wait.boosted.trees import grow_core

        require_history(samples)
        until = _start_of_held_out(samples)
        core = grow_core(samples.features, trials_of(samples.as_of(until), _CORE_TRIALS))
        model = cls((_Trees(core),), _NEUTRAL, until, until, spread=FIRST_SPREAD)
        return model._with_prior(samples)

    def recalibrated(self, samples: Samples) -> Self:
        """The same core, brought up to date. The scaling goes first, so that it learns only from
        outcomes that no tree has seen."""
        from swhen.wait.boosted.trees import grow_recent

        features, core = samples.features, self.without_recent_trees()
        unseen = trials_of(samples, _SCALING_TRIALS, since=self.known_until)
        if not len(unseen.row):
            return self
        scaling = self.scaling.updated(self._margins(features, unseen.row, unseen.interval), unseen)
        lately = trials_of(samples, _RECENT_TRIALS, since=self.core_until)
        recent = grow_recent(features, lately, core._margins(features, lately.row, lately.interval))
        trees = *core.trees, _Trees(recent)
        later = samples.latest(self.core_until, _SPREAD_JOBS)
        spread = next_spread(self.spread, core.predict(later.features), later, self.known_until)
        return replace(self, trees=trees, scaling=scaling, spread=spread, known_until=samples.now)

    def without_recent_trees(self) -> Self:
        return replace(self, trees=self.trees[:1])

    def predict(self, features: Floats) -> Floats:
        rows, intervals = np.divmod(np.arange(len(features) * len(HORIZONS)), len(HORIZONS))
        margins = self._margins(features, rows, intervals).reshape(-1, len(HORIZONS))
        return lengthened(curves_of(self.scaling.apply(margins)), self.spread)

    def to_bytes(self) -> bytes:
        parts = {
            "trees": [np.frombuffer(each.json, np.uint8) for each in self.trees],
            "scaling": [np.array(part) for part in self.scaling],
            "times": [np.array([self.core_until, self.known_until])],
            "prior": [np.frombuffer(self.prior.data, np.uint8)] if self.prior else [],
            "prior_share": [np.array(self.prior_share)] if self.prior else [],
            "spread": [np.array(self.spread)],
        }
        return pack(INPUTS, parts)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        names = ["trees", "scaling", "times", "prior", "prior_share", "spread"]
        parts = unpack(data, INPUTS, names)
        (slope, offsets), (times,) = parts["scaling"], parts["times"]
        trees = tuple(_Trees(each.tobytes()) for each in parts["trees"])
        model = cls(trees, Scaling(float(slope), tuple(offsets.tolist())), *times.tolist())
        for prior, share in zip(parts["prior"], parts["prior_share"], strict=True):
            model = replace(model, prior=Prior(prior.tobytes()), prior_share=float(share))
        for spread in parts["spread"]:  # A model that was stored without one keeps its odds.
            model = replace(model, spread=float(spread))
        return model

    def _with_prior(self, samples: Samples) -> Self:
        """Unless it does clearly better alone on the held-out jobs: twice as well after one day,
        since an early lead is mostly luck, and by a tenth after ten."""
        days, held_out = _days_of(samples), samples.select(samples.seen >= self.core_until)
        if days >= _DAYS_WITH_PRIOR or not held_out.outcomes(HORIZONS[0])[0].any():
            return self
        share = _FIRST_PRIOR_SHARE * (1 - days / _DAYS_WITH_PRIOR)
        mixed = replace(self, prior=installed_prior(), prior_share=share)
        alone, helped = (held_out.brier_score(m.predict(held_out.features)) for m in (self, mixed))
        return self if alone * (days + 1) < helped * days else mixed

    def _margins(self, features: Floats, rows: Indexes, intervals: Indexes) -> Floats:
        margins = np.zeros(len(rows))
        for first in range(0, len(rows), _BATCH):
            part = slice(first, first + _BATCH)
            inputs = inputs_of(features, rows[part], intervals[part])
            margins[part] = self.trees[0].forest.predict(inputs)
            if self.prior:
                of_prior = self.prior.margins(features, rows[part], intervals[part])
                margins[part] += self.prior_share * (of_prior - margins[part])
            for each in self.trees[1:]:
                margins[part] += each.forest.predict(inputs)
        return margins


def _days_of(samples: Samples) -> float:
    """Judged by the last four fifths of the jobs: the first may be from long before the rest."""
    first, last = np.quantile(samples.seen, [0.2, 1])
    return float(last - first) / 0.8 / DAY


def _start_of_held_out(samples: Samples) -> float:
    """The last two days are held out, or the last fifth of a history that is short."""
    known = samples.seen[samples.outcomes(HORIZONS[0])[0]]
    of_most = known[int(len(known) * (1 - _HELD_OUT_SHARE))] + HORIZONS[0]
    return float(max(samples.now - _HELD_OUT_TIME, of_most))
