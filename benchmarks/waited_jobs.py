"""Score forecasts for jobs that have already waited, against their first forecast renormalised.

Each job in the later half of a log is asked about at a random age, if it is still waiting then.
"""

import argparse
from pathlib import Path

import numpy as np

from swhen.evaluation.backtest.wait_backtest import default_retrain_period, models_in_turn
from swhen.history.formats import read_log
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.units import DAY
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.dataset import collect
from swhen.wait.remaining_wait import renormalised


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument(
        "--retrain-days", type=float, default=default_retrain_period(BoostedModel) / DAY
    )
    args = parser.parse_args()

    jobs, site = read_log(args.log)
    first = len(jobs) // 2
    samples = collect(BoostedModel, jobs, site, keep_from=first)
    results = (samples.job >= first) & np.isfinite(samples.start)
    later = np.flatnonzero(results & (samples.waited > 0))
    asked = np.flatnonzero(np.isin(samples.job, samples.job[later]))

    curves = np.empty((len(samples), len(HORIZONS)))
    began, period = jobs[first].submit, round(args.retrain_days * DAY)
    for model, rows in models_in_turn(BoostedModel, samples, asked, began, period):
        curves[rows] = model.predict(samples.features[rows])

    at_submission = {
        samples.job[row]: WaitCurve(tuple(curves[row])) for row in asked if not samples.waited[row]
    }
    again = [WaitCurve(tuple(curves[row])) for row in later]
    aged = [renormalised(at_submission[samples.job[row]], samples.waited[row]) for row in later]
    ways = {"asked again": again, "renormalised": aged}
    truth = (samples.start - samples.seen)[later, None] < HORIZONS
    print(f"{len(later):,} waiting jobs")
    for name, answers in ways.items():
        odds = np.array([curve.probabilities for curve in answers])
        print(f"{name:>12}  Brier {np.mean((odds - truth) ** 2):.4f}")


if __name__ == "__main__":
    main()
