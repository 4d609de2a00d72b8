"""From a submission to a forecast: defaults, sanity, features, models."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from swhen.cluster.gauge import MEMORY
from swhen.cluster.state import QueueState
from swhen.history.inferred_site import infer_site
from swhen.history.store import Store
from swhen.jobs.curve import WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.events import Change, Event, timeline
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.job import Job, Request
from swhen.jobs.obstacles import obstacle
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission, partitions_for, to_request
from swhen.runtime import training as run_time_training
from swhen.runtime.model import RunTimeModel
from swhen.runtime.predictor import RunTimePredictor
from swhen.wait import training
from swhen.wait.catalogue import MODELS
from swhen.wait.model import WaitModel

_MAX_STRETCH = 2
"""A job more than this many times the largest in a log is outside what the log can speak for."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    """Those of a store that could be loaded."""

    wait: WaitModel | None
    run_time: RunTimeModel | None
    why_no_wait_model: str = ""

    @classmethod
    def load(cls, store: Store, name: str) -> Self:
        try:
            run_time = run_time_training.load(store)
        except SwhenError as error:
            _log.warning("%s", error)
            run_time = None
        try:
            wait = training.load(store, name)
        except SwhenError as error:
            return cls(None, run_time, str(error))
        return cls(wait, run_time, "" if wait else f"no {name} model has been trained yet")


class Forecaster:
    """Models, and the state that they read. Not for several threads at once."""

    def __init__(self, store: Store, model: str, site: Site) -> None:
        self.state = QueueState(site, MODELS[model].gauges)
        self._run_times = RunTimePredictor(None)
        self._latest_requests: dict[str, Request] = {}
        self.use(Models.load(store, model))

    @classmethod
    def at_last_submission(cls, store: Store, model: str) -> tuple[Self, int]:
        """A forecaster for the moment that a history's last job came, and that moment."""
        now = store.jobs.last_submission()
        if now is None:
            raise SwhenError("the history has no jobs; `swhen import LOG` adds some")
        jobs = store.jobs.read(active_since=now - training.TRAINING_SPAN)
        forecaster = cls(store, model, infer_site(store.site(), jobs))
        forecaster.replay((job for job in jobs if (job.end or now) >= now - MEMORY), until=now)
        return forecaster, now

    def use(self, models: Models) -> None:
        self.models, self._run_times.model = models, models.run_time

    def replay(self, jobs: Iterable[Job], until: float) -> None:
        """Advance to the moment `until`, when that second's submissions have just been made."""
        for event in timeline(jobs):
            if (event.time, event.change) > (until, Change.QUEUED):
                break
            self.apply(event)

    def apply(self, event: Event) -> None:
        self.state.apply(event)
        self._run_times.apply(event)
        self._latest_requests[event.job.request.user] = event.job.request

    def requests(self, submission: Submission) -> list[Request]:
        """One for each partition, with defaults. Account and QOS are by default the last used."""
        latest = self._latest_requests.get(submission.user, Request())
        submission = submission._replace(
            account=submission.account or latest.account, qos=submission.qos or latest.qos
        )
        site = self.state.site
        return [to_request(submission, name, site) for name in partitions_for(submission, site)]

    def forecast(self, submission: Submission, now: int) -> Forecast:
        """A job with several partitions gets, at each horizon, the best of their odds: it starts
        at least as soon as in any one of them."""
        site, requests = self.state.site, self.requests(submission)
        obstacles = [obstacle(request, site, submission) for request in requests]
        if all(obstacles):
            return Forecast(Status.CANNOT_RUN, now, "; ".join(obstacles))
        requests = [request for request, bar in zip(requests, obstacles, strict=True) if not bar]
        if submission.deferral:
            return Forecast(Status.DEFERRED, now, submission.deferral)
        if (model := self.models.wait) is None:
            return Forecast(Status.TOO_LITTLE_HISTORY, now, self.models.why_no_wait_model)
        if reason := _beyond_the_history(requests[0], site):
            return Forecast(Status.TOO_LITTLE_HISTORY, now, reason)

        curves = model.predict(np.array([self.state.features(r, now) for r in requests]))
        request = requests[int(curves.sum(axis=1).argmax())]
        wait = WaitCurve(tuple(curves.max(axis=0).tolist()))
        run_time = self._run_times.predict(request, now)
        return Forecast(Status.OK, now, "", request, wait, run_time, model.name)


def _beyond_the_history(request: Request, site: Site) -> str:
    largest, cpus = site.largest_job_cpus, request.cpus or 1
    if largest and cpus > _MAX_STRETCH * largest:
        return f"the largest job in the history has {largest:,} CPUs, far from {cpus:,}"
    return ""
