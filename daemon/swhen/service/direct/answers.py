"""The daemon's answers, from one poll of the caller's own."""

import os
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from swhen.history.store import open_store
from swhen.jobs.advice import Advice, Outlook, Outlooks
from swhen.jobs.errors import UnavailableError
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.submission import Submission
from swhen.jobs.users import user_name
from swhen.jobs.wait_map import WaitMap
from swhen.jobs.wording import span
from swhen.service.api.auth import Caller
from swhen.service.api.handlers import RequestHandlers
from swhen.service.config import SlurmConfig
from swhen.service.direct import own_estimates
from swhen.service.direct.cache import LIFETIME, cached, forget
from swhen.service.direct.own_history import history_of
from swhen.service.queue.polled import PolledQueue
from swhen.service.status import StatusTracker
from swhen.service.workers.poller import Poll, Poller, PollFailure
from swhen.wait.by_rules import NO_HISTORY
from swhen.wait.registry import DEFAULT_MODEL

_RECALLED = 3000
"""Each command replays so many past jobs, where the daemon can afford far more once."""
_FORECASTS_A_SECOND = 1e9


class DirectAnswers:
    """Raises UnavailableError if Slurm cannot be asked."""

    def __init__(self, folder: Path, asked: float) -> None:
        self._folder, self._asked = folder, asked
        self._user = user_name(os.geteuid())
        self._caller = Caller(self._user, (self._user,), is_operator=True)
        self._read(self._asked - LIFETIME)

    def forecast(self, submission: Submission) -> Forecast:
        if self._hidden:
            reason = f"{self._hidden}; `sbatch --test-only` gives Slurm's own estimate"
            return Forecast(Status.PARTIAL_VIEW, int(self._asked), reason)
        return self._with_basis(self._handlers.forecast(self._caller, submission))

    def advise(self, submission: Submission) -> Advice:
        if self._hidden:
            return Advice((), self.forecast(submission))
        advice = self._handlers.advise(self._caller, submission)
        return replace(advice, as_put=self._with_basis(advice.as_put))

    def jobs(self, user: str, with_running: bool, offset: int) -> Outlooks:
        if self._hidden:
            return own_estimates.jobs(user or self._user, with_running, offset, self._hidden)
        listed = self._handlers.jobs(self._caller, user, with_running, offset)
        return replace(listed, note=self._basis)

    def job(self, job_id: int, task: int | None) -> Outlook:
        if self._hidden:
            return own_estimates.job(job_id, task, self._hidden)
        jobs = self._handlers.queue.snapshot().job_index.jobs
        if job_id > max((each.job_id for each in jobs), default=0):  # Newer than the poll?
            self._read(self._asked)
        if not self._handlers.queue.snapshot().listed_jobs.find(job_id, task):
            raise own_estimates.unknown(job_id, task)
        (outlook,) = self._handlers.job(self._caller, job_id, task).jobs
        return replace(outlook, forecast=self._with_basis(outlook.forecast))

    def wait_map(self, user: str) -> WaitMap:
        if self._hidden:
            raise UnavailableError(self._hidden)
        return replace(self._handlers.wait_map(self._caller, user), note=self._basis)

    def _read(self, since: float) -> None:
        poll, self._hidden = cached("poll", since, self._poll), ""
        self.moment = poll.moment if isinstance(poll, Poll) else self._asked
        if isinstance(poll, PollFailure):
            if poll.status is not Status.PARTIAL_VIEW:
                raise UnavailableError(
                    f"no swhend is installed, and Slurm cannot be asked: {poll.reason}"
                )
            self._hidden = "Slurm's PrivateData hides the queue from you, so there are no odds"
            return
        queue = PolledQueue(DEFAULT_MODEL, stale_after=float("inf"), recalled=_RECALLED)
        queue.projector.is_for_one_poll = True
        if poll.limits:
            queue.adopt(poll.limits)
        path = history_of(poll.site.name, self._folder)
        with (
            TemporaryDirectory() as scratch,
            open_store(path if path.exists() else Path(scratch, "db"), create=True) as store,
        ):
            queue.update(poll, store)
            learnt = store.meta("last_training")
        self._handlers = RequestHandlers(
            queue, None, StatusTracker(queue), path, _FORECASTS_A_SECOND
        )
        now, polled = time.time(), time.strftime("%H:%M:%S", time.localtime(poll.moment))
        history = f"what `swhen learn` saw {span(now - learnt)} ago" if learnt else ""
        self._basis = f"with no daemon, this rests on the queue at {polled}" + (
            f" and on {history}" if history else "; `swhen learn` would add the jobs' history"
        )

    def _poll(self) -> tuple[float, Poll | PollFailure]:
        """A failure is kept too."""
        forget(older_than=10 * LIFETIME)
        time.sleep(max(0, int(self._asked) + 1 - time.time()))  # A poll holds back its own second.
        poll = Poller(SlurmConfig(source="commands")).poll()
        return poll.moment if isinstance(poll, Poll) else time.time(), poll

    def _with_basis(self, forecast: Forecast) -> Forecast:
        caveats = (each for each in (forecast.caveat, self._basis) if each not in ("", NO_HISTORY))
        return replace(forecast, caveat="; ".join(caveats))
