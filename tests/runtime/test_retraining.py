import json
from dataclasses import replace

import numpy as np
import pytest

from runtime.workloads import LIMIT, ORIGIN, ended, first_model
from swhen.jobs.units import DAY
from swhen.runtime import trees
from swhen.runtime.bound import RISK, choose_margin, needs, widen_margin
from swhen.runtime.drift import has_shifted
from swhen.runtime.estimates import from_trees, mean_error, medians, sums, upper_bounds
from swhen.runtime.fallback import last_two_habits
from swhen.runtime.features import NAMES
from swhen.runtime.retraining import retrain

TRAINED = ORIGIN + 20 * DAY


@pytest.fixture
def later():
    return ended(26).ended(since=TRAINED)


def scaled(samples, factor, since=0):
    return replace(samples, run_time=samples.run_time * np.where(samples.end >= since, factor, 1))


def test_the_model_fits_the_hardware():
    model = first_model()
    assert model.forest.n_trees <= 128
    assert model.forest.n_features == len(NAMES) + 1 <= 128
    for part in (model.core.trees, model.recent_trees):
        fitted = json.loads(part)["learner"]["gradient_booster"]["model"]["trees"]
        assert max(len(tree["left_children"]) for tree in fitted) <= 64


def test_the_trees_come_near_the_noise_and_far_below_the_last_two_rule(later):
    error = mean_error(medians(first_model(), later), later)
    assert error < 0.16 * later.run_time.mean()  # The noise alone accounts for 0.10.
    assert error < 0.25 * mean_error(later.last_two, later)


def test_the_upper_bound_holds_and_is_far_below_the_limit(later):
    bounds = upper_bounds(first_model(), later)
    assert np.mean(later.run_time > bounds) <= 0.05
    assert bounds.mean() < 2 * later.run_time.mean() < LIMIT / 4


def test_training_is_deterministic():
    assert retrain(None, ended(26).ended(before=TRAINED)).model == first_model()


@pytest.mark.parametrize("jobs", [0, 1, 199])
def test_too_little_history_gives_no_model(jobs):
    assert retrain(None, ended(26)[:jobs]) == (
        None,
        f"too little history: a run-time model needs 200 jobs that have ended, not {jobs}",
    )


def test_recent_trees_follow_a_drift_while_the_core_stays_frozen():
    old, drifted = first_model(), scaled(ended(26), 1.25, since=ORIGIN + 8 * DAY)
    new, sentence = retrain(old, drifted)
    assert sentence.startswith("updated the run-time model")
    assert new.core is old.core
    latest = drifted[-200:]
    old_error, new_error = (mean_error(from_trees(each, latest), latest) for each in (old, new))
    assert new_error < 0.8 * old_error


def test_a_worse_model_does_not_replace_the_old():
    old, history = first_model(), ended(26)
    misleading = np.where(history.end < TRAINED, 3, 1)
    new, sentence = retrain(old, replace(history, run_time=history.run_time * misleading))
    assert sentence.startswith("kept the run-time model: on the latest")
    assert (new.core, new.recent_trees) == (old.core, old.recent_trees)


def test_a_few_new_jobs_are_not_worth_a_round():
    old = first_model()
    history = ended(26)[: len(ended(26).ended(before=old.until)) + 10]
    assert retrain(old, history) == (old, "kept the run-time model: only 10 jobs are new to it")


def test_a_core_that_the_history_has_outgrown_is_renewed():
    small = retrain(None, ended(26)[:300]).model
    new, sentence = retrain(small, ended(26))
    assert sentence.startswith("renewed the run-time model")
    assert new.core.jobs > 3000


@pytest.mark.parametrize(("factor", "is_shift"), [(1, False), (1.2, False), (3, True), (0.3, True)])
def test_a_shift_is_told_from_a_drift(later, factor, is_shift):
    assert has_shifted(first_model(), scaled(later, factor)) is is_shift


def test_one_user_is_not_a_shift(later):
    odd = scaled(later[later.user == "user0"], 3)
    assert len(odd) >= 100
    assert not has_shifted(first_model(), odd)


def test_recent_trees_that_do_harm_are_a_shift(later):
    model = first_model()
    stale = trees.fit_recent(model.core.trees, scaled(ended(26), 1.4), model.partitions)
    assert has_shifted(replace(model, recent_trees=stale), later)


def test_a_reset_recovers_from_a_shift_sooner():
    old = first_model()
    history = scaled(ended(26), 0.3, since=old.until)
    known, tomorrow = history[:-200], history[-200:]
    reset, sentence = retrain(old, known)
    inert = retrain(old, known, detect_shift=lambda *_: False).model
    assert sentence.startswith("reset the run-time model after a shift")
    assert reset.last_shift == old.until
    with_reset, without = (mean_error(from_trees(m, tomorrow), tomorrow) for m in (reset, inert))
    assert with_reset < 0.6 * without


def test_the_last_two_rule_takes_over_only_where_it_has_been_better(later):
    exact = later.user == "user3"
    later = replace(later, last_two=np.where(exact, later.run_time, later.last_two))
    model = replace(first_model(), last_two_habits=last_two_habits(first_model(), later))
    assert model.last_two_habits == (("user3", LIMIT),)
    expected = np.where(exact, later.last_two, from_trees(model, later))
    assert medians(model, later).tolist() == expected.tolist()


def test_the_margin_grows_until_the_bound_holds(later):
    model, longer = first_model(), scaled(later, 2)
    widened = replace(model, margin=choose_margin(model, longer))
    assert np.mean(longer.run_time > upper_bounds(model, longer)) > 10 * RISK
    assert RISK / 2 < np.mean(longer.run_time > upper_bounds(widened, longer)) <= RISK


def test_the_risk_is_kept_among_the_very_jobs_whose_limits_are_shortened(later):
    model, is_open = first_model(), later.user == "user0"
    limit = np.where(is_open, later.limit, later.run_time + 1)
    is_slow = is_open & (np.arange(len(later)) % 4 == 0)
    later = replace(later, limit=limit, run_time=later.run_time * np.where(is_slow, 3, 1))

    def outrun(margin):
        return np.mean(
            (later.run_time > upper_bounds(replace(model, margin=margin), later))[is_open]
        )

    assert outrun(choose_margin(model, later)) > 0.1
    assert outrun(widen_margin(model, later)) <= 0.03


def test_an_interrupted_job_can_raise_the_margin_but_never_lower_it(later):
    model = first_model()
    bounds = later.reference * 2 ** sums(model.bound_forest, model.partitions, later)
    most = np.arange(len(later)) % 50 > 0
    stopped_early = replace(later, run_time=np.where(most, 1, 2 * bounds), interrupted=most)
    stopped_late = replace(later, run_time=2 * bounds, interrupted=np.ones(len(later), bool))
    assert choose_margin(model, stopped_early) == pytest.approx(1)
    assert choose_margin(model, stopped_late) == pytest.approx(1)


def test_jobs_that_time_out_are_never_told_to_ask_for_less():
    history = ended(26)
    cut = history.user == "user0"
    limit = np.where(cut, history.reference, history.limit)
    history = replace(history, limit=limit, run_time=np.where(cut, limit, history.run_time))
    history = replace(history, timed_out=cut)
    assert (needs(history[cut]) > 0).all()
    bounds = upper_bounds(retrain(None, history).model, history[cut])
    assert bounds.tolist() == limit[cut].tolist()
