"""Answers from a store, with no daemon: as of the history's last submission."""

import os
from pathlib import Path

from swhen.advice.options import advise
from swhen.features.snapshots import add_companions
from swhen.history.store import open_store
from swhen.jobs.advice import Advice
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.submission import Submission
from swhen.jobs.users import user_name
from swhen.wait.forecaster import Forecaster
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
        if reason := self._forecaster.models.why_no_wait_model:
            raise SwhenError(f"{reason}; run: swhen train --db {db} --model {model}")

    def forecast(self, submission: Submission) -> Forecast:
        user = submission.user or user_name(os.getuid())
        return self._forecaster.forecast(submission._replace(user=user), self._now)

    def advise(self, submission: Submission) -> Advice:
        return advise(submission, self._forecaster, self.forecast)
