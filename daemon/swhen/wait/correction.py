"""Trees that correct the roll-outs' odds, from how the daemon's own forecasts have turned out.

They add to the log odds of each interval's hazard. So a jam that the history never had keeps the
long wait that the roll-outs give it.
"""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swhen.forest.model import read_model
from swhen.history.snapshot_table import Snapshot
from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job
from swhen.wait.boosted.hazards import curves_of, trials_of
from swhen.wait.boosted.inputs import FEATURES, INPUTS, inputs_of
from swhen.wait.boosted.stored_trees import forest_over
from swhen.wait.dataset import samples_of
from swhen.wait.samples import Floats, Indexes, Samples
from swhen.wait.serialization import pack, unpack

NAME = "correction"
RULE_ODDS = tuple(f"rules_p{horizon}" for horizon in HORIZONS)
"""In a snapshot, after its features: the odds before any correction."""
MIN_JOBS = 300
_INPUTS = (*INPUTS, "rules_log_odds", "rules_odds_so_far")
_TRIALS, _HELD_OUT_SHARE, _SUREST = 100_000, 0.25, 1e-3


class Correction:
    def __init__(self, trees: bytes, inputs: Sequence[str] = _INPUTS) -> None:
        self._trees, self._inputs = trees, inputs
        self._forest = forest_over(_INPUTS, read_model(trees), inputs)

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        """Each row has the features and then RULE_ODDS."""
        from swhen.wait.boosted.trees import grow_correction

        trials = trials_of(samples, _TRIALS)
        inputs = _inputs(*_split(samples), trials.row, trials.interval)
        return cls(grow_correction(inputs, trials, inputs[:, -2]))

    def predict(self, features: Floats, odds: Floats) -> Floats:
        rows, intervals = np.divmod(np.arange(odds.size), len(HORIZONS))
        inputs = _inputs(features, odds, rows, intervals)
        return curves_of(
            (inputs[:, -2] + self._forest.predict(inputs)).reshape(odds.shape).astype(float)
        )

    def to_bytes(self) -> bytes:
        return pack(self._inputs, {"trees": [np.frombuffer(self._trees, np.uint8)]})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        parts = unpack(data, _INPUTS, ["trees"])
        return cls(parts["trees"][0].tobytes(), parts["features"][0].tolist())


def learn(
    jobs: Sequence[Job], snapshots: Iterable[Snapshot], now: int
) -> tuple[Correction | None, str]:
    """A correction, if one that has not seen the latest jobs does better on them than none.

    The sentence is empty while the daemon has made too few forecasts to tell.
    """
    with_odds = (each for each in snapshots if each.names[-len(RULE_ODDS) :] == RULE_ODDS)
    samples = samples_of(jobs, with_odds, (*FEATURES, *RULE_ODDS)).as_of(now)
    if len(samples) < MIN_JOBS:
        return None, ""
    first = int(len(samples) * (1 - _HELD_OUT_SHARE))
    earlier, latest = samples.as_of(samples.seen[first]), samples.select(slice(first, None))
    if (
        min(np.count_nonzero(each.outcomes(HORIZONS[0])[0]) for each in (earlier, latest))
        < MIN_JOBS // 10
    ):
        return None, ""
    features, odds = _split(latest)
    ours, plain = (
        latest.brier_score(Correction.fit(earlier).predict(features, odds)),
        latest.brier_score(odds),
    )
    scores = f"Brier score on recent jobs {ours:.4f} against {plain:.4f}"
    if ours < plain:
        return Correction.fit(samples), f"trees now correct the roll-outs ({scores})"
    return None, f"the roll-outs do better uncorrected ({scores})"


def _split(samples: Samples) -> tuple[Floats, Floats]:
    return samples.features[:, : len(FEATURES)], samples.features[:, len(FEATURES) :]


def _inputs(
    features: Floats, odds: Floats, rows: Indexes, intervals: Indexes
) -> NDArray[np.float32]:
    by_then = odds[rows, intervals]
    before = np.where(intervals > 0, odds[rows, intervals - 1], 0)
    hazard = ((by_then - before + _SUREST**2) / (1 - before + 2 * _SUREST**2)).clip(
        _SUREST, 1 - _SUREST
    )
    inputs = inputs_of(features, rows, intervals), np.log(hazard / (1 - hazard)), before
    return np.column_stack(inputs).astype(np.float32)
