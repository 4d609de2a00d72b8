from dataclasses import replace

import numpy as np
import pytest

from swhen.jobs.units import DAY
from swhen.wait.boosted.inputs import FEATURES
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.promotion import MAX_AGE, retrain
from wait.synthetic_samples import rows_for, true_curves, two_speeds

SWAPPED = (20_000, 200)
BOTH = rows_for(FEATURES, [1, 2])


@pytest.fixture(scope="module")
def old():
    return BoostedModel.fit(two_speeds(FEATURES, 6, 1500).as_of(6 * DAY))


def misleading(days):
    """All but the last two days are the wrong way round, and only those are held out."""
    truth, lie = (two_speeds(FEATURES, days, 1500, means) for means in [(200, 20_000), SWAPPED])
    start = np.where(truth.seen >= (days - 2) * DAY, truth.start, lie.start)
    return replace(truth, start=start).as_of(days * DAY)


def test_a_better_model_takes_over(old):
    model, verdict = retrain(
        BoostedModel, old, two_speeds(FEATURES, 12, 2000, SWAPPED).as_of(12 * DAY)
    )
    assert verdict.startswith("it replaces the old one (Brier score on recent jobs 0.0")
    assert np.abs(model.predict(BOTH) - true_curves(SWAPPED)).mean() < 0.04


def test_a_worse_model_does_not(old):
    model, verdict = retrain(BoostedModel, old, misleading(12))
    assert verdict.startswith("it is worse, so the old one stays")
    assert (model.trees[0], model.known_until) == (old.trees[0], 12 * DAY)


def test_a_stale_model_gives_way_even_to_a_worse_one(old):
    model, verdict = retrain(BoostedModel, old, misleading(7 + MAX_AGE // DAY))
    assert verdict == "it replaces the old one, which was stale"
    assert model.trees[0] != old.trees[0]


def test_without_recent_jobs_the_new_model_wins(old):
    _, verdict = retrain(BoostedModel, old, two_speeds(FEATURES, 6, 200).as_of(12 * DAY))
    assert verdict == "it replaces the old one, with too few recent jobs to compare them"


def test_a_model_that_has_seen_the_future_is_dropped(old):
    model, _ = retrain(BoostedModel, old, two_speeds(FEATURES, 6, 200).as_of(3 * DAY))
    assert model.known_until == 3 * DAY


def test_recalibration_follows_a_queue_that_slows_down(old):
    slower = (600, 60_000)
    samples, model = two_speeds(FEATURES, 26, 26_000, slower), old
    for day in range(10, 27, 4):
        model = model.recalibrated(samples.as_of(day * DAY))
    before, after = (
        np.abs(each.predict(BOTH) - true_curves(slower)).mean() for each in (old, model)
    )
    assert after < before / 2
    assert model.recalibrated(samples.as_of(26 * DAY)) is model


def test_recent_trees_pick_up_a_change_for_some_jobs_within_days(old):
    changed = (200, 200)
    model = old.recalibrated(two_speeds(FEATURES, 8, 16_000, changed).as_of(8 * DAY))
    with_them, without = (
        np.abs(each.predict(BOTH) - true_curves(changed))[1].mean()
        for each in (model, model.without_recent_trees())
    )
    assert model.trees[0] == old.trees[0]
    assert with_them < 0.8 * without


def test_a_new_core_inherits_what_was_learnt_of_the_tails(old):
    samples = two_speeds(FEATURES, 12, 2000, SWAPPED).as_of(12 * DAY)
    model, _ = retrain(BoostedModel, replace(old, spread=0.8), samples)
    assert model.trees[0] != old.trees[0]
    assert model.spread == pytest.approx(0.8, abs=0.2)
