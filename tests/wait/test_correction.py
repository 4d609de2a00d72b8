"""The trees that correct the roll-outs, on synthetic forecasts and outcomes."""

import random

import numpy as np
import pytest

from support import job
from swhen.history.snapshot_table import Snapshot
from swhen.history.store import open_store
from swhen.projection.odds import Odds
from swhen.wait import correction, training
from swhen.wait.boosted.inputs import FEATURES
from swhen.wait.forecaster import Models

GPUS, START = FEATURES.index("gpus"), 1_800_000_000


def features(gpus):
    row = np.zeros((1, len(FEATURES)))
    row[0, GPUS] = gpus
    return row


def rules(wait):
    return Odds.of(np.full(4, float(wait)), 0, 0).doubted(None, 0.04, 0)


def record(count, stretch):
    """Jobs with GPUs wait `stretch` times as long as the roll-outs said."""
    rng, jobs, snapshots = random.Random(1), [], []
    for number in range(count):
        gpus, said, submit = number % 2, rng.choice((170, 700, 2700)), START + 900 * number
        start = submit + round(said * (stretch if gpus else 1) * rng.uniform(0.95, 1.05))
        jobs.append(job(number, submit, start, start + 60, gpus=gpus))
        values = *features(gpus)[0], *rules(said).at_horizons
        snapshots.append(Snapshot(jobs[-1].key, submit, (*FEATURES, *correction.RULE_ODDS), values))
    return jobs, snapshots


def median(trees, gpus, said):
    odds = rules(said)
    return (
        odds.corrected(trees.predict(features(gpus), odds.at_horizons[None])[0])
        .curve()
        .wait_at(0.5)
    )


def test_it_learns_whom_the_roll_outs_flatter_and_keeps_a_jam_that_it_never_saw():
    trees, verdict = correction.learn(*record(1200, stretch=4), START + 10**7)
    assert verdict.startswith("trees now correct the roll-outs")
    assert median(trees, 0, 700) == pytest.approx(700, rel=0.1)
    assert median(trees, 1, 700) == pytest.approx(2800, rel=0.35)
    assert median(trees, 0, 90_000) > 60_000


def test_too_few_forecasts_teach_nothing():
    assert correction.learn(*record(100, stretch=4), START + 10**7) == (None, "")


def test_one_that_does_worse_on_the_latest_jobs_is_not_kept():
    (jobs, snapshots), (later, _) = record(1200, stretch=4), record(1200, stretch=1)
    trees, verdict = correction.learn(jobs[:900] + later[900:], snapshots, START + 10**7)
    assert (trees, verdict.partition(" (")[0]) == (None, "the roll-outs do better uncorrected")


def test_training_stores_it_for_the_daemon(tmp_path):
    jobs, snapshots = record(500, stretch=4)
    with open_store(tmp_path / "db", create=True) as store:
        store.jobs.add(jobs)
        store.snapshots.add(snapshots)
        assert "trees now correct" in training.train(store, "boosted")
        assert median(Models.load(store, "boosted").correction, 1, 700) > 1400
        assert Models.load(store, "bayes").correction is None
