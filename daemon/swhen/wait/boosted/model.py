"""The boosted model: the prior, a site's cores, a few for what has happened since, and a
scaling of their sum."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from swhen.features.extractor import FeatureExtractor
from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import DAY
from swhen.wait.boosted.hazards import curves_of, trials_of
from swhen.wait.boosted.inputs import EXTRACTORS, INPUTS, inputs_of
from swhen.wait.boosted.prior import Prior, installed_prior
from swhen.wait.boosted.scaling import Scaling
from swhen.wait.boosted.stored_trees import Trees
from swhen.wait.boosted.tails import FIRST_SPREAD, lengthened, next_spread
from swhen.wait.model import require_history
from swhen.wait.samples import Floats, Indexes, Samples
from swhen.wait.serialization import pack, unpack

_HELD_OUT_TIME = 2 * DAY
_HELD_OUT_SHARE = 0.2
_CORE_TRIALS, _RECENT_TRIALS, _SCALING_TRIALS = 100_000, 10_000, 30_000
_SPREAD_JOBS = 4_000
_FIRST_TRUST, _LOCAL_SHARE, _YOUNG_DAYS = 0.45, 0.45, 40
"""The jobs of one day mostly share their fate, so cores gain weight with days, not with jobs."""
_BATCH = 16_384
_NEUTRAL = Scaling()


@dataclass(frozen=True)
class BoostedModel:
    name: ClassVar[str] = "boosted"
    extractors: ClassVar[tuple[type[FeatureExtractor], ...]] = EXTRACTORS
    max_jobs: ClassVar[int] = 80_000
    learns_from_waiting: ClassVar[bool] = True

    trees: tuple[Trees, ...]
    """The cores, and then the recent ones if there are any."""
    scaling: Scaling
    core_until: float
    """The core knows nothing from this time on."""
    known_until: float
    """Nor does the rest from this time on."""
    prior: Prior | None = field(default=None, repr=False)
    """It is stored with the model, so that an upgrade cannot change what was calibrated."""
    prior_weight: float = 0
    core_weights: tuple[float, ...] = (1,)
    """What the log odds of each are multiplied by."""
    spread: float = 0
    """How much the tails of slow jobs are lengthened."""

    @classmethod
    def fit(cls, samples: Samples, scaling: Scaling = _NEUTRAL) -> Self:
        """`scaling` is where calibration starts from: an earlier model's is a good guess."""
        return replace(cls.core_of(samples), scaling=scaling).recalibrated(samples)

    @classmethod
    def untrained(cls) -> Self:
        """The prior alone."""
        return cls((), _NEUTRAL, -np.inf, -np.inf, installed_prior(), 1, (), FIRST_SPREAD)

    @classmethod
    def core_of(cls, samples: Samples) -> Self:
        """Before any calibration. One core corrects the prior, and one is purely local. They learn
        from different jobs, and their mean is better than either.

        At a young site the local one counts for little, unless it is clearly better alone on the
        held-out jobs: twice as good after one day, since an early lead is mostly luck, and by a
        tenth after ten.
        """
        require_history(samples)
        from swhen.wait.boosted.trees import grow_core  # XGBoost takes seconds to import.

        until, days, features = _start_of_held_out(samples), _days_of(samples), samples.features
        known, prior = samples.as_of(until), installed_prior()
        some = trials_of(known, _CORE_TRIALS)
        on_prior = grow_core(features, some, prior.margins(features, some.row, some.interval))
        local = grow_core(features, trials_of(replace(known, lot=1 - known.lot), _CORE_TRIALS))

        trust = _FIRST_TRUST ** max(0, 1 - math.log(days, _YOUNG_DAYS))
        share = _LOCAL_SHARE * min(1, days / _YOUNG_DAYS)
        weights = 1 - share, ((1 - share) * trust, share)
        both = cls((on_prior, local), _NEUTRAL, until, until, prior, *weights, FIRST_SPREAD)
        if days >= _YOUNG_DAYS:
            return both

        judges = samples.latest(until, _SPREAD_JOBS)
        if not judges.outcomes(HORIZONS[0])[0].any():  # All came in one burst.
            judges = samples
        alone = cls((local,), _NEUTRAL, until, until, spread=FIRST_SPREAD)
        ours, theirs = (judges.brier_score(m.predict(judges.features)) for m in (alone, both))
        return alone if ours * (days + 1) < theirs * days else both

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
        trees = *core.trees, recent
        later = samples.latest(self.core_until, _SPREAD_JOBS)
        spread = next_spread(self.spread, core.predict(later.features), later, self.known_until)
        return replace(self, trees=trees, scaling=scaling, spread=spread, known_until=samples.now)

    def without_recent_trees(self) -> Self:
        return replace(self, trees=self.trees[: len(self.core_weights)])

    def predict(self, features: Floats) -> Floats:
        rows, intervals = np.divmod(np.arange(len(features) * len(HORIZONS)), len(HORIZONS))
        margins = self._margins(features, rows, intervals).reshape(-1, len(HORIZONS))
        return lengthened(curves_of(self.scaling.apply(margins)), self.spread)

    def to_bytes(self) -> bytes:
        parts = {
            "trees": [np.frombuffer(each.json, np.uint8) for each in self.trees],
            "inputs": [np.array(each.inputs) for each in self.trees],
            "scaling": [np.array(part) for part in self.scaling],
            "times": [np.array([self.core_until, self.known_until])],
            "prior": [np.frombuffer(self.prior.data, np.uint8)] if self.prior else [],
            "weights": [np.array([self.prior_weight, *self.core_weights])],
            "spread": [np.array(self.spread)],
        }
        return pack(INPUTS, parts)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Earlier releases stored fewer parts, and their models keep their odds."""
        names = "trees", "inputs", "scaling", "times", "prior", "prior_share", "weights", "spread"
        parts = unpack(data, INPUTS, names)
        (slope, offsets), (times,) = parts["scaling"], parts["times"]
        inputs = parts["inputs"] or parts["features"] * len(parts["trees"])
        trees = tuple(
            Trees(json.tobytes(), tuple(read.tolist()))
            for json, read in zip(parts["trees"], inputs, strict=True)
        )
        share = float(sum(parts["prior_share"]))
        weights = parts["weights"][0].tolist() if parts["weights"] else (share, 1 - share)
        return cls(
            trees,
            Scaling(float(slope), tuple(offsets.tolist())),
            core_until=float(times[0]),
            known_until=float(times[1]),
            prior=Prior(parts["prior"][0].tobytes()) if parts["prior"] else None,
            prior_weight=weights[0],
            core_weights=tuple(weights[1:]),
            spread=float(sum(parts["spread"])),
        )

    def _margins(self, features: Floats, rows: Indexes, intervals: Indexes) -> Floats:
        margins = np.zeros(len(rows))
        for first in range(0, len(rows), _BATCH):
            part = slice(first, first + _BATCH)
            inputs = inputs_of(features, rows[part], intervals[part])
            if self.prior:
                of_prior = self.prior.margins(features, rows[part], intervals[part])
                margins[part] = self.prior_weight * of_prior
            for weight, each in zip((*self.core_weights, 1), self.trees, strict=False):
                margins[part] += weight * each.forest.predict(inputs)
        return margins


def _days_of(samples: Samples) -> float:
    """Judged by the last four fifths of the jobs: the first may be from long before the rest.
    A burst counts as half a day."""
    first, last = np.quantile(samples.seen, [0.2, 1])
    return max(0.5, float(last - first) / 0.8 / DAY)


def _start_of_held_out(samples: Samples) -> float:
    """The last two days are held out, or the last fifth of a history that is short."""
    known = samples.seen[samples.outcomes(HORIZONS[0])[0]]
    of_most = known[int(len(known) * (1 - _HELD_OUT_SHARE))] + HORIZONS[0]
    return float(max(samples.now - _HELD_OUT_TIME, of_most))
