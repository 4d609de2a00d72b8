"""The training experiments of BoostedSOSA, and one of ours, on a job log.

The features and trees are swhen's. Figures are mean absolute errors of run times, in seconds.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from swhen.forest import FixedForest
from swhen.history.formats import read_log
from swhen.jobs.units import DAY
from swhen.runtime import trees
from swhen.runtime.drift import has_shifted
from swhen.runtime.estimates import from_multiples, from_trees, mean_error, sums
from swhen.runtime.features import UNKNOWN
from swhen.runtime.model import forest_of
from swhen.runtime.retraining import retrain
from swhen.runtime.samples import RunTimeSamples

WINDOWS = 10
CORE_WINDOWS = 3
GAUSSIANS = [(0.5, 0), (0.8, 0), (1, 0), (1, 0.25), (1, 0.5), (2, 0.25), (3, 0)]
ABRUPT_FACTORS = [0.2, 1, 5]
DAYS_BEFORE_SHIFT = 3
DAYS_AFTER_SHIFT = 14
MOST_JOBS_FOR_RIVALS = 20_000


class Windows:
    """A log in ten equal parts by submission, and the cores fitted on the first three."""

    def __init__(self, jobs):
        self.samples = RunTimeSamples.of(jobs)
        self.partitions = tuple(dict.fromkeys(self.samples.partition))
        usable = (self.samples.run_time >= 0) & (self.samples.reference > 0)
        self.rows = np.array_split(np.flatnonzero(usable & ~self.samples.interrupted), WINDOWS)
        self.opens = [jobs[rows[0]].submit for rows in self.rows]
        self.early = self.known(0, CORE_WINDOWS)
        self.core = trees.fit_core(self.early, self.partitions)
        self.large_core = trees.fit_core(self.early, self.partitions, FixedForest.MAX_TREES)

    def __getitem__(self, window):
        return self.samples[self.rows[window]]

    def known(self, first, window):
        """The jobs from window `first` on that had ended when `window` opened."""
        earlier = self.samples[np.concatenate(self.rows[first:window])]
        return earlier.by_end().ended(before=self.opens[window])

    def error(self, test, *models):
        multiples = sums(forest_of(*models), self.partitions, test)
        return mean_error(from_multiples(multiples, test), test)

    def error_of_add(self, latest, test):
        return self.error(test, self.core, trees.fit_recent(self.core, latest, self.partitions))


def chronological(windows):
    """Update on window T-1 and score on T. The baselines learn from the core's windows."""
    linear = fit_rival(make_pipeline(StandardScaler(), Ridge()), windows.early)
    forest = RandomForestRegressor(50, min_samples_leaf=10, max_features=0.3, random_state=0)
    forest = fit_rival(forest, windows.early)
    rows = {}
    for number in range(CORE_WINDOWS, WINDOWS):
        test, latest = windows[number], windows.known(number - 1, number)
        recent_only = trees.fit_core(latest, windows.partitions, FixedForest.MAX_TREES)
        rows[str(number + 1)] = {
            "CORE 64": windows.error(test, windows.core),
            "CORE 128": windows.error(test, windows.large_core),
            "ADD": windows.error_of_add(latest, test),
            "RECENT-ONLY": windows.error(test, recent_only),
            "Linear": mean_error(linear(test), test),
            "Forest": mean_error(forest(test), test),
            "Average": mean_error(windows.early.run_time.mean().clip(1, test.limit), test),
        }
    means = {name: np.mean([row[name] for row in rows.values()]) for name in rows[str(WINDOWS)]}
    return rows | {"mean": means}


def fit_rival(estimator, samples):
    """Fit to the same multiples as the trees, and return a function that predicts seconds."""

    def columns(samples):
        unknown = samples.features == UNKNOWN
        return np.hstack([np.where(unknown, 0, samples.features), unknown])

    samples = samples.thinned(MOST_JOBS_FOR_RIVALS)
    weight = "ridge__sample_weight" if hasattr(estimator, "steps") else "sample_weight"
    estimator.fit(columns(samples), trees.multiples(samples), **{weight: trees.weights(samples)})
    return lambda test: from_multiples(estimator.predict(columns(test)), test)


def gaussian(windows):
    """Scale the run times of the last two windows by synthetic factors that no feature shows."""
    random = np.random.default_rng(0)

    def shifted(samples, mean, deviation):
        factors = random.normal(mean, deviation, len(samples)).clip(0)
        return replace(
            samples, run_time=samples.run_time * factors, limit=samples.limit * max(1, mean)
        )

    rows = {}
    for shift in GAUSSIANS:
        latest = shifted(windows.known(WINDOWS - 2, WINDOWS - 1), *shift)
        test = shifted(windows[WINDOWS - 1], *shift)
        rows["N({}, {})".format(*shift)] = {
            "CORE 64": windows.error(test, windows.core),
            "ADD": windows.error_of_add(latest, test),
        }
    return rows


def abrupt(windows):
    """Ours: the daemon's daily retraining through a synthetic shift that no feature shows."""
    ended, moment = windows.samples.by_end(), windows.opens[WINDOWS // 2]
    rows = {}
    for factor in ABRUPT_FACTORS:
        factors = np.where(ended.end >= moment, factor, 1)
        history = replace(ended, run_time=ended.run_time * factors, limit=ended.limit * factors)
        through = partial(error_after, history, moment)
        rows[f"x {factor}"] = {"ADD": through(lambda *_: False), "With reset": through(has_shifted)}
    return rows


def error_after(history, moment, detect_shift):
    model, errors = None, []
    for day in range(-DAYS_BEFORE_SHIFT, DAYS_AFTER_SHIFT):
        now = moment + day * DAY
        model = retrain(model, history.ended(before=now), detect_shift).model
        if day >= 0:
            today = history.ended(now, now + DAY)
            errors.append(np.abs(from_trees(model, today) - today.run_time))
    return np.concatenate(errors).mean()


def show(title, heading, rows):
    table = Table(heading, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for name in next(iter(rows.values())):
        table.add_column(name, justify="right")
    for label, errors in rows.items():
        table.add_row(label, *(f"{error:,.0f}" for error in errors.values()))
    Console(width=100).print(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="SWF or `sacct -P`, of some thousands of jobs")
    windows = Windows(read_log(parser.parse_args().log, None)[0])
    show("Ten chronological windows", "Window", chronological(windows))
    show("Gaussian shifts (synthetic)", "Factor", gaussian(windows))
    show(f"{DAYS_AFTER_SHIFT} days after a shift (synthetic)", "Factor", abrupt(windows))


if __name__ == "__main__":
    main()
