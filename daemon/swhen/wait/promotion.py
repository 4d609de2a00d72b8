"""Whether a newly fitted model takes over. Training and backtests both ask here."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import DAY
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.model import WaitModel
from swhen.wait.samples import Samples

MAX_AGE = 14 * DAY
"""A core this old gives way regardless: a few days' jobs cannot show all that it has missed."""
MIN_JUDGES = 20
_MAX_JUDGES = 20_000


class Promotion(NamedTuple):
    """The model that is to serve after a training, and why."""

    model: WaitModel
    verdict: str
    """What became of the old model and why; empty if there was no contest."""


def retrain(kind: type[WaitModel], old: WaitModel | None, samples: Samples) -> Promotion:
    return promote(candidate(kind, samples), old, samples)


def candidate(kind: type[WaitModel], samples: Samples) -> WaitModel:
    """The slow part of a training. It needs no earlier model, so a backtest fits many at once."""
    return BoostedModel.core_of(samples) if kind is BoostedModel else kind.fit(samples)


def promote(new: WaitModel, old: WaitModel | None, samples: Samples) -> Promotion:
    """The model to serve from `samples.now` on, given a candidate.

    Boosted models are judged on the held-out jobs, without the trees that were grown on those.
    The bayes model learns from every job, which leaves none to judge it by: it is just replaced.
    """
    if not (
        isinstance(new, BoostedModel)
        and isinstance(old, BoostedModel)
        and old.known_until <= samples.now
    ):
        return Promotion(recalibrated(new, samples), "")
    old = old.recalibrated(samples)
    new = replace(new, scaling=old.scaling.tempered(), spread=old.spread).recalibrated(samples)
    if new.core_until - old.core_until >= MAX_AGE:
        return Promotion(new, "it replaces the old one, which was stale")

    judges = samples.latest(max(new.core_until, old.core_until), _MAX_JUDGES)
    if np.count_nonzero(judges.outcomes(HORIZONS[0])[0]) < MIN_JUDGES:
        return Promotion(new, "it replaces the old one, with too few recent jobs to compare them")
    ours, theirs = (brier_score(each.without_recent_trees(), judges) for each in (new, old))
    scores = f"Brier score on recent jobs {ours:.4f} against {theirs:.4f}"
    if ours <= theirs:
        return Promotion(new, f"it replaces the old one ({scores})")
    return Promotion(old, f"it is worse, so the old one stays, recalibrated ({scores})")


def recalibrated(model: WaitModel, samples: Samples) -> WaitModel:
    """What `retrain` gives when it keeps the old model, without the cost of a new one."""
    return model.recalibrated(samples) if isinstance(model, BoostedModel) else model


def brier_score(model: WaitModel, samples: Samples) -> float:
    return samples.brier_score(model.predict(samples.features))
