"""What `swhen.client.Client` is asked, answered with no daemon: from the cache, if it can be."""

import os
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from swhen.jobs.advice import Accuracy, Advice, Outlook, Outlooks
from swhen.jobs.errors import UnavailableError
from swhen.jobs.forecast import Forecast
from swhen.jobs.resizing import Size
from swhen.jobs.submission import Submission
from swhen.jobs.wait_map import WaitMap
from swhen.service.direct.cache import LIFETIME, cached

if TYPE_CHECKING:
    from swhen.service.direct.answers import DirectAnswers

_T = TypeVar("_T")


class DirectClient:
    """A call raises UnavailableError if Slurm cannot be asked."""

    def __init__(self, folder: Path) -> None:
        """`folder` is where `swhen learn` keeps histories."""
        self._folder, self._asked = folder, time.time()

    def forecast(self, submission: Submission) -> Forecast:
        return self._ask(("forecast", submission), lambda: self._answers.forecast(submission))

    def advise(self, submission: Submission) -> Advice:
        return self._ask(("advise", submission), lambda: self._answers.advise(submission))

    def jobs(self, user: str = "", with_running: bool = True, offset: int = 0) -> Outlooks:
        asked = user, with_running, offset
        return self._ask(("jobs", asked), lambda: self._answers.jobs(*asked))

    def job(self, job_id: int, task: int | None = None) -> Outlook:
        return self._ask(("job", job_id, task), lambda: self._answers.job(job_id, task))

    def wait_map(self, user: str = "") -> WaitMap:
        return self._ask(("map", user), lambda: self._answers.wait_map(user))

    def sizes(self, job_id: int) -> list[Size]:
        """Only a daemon records them."""
        return []

    def accuracy(self, days: float | None = None) -> Accuracy:
        raise UnavailableError("only swhend keeps a record of its forecasts, and none is installed")

    @cached_property
    def _answers(self) -> "DirectAnswers":
        """Imported late, since that takes longer than an answer from the cache."""
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Login nodes cap a user's threads.
        from swhen.service.direct.answers import DirectAnswers

        return DirectAnswers(self._folder, self._asked)

    def _ask(self, question: object, answer: Callable[[], _T]) -> _T:
        def make() -> tuple[float, _T]:
            answered = answer()
            return self._answers.moment, answered

        return cached((self._folder, question), self._asked - LIFETIME, make)
