"""A job's dealings with the daemon and Slurm over its size. It knows nothing of MPI."""

import contextlib
from collections.abc import Callable, Sequence

from swhen.client.connection import Client, RefusedError
from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import Action, ResizeOutcome, SyncPoint, Verdict
from swhen.launcher.job_nodes import JobNodes

_RETRY_SECONDS = 5
Say = Callable[[str], None]


class ResizeClient:
    """Asks swhend and Slurm for resizes. `say` is given a sentence for the job's output.

    `cannot_span` is a sentence if the program cannot be started on the nodes of several jobs.
    """

    def __init__(self, client: Client, nodes: JobNodes, say: Say, cannot_span: str = "") -> None:
        self._client = client
        self._nodes = nodes
        self._say = say
        self._cannot_span = cannot_span
        self._last_error = ""
        self._hosts_to_keep: Sequence[str] = ()
        self._outcome: ResizeOutcome | None = None

    def ask(self, point: SyncPoint) -> Verdict:
        """If there is no answer, the verdict is to stay."""
        try:
            self._catch_up()
            if leaving := self._leave_expiring_companion(point):
                return leaving
            held = tuple(each.job.job_id for each in self._nodes.companions)
            verdict = self._client.check(
                point._replace(takes_companions=not self._cannot_span, companions=held)
            )
        except SwhenError as error:
            self._complain(f"staying at this size: {error}")
            return Verdict(Action.STAY, point.nodes, str(error), _RETRY_SECONDS)
        causes = ", and ".join(filter(None, [self._cannot_span, verdict.cannot_grow]))
        self._complain(verdict.cannot_grow and f"this job can only shrink: {causes}")
        return verdict

    def take_companion(self, verdict: Verdict, is_wanted: Callable[[], bool]) -> list[str]:
        """Waits until it runs, and returns all of the job's nodes. Always `settle` after."""
        self._nodes.add_companion(verdict, self._claim, is_wanted)
        return self._nodes.hosts

    def hosts_for(self, nodes: int) -> list[str]:
        """Where to compute at that size, by a merge if need be. Always `settle` after."""
        if (more := nodes - len(self._nodes.hosts)) > 0:
            self._nodes.merge_expander(more, self._claim)
        return self._nodes.hosts[:nodes]

    def settle(self, hosts: Sequence[str], seconds: float, failure: str = "") -> None:
        """Give back all but `hosts`, and tell the daemon. What fails is tried again by `ask`."""
        self._hosts_to_keep = hosts
        self._outcome = ResizeOutcome(self._nodes.main.job_id, len(hosts), seconds, failure)
        with contextlib.suppress(SwhenError):
            self._catch_up()

    def _claim(self, job_id: int) -> None:
        self._client.claim(self._nodes.main.job_id, job_id)

    def _leave_expiring_companion(self, point: SyncPoint) -> Verdict | None:
        if not (companion := self._nodes.first_to_expire()):
            return None
        most = self._nodes.hosts.index(companion.hosts[0])
        nodes = max((size for size in point.sizes if size <= most), default=most)
        reason = f"companion {companion.job.job_id} would reach its time limit before this job"
        return Verdict(Action.SHRINK, nodes, reason, valid_seconds=float("inf"))

    def _catch_up(self) -> None:
        if self._hosts_to_keep:
            self._nodes.keep(self._hosts_to_keep)
            self._hosts_to_keep = ()
        if self._outcome:
            with contextlib.suppress(RefusedError):  # The grant has expired, or is forgotten.
                self._client.settle(self._outcome)
            self._outcome = None

    def _complain(self, message: str) -> None:
        if message and message != self._last_error:
            self._say(message)
        self._last_error = message
