"""Running a wait model, the run-time model and their rivals over a log."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed  # type: ignore[import-untyped]

from swhen.evaluation.backtest.base_rate import predict_base_rate
from swhen.evaluation.backtest.predictions import Predictions
from swhen.evaluation.backtest.run_time_backtest import predict_run_times
from swhen.evaluation.backtest.wait_backtest import (
    Progress,
    default_retrain_period,
    predict_forward,
    predict_shuffled,
)
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.jobs.units import DAY
from swhen.runtime.last_two import predict_each
from swhen.runtime.retraining import RETRAIN_PERIOD
from swhen.wait.bayes import BayesModel
from swhen.wait.model import MIN_JOBS, WaitModel
from swhen.wait.samples import Floats

Stage = Callable[[str, int], Progress]
"""Is told of each stage of the work, by its name and its number of jobs."""

_RIVAL_BUDGET = 1_200_000
"""Jobs times fits, for the bayes model when it is only there for comparison."""


def _unshown(done: int) -> None:
    pass


@dataclass(frozen=True)
class Backtest:
    """Predicts each of `jobs[first:]` with the model under test and with its baselines."""

    jobs: Sequence[Job]
    site: Site
    first: int
    kind: type[WaitModel]
    shuffled: bool = False
    retrain_every: int | None = None
    """None leaves each model its own schedule."""

    def run(self, stage: Stage = lambda name, jobs: _unshown) -> Predictions:
        """The model under test runs here, and meanwhile its rival and the run times elsewhere."""
        self._require_history()
        jobs, name = self.jobs[self.first :], self.kind.name
        period = self.retrain_every or default_retrain_period(self.kind)
        schedule = {} if self.shuffled else {name: period}
        progress = stage(f"waits, {name}", len(self.jobs if self.shuffled else jobs))
        last_two = np.array(predict_each(self.jobs)[self.first :], float)
        limits = np.array([job.request.time_limit for job in jobs], float)
        run_times, suggested = {"last_two": last_two, "limit": limits}, np.full(len(jobs), np.nan)
        if self.kind is BayesModel:
            curves = {name: self._curves(self.kind, period, progress)}
        else:
            rival_period, every = self._rival_period(), self.retrain_every or RETRAIN_PERIOD
            schedule |= {} if self.shuffled else {BayesModel.name: rival_period}
            schedule["the run-time trees"] = every
            others_done = stage("run times, and bayes", 1)
            others = Parallel(n_jobs=2, return_as="generator")(
                [
                    delayed(self._curves)(BayesModel, rival_period, _unshown),
                    delayed(predict_run_times)(self.jobs, self.first, every, _unshown),
                ]
            )
            curves = {name: self._curves(self.kind, period, progress)}
            curves[BayesModel.name], (medians, suggested) = others
            others_done(1)
            run_times = {"trees": np.where(np.isnan(medians), last_two, medians)} | run_times
        curves["base_rate"] = predict_base_rate(self.jobs, self.first)
        return Predictions(jobs, curves, run_times, suggested, self.shuffled, self._notes(schedule))

    def _require_history(self) -> None:
        began = math.inf if self.shuffled else self.jobs[self.first].submit
        started = sum(job.start is not None and job.start < began for job in self.jobs)
        if started < MIN_JOBS:
            when = "" if self.shuffled else f" before job {self.jobs[self.first].job_id}"
            raise SwhenError(
                f"too little history: a backtest needs {MIN_JOBS} jobs that started{when}, "
                f"not {started}"
            )

    def _curves(self, kind: type[WaitModel], every: int, progress: Progress) -> Floats:
        if self.shuffled:
            return predict_shuffled(kind, self.jobs, self.site, progress)[self.first :]
        return predict_forward(kind, self.jobs, self.site, self.first, every, progress)

    def _rival_period(self) -> int:
        fits = max(1, _RIVAL_BUDGET // len(self.jobs))
        span = self.jobs[-1].submit - self.jobs[self.first].submit
        affordable = math.ceil(span / fits / DAY) * DAY
        return max(affordable, self.retrain_every or default_retrain_period(BayesModel))

    def _notes(self, schedule: dict[str, int]) -> tuple[str, ...]:
        notes = []
        if self.shuffled:
            notes.append(
                "Waits are from 10 shuffled folds, as in Jancauskas et al. This flatters: each has "
                "seen the jobs just before and after the one that it is asked about."
            )
        if schedule:
            days = ", ".join(f"{every / DAY:g} for {name}" for name, every in schedule.items())
            notes.append(f"Days between fits: {days}.")
        if schedule.get(BayesModel.name, 0) > schedule.get(self.kind.name, math.inf):
            notes.append(
                "As a comparison, bayes is fitted less often; --model bayes tests it in full."
            )
        return tuple(notes)
