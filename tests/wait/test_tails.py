import numpy as np
import pytest

from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.units import DAY, HOUR
from swhen.wait.boosted.tails import lengthened, next_spread
from wait.synthetic_samples import samples_of


def curve_of(mean_wait):
    return -np.expm1(-np.array([HORIZONS]) / mean_wait)


SLOW, QUICK = curve_of(10 * HOUR), curve_of(60)
BOUND = WaitCurve(tuple(SLOW[0])).wait_at(0.9)


def jobs_waiting(waits, abandoned=np.inf):
    return samples_of([0] * len(waits), waits, [abandoned] * len(waits))


def spread_after(samples, now, since=0):
    return next_spread(0.5, SLOW.repeat(len(samples), axis=0), samples.as_of(now), since)


def test_a_slow_job_gets_the_odds_of_hazards_that_share_an_unknown_factor():
    variance = 0.4 * (1 - SLOW[0, HORIZONS.index(3840)])
    factors = np.random.default_rng(0).gamma(1 / variance, variance, (100_000, 1))
    assert lengthened(SLOW, 0.4)[0] == pytest.approx(1 - ((1 - SLOW) ** factors).mean(0), abs=0.002)


def test_quick_jobs_and_certainties_keep_their_odds():
    curves = np.r_[QUICK, np.zeros((1, 15)), [[0] * 9 + [1] * 6]]
    assert lengthened(curves, 1) == pytest.approx(curves, abs=1e-6)


def learnt(variance):
    """The spread after 120 days of waits with this variance, and how often the bound then held."""
    random, spread, held = np.random.default_rng(1), 0.2, []
    for _ in range(120):
        waits = random.exponential(10 * HOUR, 200) / random.gamma(1 / variance, variance, 200)
        curve = lengthened(SLOW, spread)
        held.append(np.mean(waits < WaitCurve(tuple(curve[0])).wait_at(0.9)))
        spread = next_spread(spread, curve.repeat(200, axis=0), jobs_waiting(waits), 0)
    return spread, np.mean(held[60:])


@pytest.mark.parametrize("variance", [0.3, 0.6])
def test_the_bound_comes_true_as_outcomes_arrive(variance):
    assert learnt(variance)[1] == pytest.approx(0.9, abs=0.01)


def test_curves_that_are_true_come_to_be_left_alone():
    assert learnt(variance=1e-6)[0] < 0.01


def test_a_bound_counts_once_and_only_when_it_is_due():
    started = jobs_waiting([60] * 100)
    assert spread_after(started, now=BOUND - 1) == 0.5
    assert spread_after(started, now=BOUND + 1) < 0.5
    assert spread_after(started, now=BOUND + DAY, since=BOUND + 1) == 0.5


def test_a_cancelled_job_is_a_miss_only_if_it_outwaited_its_bound():
    assert spread_after(jobs_waiting([np.inf] * 100, abandoned=BOUND - 1), 9 * DAY) == 0.5
    assert spread_after(jobs_waiting([np.inf] * 100, abandoned=BOUND + 1), 9 * DAY) > 0.5
