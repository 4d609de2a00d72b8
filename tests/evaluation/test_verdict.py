"""The scorecard's errors of starts, and its opening words."""

import numpy as np
import pytest

from swhen.evaluation.backtest.predictions import Predictions
from swhen.evaluation.backtest.results import BacktestResults
from swhen.evaluation.backtest.scorecard import Scorecard
from swhen.evaluation.backtest.scores import StartScores
from swhen.evaluation.backtest.verdict import verdict
from swhen.jobs.curve import HORIZONS
from swhen.jobs.job import Job, Request, State

WAITS = np.tile([0, 700, 10_000, 100_000], 100)


def verdict_on(waits, said):
    """`said` turns the true outcomes into the model's odds."""
    jobs = [Job(n, 0, Request(), State.COMPLETED, 0, int(w), int(w)) for n, w in enumerate(waits)]
    truth = (waits[:, None] < HORIZONS).astype(float)
    curves = {"boosted": said(truth), "base_rate": np.tile(truth.mean(axis=0), (len(jobs), 1))}
    predictions = Predictions(jobs, curves, {}, np.full(len(jobs), np.nan))
    return verdict(Scorecard.of("log", predictions, BacktestResults.of(predictions)))


def test_a_start_is_near_within_a_factor_of_two_or_a_minute():
    scores = StartScores.of(np.array([30, 600, 600, 600.0]), np.array([0, 300, 1200, 1260.0]))
    assert scores == StartScores(397.5, 450, 0.75)


def test_true_odds_can_be_trusted():
    assert verdict_on(WAITS, lambda truth: truth) == (
        "On this log swhen's odds can be trusted, and tell users much more than a guess."
        " Its odds have 100% less error than the site's past averages would."
        " 100% of jobs started by the time given as 90% sure."
        " Of those that had to wait, 100% waited between half and twice the likely time."
    )


@pytest.mark.parametrize(
    ("waits", "said", "words"),
    [
        (WAITS, lambda truth: truth[::-1], "little that they could not guess. Its odds have"),
        (WAITS, lambda truth: 0.2 + 0.8 * truth, "cannot be taken at their word"),
        (WAITS[:40], lambda truth: truth, "Too few jobs to judge by: 40 were scored"),
        (WAITS * 0, lambda truth: truth, "little to forecast in this log: only 0 of 400"),
    ],
)
def test_the_verdict_says_when_they_cannot(waits, said, words):
    assert words in verdict_on(waits, said)
