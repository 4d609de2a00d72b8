"""Answers from a store, with no daemon: as of the history's last submission."""

import os
from dataclasses import replace
from pathlib import Path

from swhen.advice.options import advise
from swhen.advice.ranges import with_ranges
from swhen.features.snapshots import add_companions
from swhen.history.store import open_store
from swhen.jobs.advice import Advice
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.submission import Submission
from swhen.jobs.users import user_name
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.forecaster import Forecaster
from swhen.wait.model import MIN_JOBS
from swhen.wait.registry import DEFAULT_MODEL, MODELS


class OfflineBackend:
    def __init__(self, db: Path, model: str | None) -> None:
        if model and model not in MODELS:
            raise SwhenError(f"--model must be {' or '.join(MODELS)}, not {model!r}")
        with open_store(db) as store:
            trained = (name for name in (DEFAULT_MODEL, *MODELS) if store.models.trained(name))
            model = model or next(trained, DEFAULT_MODEL)
            self._forecaster, self._now = Forecaster.at_last_submission(store, model)
            add_companions(self._forecaster.state, store.jobs.running_companions(self._now))
        models, remedy = self._forecaster.models, f"run: swhen train --db {db} --model {model}"
        self._caveat = ""
        if models.why_no_wait_model:
            if model != BoostedModel.name or models.load_error:
                raise SwhenError(f"{models.why_no_wait_model}; {remedy}")
            self._forecaster.use(
                replace(models, wait=BoostedModel.untrained(), why_no_wait_model="")
            )
            self._caveat = (
                "these odds rest on this history's last queue and on other sites' logs; "
                f"with {MIN_JOBS} jobs or more, {remedy}"
            )

    def forecast(self, submission: Submission) -> Forecast:
        return with_ranges(self._without_ranges(submission), self._forecaster.draws)

    def _without_ranges(self, submission: Submission) -> Forecast:
        user = submission.user or user_name(os.getuid())
        forecast = self._forecaster.forecast(submission._replace(user=user), self._now)
        caveats = filter(None, [forecast.caveat, self._caveat])
        return replace(forecast, caveat="; ".join(caveats)) if forecast.wait else forecast

    def advise(self, submission: Submission) -> Advice:
        return advise(submission, self._forecaster, self._without_ranges)
