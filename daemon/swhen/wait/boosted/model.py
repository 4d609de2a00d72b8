"""The boosted model: trees grown on all but the latest jobs, and scaled to fit those."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from swhen.cluster.gauge import Gauge
from swhen.forest import Forest
from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import DAY
from swhen.wait.archive import pack, unpack
from swhen.wait.boosted.hazards import curves_of, trials_of
from swhen.wait.boosted.inputs import GAUGES, INPUTS, inputs_of
from swhen.wait.boosted.scaling import Scaling
from swhen.wait.model import require_history
from swhen.wait.samples import Floats, Indexes, Samples

_HELD_OUT_TIME = 2 * DAY
_HELD_OUT_SHARE = 0.2
_MAX_SCALING_SAMPLES = 10_000
_BATCH = 16_384
_NEUTRAL = Scaling()


@dataclass(frozen=True)
class BoostedModel:
    name: ClassVar[str] = "boosted"
    gauges: ClassVar[tuple[type[Gauge], ...]] = GAUGES
    max_jobs: ClassVar[int] = 80_000
    learns_from_waiting: ClassVar[bool] = True

    trees: bytes = field(repr=False)
    """In XGBoost's JSON."""
    forest: Forest = field(compare=False)
    """The same trees, ready to serve."""
    scaling: Scaling
    grown_until: float
    """The trees know nothing from this time on; likewise the scaling and `scaled_until`."""
    scaled_until: float

    @classmethod
    def fit(cls, samples: Samples, scaling: Scaling = _NEUTRAL) -> Self:
        """`scaling` is where calibration starts from: an earlier model's is a good guess."""
        from swhen.wait.boosted.trees import grow_trees

        require_history(samples)
        until = _start_of_held_out(samples)
        trees = grow_trees(samples.as_of(until))
        return cls(trees, Forest.from_json(trees), scaling, until, until).recalibrated(samples)

    def recalibrated(self, samples: Samples) -> Self:
        """The same trees, scaled to fit the outcomes that have arrived since they last were."""
        trials = trials_of(samples, _MAX_SCALING_SAMPLES, since=self.scaled_until)
        if not len(trials.row):
            return self
        margins = self._margins(samples.features, trials.row, trials.interval)
        return replace(
            self, scaling=self.scaling.updated(margins, trials), scaled_until=samples.now
        )

    def predict(self, features: Floats) -> Floats:
        rows, intervals = np.divmod(np.arange(len(features) * len(HORIZONS)), len(HORIZONS))
        margins = self._margins(features, rows, intervals).reshape(-1, len(HORIZONS))
        return curves_of(self.scaling.apply(margins))

    def to_bytes(self) -> bytes:
        parts = {
            "trees": [np.frombuffer(self.trees, np.uint8)],
            "scaling": [np.array(part) for part in self.scaling],
            "times": [np.array([self.grown_until, self.scaled_until])],
        }
        return pack(INPUTS, parts)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        (json,), (slope, offsets), (times,) = unpack(
            data, INPUTS, ["trees", "scaling", "times"]
        ).values()
        trees, scaling = json.tobytes(), Scaling(float(slope), tuple(offsets.tolist()))
        return cls(trees, Forest.from_json(trees), scaling, *times.tolist())

    def _margins(self, features: Floats, rows: Indexes, intervals: Indexes) -> Floats:
        margins = np.empty(len(rows))
        for first in range(0, len(rows), _BATCH):
            part = slice(first, first + _BATCH)
            margins[part] = self.forest.predict(inputs_of(features, rows[part], intervals[part]))
        return margins


def _start_of_held_out(samples: Samples) -> float:
    """The last two days are held out, or the last fifth of a history that is short."""
    known = samples.seen[samples.outcomes(HORIZONS[0])[0]]
    of_most = known[int(len(known) * (1 - _HELD_OUT_SHARE))] + HORIZONS[0]
    return float(max(samples.now - _HELD_OUT_TIME, of_most))
