"""What the daemon knows of the cluster: changed by one thread, and looked at by many."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from swhen.history.store import Store
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.job_index import JobIndex
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.projection.causes import MaySee
from swhen.projection.projection import Projection
from swhen.wait.by_rules import RuleForecaster
from swhen.wait.forecaster import Forecaster, Models

_TURN_SECONDS = 0.002


class QueueSnapshot(NamedTuple):
    """All that one request reads: the cluster as of one poll, and the models."""

    forecaster: Forecaster
    site: Site
    limits: AccountingLimits
    job_index: JobIndex
    now: int
    age: float
    """Seconds since the queue was read."""
    projection: Projection | None = None
    """Only a live cluster has one. It follows `job_index` by the time that it takes to make."""

    @property
    def listed_jobs(self) -> JobIndex:
        """Those that users can ask about."""
        return self.projection.job_index if self.projection else self.job_index

    def forecast(
        self, submission: Submission, is_rough: bool = False, may_see: MaySee | None = None
    ) -> Forecast:
        if self.projection:
            rules = RuleForecaster(self.forecaster, self.projection, self.now)
            forecast = rules.forecast(submission, is_rough, may_see)
        else:
            forecast = self.forecaster.forecast(submission, self.now)
        return replace(forecast, snapshot_age=self.age)


class QueueUnavailableError(SwhenError):
    """The queue is not known well enough to answer from."""

    def __init__(self, forecast: Forecast) -> None:
        super().__init__(forecast.reason)
        self.forecast = forecast


class QueueCache(ABC):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._news = threading.Condition()
        self._last_pause = 0.0
        self.polled = 0
        """Every job submitted before this second is in the job index, unless it is long over."""
        self.listed = 0
        """The same for the jobs that users can ask about."""

    @contextmanager
    def locked(self) -> Iterator[QueueSnapshot]:
        """Nothing changes inside, and the plugin waits: stay no longer than a few forecasts."""
        with self._lock:
            yield self.snapshot()

    @contextmanager
    def locked_yielding(self) -> Iterator[None]:
        """The lock, for one step of a long piece of work by the main thread. Python's locks are
        not fair, so now and then this steps aside to let answers in."""
        if time.monotonic() - self._last_pause > _TURN_SECONDS:
            time.sleep(_TURN_SECONDS / 4)
            self._last_pause = time.monotonic()
        with self._lock:
            yield

    def forecast(self, submission: Submission, may_see: MaySee | None = None) -> Forecast:
        try:
            with self._lock:
                return self.snapshot().forecast(submission, may_see=may_see)
        except QueueUnavailableError as error:
            return error.forecast

    def wait_for_poll(self, after: float, timeout: float) -> bool:
        with self._news:
            return self._news.wait_for(lambda: self.listed > after, timeout)

    def last_submission_of(self, user: str) -> float:
        """When the plugin last told of one; zero if it has not lately."""
        return 0

    @abstractmethod
    def snapshot(self) -> QueueSnapshot:
        """Raises QueueUnavailableError. Its forecaster may be used only under `locked`."""

    @abstractmethod
    def age(self) -> float | None:
        """Seconds since the queue was read, if it has been."""

    @abstractmethod
    def adopt_models(self, models: Models, store: Store) -> None:
        """Swap them in between two answers. An old one stays if it has no successor."""

    def catch_up(self) -> None:  # noqa: B027 - optional
        """Waits a moment, if that lets the latest submissions count in a forecast."""

    def _announce(self, listed: int) -> None:
        with self._news:
            self.listed = listed
            self._news.notify_all()
