import numpy as np
import pytest

from swhen.wait.boosted.hazards import Trials
from swhen.wait.boosted.scaling import Scaling
from swhen.wait.calibration import equal_frequency_bins, rising


def test_bins_hold_equally_many_scores_and_never_claim_certainty():
    scores = np.arange(16.0)
    edges, rates = equal_frequency_bins(scores, scores >= 8)
    assert edges.tolist() == [8]
    assert rates == pytest.approx([0.5 / 9, 8.5 / 9])


def test_equal_scores_share_a_bin():
    edges, rates = equal_frequency_bins(np.ones(99), np.arange(99) < 33)
    assert (edges.tolist(), rates.tolist()) == ([], [33.5 / 100])


def test_only_a_falling_curve_is_repaired():
    curves = np.array([[0.1, 0.6, 0.4, 0.9], [0.1, 0.2, 0.2, 1.0]])
    assert rising(curves) == pytest.approx(np.array([[0.1, 0.5, 0.5, 0.9], curves[1]]))


def overconfident(size, seed):
    """Margins and trials whose true log odds are half the margin, less one."""
    random = np.random.default_rng(seed)
    margins, intervals = random.normal(0, 3, size), random.integers(0, 15, size)
    started = random.random(size) < 1 / (1 + np.exp(1 - margins / 2))
    return margins, Trials(np.arange(size), intervals, started, np.ones(size))


def test_scaling_settles_on_the_truth_as_outcomes_arrive():
    scaling = Scaling()
    for day in range(15):
        scaling = scaling.updated(*overconfident(10_000, day))
    assert scaling.slope == pytest.approx(0.5, abs=0.03)
    assert scaling.offsets == pytest.approx([-1] * 15, abs=0.15)


def test_a_few_outcomes_hardly_move_it():
    scaling = Scaling(0.8, (0.3,) * 15).updated(*overconfident(3, 0))
    assert scaling.slope == pytest.approx(0.8, abs=0.01)
    assert scaling.offsets == pytest.approx([0.3] * 15, abs=0.03)


def test_only_a_mild_scaling_is_handed_on():
    mild = Scaling(0.9, (-0.2,) * 15)
    assert mild.tempered() == mild
    assert Scaling(-1, (3,) * 15).tempered() == Scaling(0.85, (0.5,) * 15)
