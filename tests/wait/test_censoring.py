import numpy as np
import pytest

from swhen.jobs.curve import HORIZONS
from swhen.wait.boosted.hazards import curves_of, trials_of
from wait.synthetic_samples import NEVER, samples_of


def trials(samples, **options):
    found = trials_of(samples, 100, **options)
    return list(zip(*(column.tolist() for column in found[:3]), strict=True))


def test_the_past_hides_later_jobs_and_outcomes():
    known = samples_of([0, 10, 20, 100], [99, 100, NEVER, 100], [NEVER, NEVER, 100, NEVER])
    known = known.as_of(100)
    assert known.start.tolist() == [99, NEVER, NEVER]
    assert known.abandoned.tolist() == [NEVER] * 3


def test_a_job_counts_only_once_the_horizon_has_passed_even_if_it_started():
    counts, in_time = samples_of([0, 0, 40, 41], [59, 60, NEVER, 42]).as_of(100).outcomes(60)
    assert counts.tolist() == [True, True, True, False]
    assert in_time[counts].tolist() == [True, False, False]


def test_a_cancelled_job_counts_for_the_horizons_that_it_outwaited():
    samples = samples_of([0], [NEVER], [130]).as_of(1000)
    assert [samples.outcomes(horizon)[0].item() for horizon in HORIZONS[:3]] == [True, True, False]
    assert trials(samples) == [(0, 0, False), (0, 1, False)]


def test_a_job_is_tried_in_each_interval_until_it_starts():
    samples = samples_of([0, 0], [59, 120]).as_of(1000)
    assert trials(samples) == [(0, 0, True), (1, 0, False), (1, 1, False), (1, 2, True)]


def test_a_start_in_an_unfinished_interval_is_not_yet_a_trial():
    assert trials(samples_of([0], [130]).as_of(239)) == [(0, 0, False), (0, 1, False)]


def test_each_trial_is_new_exactly_once():
    samples = samples_of([0, 50, 100], [500, 60, NEVER])
    early, late = trials(samples.as_of(240)), trials(samples.as_of(2000), since=240)
    assert sorted(early + late) == trials(samples.as_of(2000))


def test_hazards_recover_the_true_curve_despite_cancellations_and_a_short_history():
    random = np.random.default_rng(0)
    seen = np.sort(random.uniform(0, 10_000, 50_000))
    start, gave_up = (seen + random.exponential(mean, len(seen)) for mean in (1000, 5000))
    starts = start < gave_up
    samples = samples_of(seen, np.where(starts, start, NEVER), np.where(starts, NEVER, gave_up))
    found = trials_of(samples.as_of(10_000), 15 * len(seen))
    hazards = np.bincount(found.interval, found.started) / np.bincount(found.interval)
    curve = curves_of(np.log(hazards[:6] / (1 - hazards[:6])))
    assert curve == pytest.approx(1 - np.exp(-np.array(HORIZONS[:6]) / 1000), abs=0.025)


def test_extreme_log_odds_give_a_curve_within_bounds():
    assert curves_of(np.array([-1e4, 0, 0, 1e4])) == pytest.approx([0, 0.5, 0.75, 1])
