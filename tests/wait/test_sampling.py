import numpy as np
import pytest

from features.queues import LOG, NOW, job, random_history
from swhen.history.snapshot_table import Snapshot
from swhen.jobs.job import State
from swhen.wait.bayes import BayesModel
from swhen.wait.boosted.inputs import FEATURES
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.dataset import collect
from swhen.wait.sampling import burst_weight, draw, stable_random
from wait.synthetic_samples import NEVER


def test_a_burst_weighs_less_and_less():
    jobs = [*(job(5000) for _ in range(16)), job(5000, user="bob"), job(0)]
    assert burst_weight(jobs)[[0, 3, 15, 16, 17]].tolist() == [1, 1, 0.5, 1, 1]


def test_stable_random_numbers_are_uniform_and_unrelated_between_purposes():
    jobs = random_history(0, jobs=3000)
    lots = np.array([[stable_random(job, purpose) for job in jobs] for purpose in "ab"])
    assert np.sort(lots[0]) == pytest.approx(np.linspace(0, 1, 3000), abs=0.03)
    assert abs(np.corrcoef(lots)[0, 1]) < 0.06


def test_a_draw_stands_for_the_whole():
    random = np.random.default_rng(0)
    weights = random.exponential(size=50_000) ** 2
    rows, drawn = draw(weights, random.random(50_000), 5000)
    assert len(rows) == 5000
    assert drawn.sum() == pytest.approx(weights.sum(), rel=0.03)


def test_a_small_set_is_drawn_whole_but_for_what_weighs_nothing():
    rows, weights = draw(np.array([2.0, 0, 1]), np.full(3, 0.5), 3)
    assert (rows.tolist(), weights.tolist()) == ([0, 2], [2, 1])


def test_each_fate_becomes_times():
    held = job(60)._replace(eligible=None)
    lost = job(50)._replace(state=State.UNKNOWN)
    samples = collect(BayesModel, [job(90, 80), job(70, None, 5), held, lost, job(40)], LOG)
    assert (NOW - samples.seen).tolist() == [90, 70, 60, 50, 40]
    assert (NOW - samples.start).tolist() == [80, *[-NEVER] * 4]
    assert (NOW - samples.abandoned).tolist() == [-NEVER, 5, 60, 50, -NEVER]


def test_second_looks_are_of_jobs_that_were_still_waiting():
    samples = collect(BoostedModel, random_history(0), LOG)
    later = samples.select(samples.waited > 0)
    assert len(later) > 50
    assert (later.seen <= np.minimum(later.start, later.abandoned)).all()
    assert (later.features[:, FEATURES.index("waited")] == later.waited).all()
    assert (np.diff(samples.seen) >= 0).all()


def test_a_long_history_is_sampled_with_true_features(monkeypatch):
    jobs = random_history(0)
    whole = collect(BayesModel, jobs, LOG)
    monkeypatch.setattr(BayesModel, "max_jobs", 50)
    some = collect(BayesModel, jobs, LOG, keep_from=300)
    assert (np.count_nonzero(some.job < 300), np.count_nonzero(some.job >= 300)) == (50, 100)
    assert some.features.tolist() == whole.features[np.isin(whole.job, some.job)].tolist()


def test_the_daemons_snapshots_are_preferred():
    edited = job(90, 80, time_limit=60)
    seen = Snapshot(edited.key, edited.eligible, ("time_requested",), (7200,))
    samples = collect(BoostedModel, [edited], LOG, snapshots=[seen])
    assert samples.features[0, FEATURES.index("time_requested")] == 7200
