import numpy as np
import pytest

from features.queues import NOW
from swhen.evaluation.backtest.wait_backtest import predict_forward, predict_shuffled
from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
from swhen.history.formats import read_log
from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import DAY
from swhen.wait.bayes import BayesModel
from swhen.wait.boosted.model import BoostedModel

JOBS = synthesize(EXAMPLE_SITE, days=6, seed=0, end=NOW)
FIRST = len(JOBS) // 3


def forward(kind, jobs, site=EXAMPLE_SITE, first=FIRST, every=2 * DAY):
    batches = []
    curves = predict_forward(kind, jobs, site, first, every, batches.append)
    assert sum(batches) == len(curves) == len(jobs) - first
    return curves


def brier(curves, jobs):
    return np.mean((curves - (np.array([job.wait for job in jobs])[:, None] < HORIZONS)) ** 2)


def delayed_after(job, now):
    start, end = (time + DAY * (time >= now) for time in (job.start, job.end))
    return job._replace(start=start, end=end)


@pytest.mark.parametrize("kind", [BoostedModel, BayesModel])
def test_no_prediction_depends_on_how_the_log_goes_on(kind):
    cut = len(JOBS) * 9 // 10
    short = [delayed_after(job, JOBS[cut - 1].submit) for job in JOBS[:cut]]
    assert short != JOBS[:cut]
    assert forward(kind, short).tolist() == forward(kind, JOBS)[: cut - FIRST].tolist()


def test_shuffled_folds_beat_the_base_rate():
    curves = predict_shuffled(BayesModel, JOBS, EXAMPLE_SITE, lambda _: None)
    assert brier(curves, JOBS) < brier(curves.mean(axis=0), JOBS)


def test_boosted_beats_bayes_on_a_real_log(real_log):
    jobs, site = read_log(real_log("KTH"))
    jobs = [job for job in jobs[:5000] if job.wait is not None]
    boosted, bayes = (
        brier(forward(kind, jobs, site, 4000, 30 * DAY), jobs[4000:])
        for kind in (BoostedModel, BayesModel)
    )
    assert boosted < 0.8 * bayes
