"""A job's dealings with the daemon and Slurm over its size. It knows nothing of MPI."""

import contextlib
import time
from collections.abc import Callable, Sequence

from swhen.client.connection import Client, RefusedError
from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import Action, ResizeOutcome, SyncPoint, Verdict
from swhen.slurm.allocation import OwnAllocation

_RETRY_SECONDS = 5
_CREDENTIAL_SECONDS = 2
"""A node refuses a job's steps for so long after it has last dropped out of that job."""
Say = Callable[[str], None]


class ResizeClient:
    """Asks swhend and Slurm for resizes. `say` is given a sentence for the job's output."""

    def __init__(self, client: Client, allocation: OwnAllocation, say: Say) -> None:
        self._client = client
        self._allocation = allocation
        self._say = say
        self._last_error = ""
        self._hosts_to_keep: Sequence[str] = ()
        self._outcome: ResizeOutcome | None = None
        self._trimmed_at = 0.0

    def ask(self, point: SyncPoint) -> Verdict:
        """If there is no answer, the verdict is to stay."""
        try:
            self._catch_up()
            verdict = self._client.check(point)
        except SwhenError as error:
            self._complain(f"staying at this size: {error}")
            return Verdict(Action.STAY, point.nodes, str(error), _RETRY_SECONDS)
        self._complain(verdict.cannot_grow and f"this job can only shrink: {verdict.cannot_grow}")
        return verdict

    def hosts_for(self, nodes: int, hosts: Sequence[str]) -> list[str]:
        """Where to compute at that size, expanding the job if need be. Always `settle` after."""
        if nodes <= len(hosts):
            return list(hosts[:nodes])
        expander = self._allocation.reserve(nodes - len(hosts))
        try:
            self._client.claim(self._allocation.job_id, expander)
            self._allocation.merge(expander)
        except BaseException:
            self._allocation.cancel(expander)
            raise
        time.sleep(max(0, self._trimmed_at + _CREDENTIAL_SECONDS - time.monotonic()))
        return self._allocation.hosts()

    def settle(self, hosts: Sequence[str], seconds: float, failure: str = "") -> None:
        """Give back all but `hosts`, and tell the daemon. What fails is tried again by `ask`."""
        self._hosts_to_keep = hosts
        self._outcome = ResizeOutcome(self._allocation.job_id, len(hosts), seconds, failure)
        with contextlib.suppress(SwhenError):
            self._catch_up()

    def _catch_up(self) -> None:
        if self._hosts_to_keep:
            if self._allocation.keep(self._hosts_to_keep):
                self._trimmed_at = time.monotonic()
            self._hosts_to_keep = ()
        if self._outcome:
            with contextlib.suppress(RefusedError):  # The grant has expired, or is forgotten.
                self._client.settle(self._outcome)
            self._outcome = None

    def _complain(self, message: str) -> None:
        if message and message != self._last_error:
            self._say(message)
        self._last_error = message
