"""What the daemon knows of the cluster: changed by one thread, and looked at by many.

A question reads a snapshot, which does not change. Only the forecaster's state does, so a question
takes the lock for each look at that, and for nothing else. The plugin gets the lock before anyone,
and keeps it for its whole answer, so that others stop at their next look and leave it the GIL.
"""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import NamedTuple

from swhen.advice.ranges import with_ranges
from swhen.history.store import Store
from swhen.jobs.associations import AccountingLimits
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.job_index import JobIndex
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission
from swhen.projection.causes import MaySee
from swhen.projection.projection import Projection
from swhen.service.priority_lock import PriorityLock
from swhen.wait.by_rules import RuleForecaster
from swhen.wait.forecaster import Forecaster, Models

_PATIENCE = 0.001
"""For how many seconds a long change keeps a question waiting."""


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
        self.lock = PriorityLock()
        self._news = threading.Condition()
        self.polled = 0
        """Every job submitted before this second is in the job index, unless it is long over."""
        self.listed = 0
        """The same for the jobs that users can ask about."""

    @contextmanager
    def locked(self) -> Iterator[QueueSnapshot]:
        """Nothing changes inside, and the plugin waits: stay no longer than a few forecasts."""
        with self._locked():
            yield self.snapshot()

    def locked_first(self) -> AbstractContextManager[None]:
        """The lock, for the plugin."""
        return self.lock.held(-math.inf)

    def forecast(self, submission: Submission, may_see: MaySee | None = None) -> Forecast:
        try:
            snapshot = self.snapshot()
            forecast = snapshot.forecast(submission, may_see=may_see)
            return with_ranges(forecast, snapshot.forecaster.draws)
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
        """Raises QueueUnavailableError."""

    @abstractmethod
    def age(self) -> float | None:
        """Seconds since the queue was read, if it has been."""

    @abstractmethod
    def adopt_models(self, models: Models, store: Store) -> None:
        """Swap them in between two answers. An old one stays if it has no successor."""

    def is_about_to_catch_up(self) -> bool:
        """Whether a moment's wait would let the latest submissions count in a forecast."""
        return False

    def catch_up(self) -> None:  # noqa: B027 - optional
        """Waits for that."""

    def _locked(self) -> AbstractContextManager[None]:
        return self.lock.held(time.monotonic())

    def _give_way(self) -> None:
        """Under the lock, between two steps of a long change."""
        self.lock.give_way(time.monotonic() - _PATIENCE)

    def _announce(self, listed: int) -> None:
        with self._news:
            self.listed = listed
            self._news.notify_all()
