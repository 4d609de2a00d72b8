"""All the nodes of a malleable job: those of the main job, and then those of its companions."""

import contextlib
import time
from collections.abc import Callable, Sequence
from functools import cached_property

from swhen.jobs.errors import SwhenError
from swhen.jobs.resizing import Verdict
from swhen.launcher.companion import Companion
from swhen.slurm.allocation import OwnAllocation, cancel_quietly
from swhen.slurm.companions import NodeShare, read_share

_CREDENTIAL_SECONDS = 2
"""A node refuses a job's steps for so long after it has last dropped out of that job."""
_NOTICE_SECONDS = 900
"""How long before a companion's time is up the program leaves it, if the main job's is not."""

Claim = Callable[[int], None]
"""Has the daemon confirm a companion or an expander, by its id."""


class JobNodes:
    """Leaving its `with` block gives back every companion."""

    def __init__(self, main: OwnAllocation) -> None:
        self.main = main
        self.companions: list[Companion] = []
        """Oldest first."""
        self._main_hosts = main.hosts()
        self._trimmed_at = 0.0

    def __enter__(self) -> "JobNodes":
        return self

    def __exit__(self, *_: object) -> None:
        while self.companions:
            self.companions.pop().release()

    @cached_property
    def share(self) -> NodeShare:
        return read_share(self.main)

    @property
    def jobs(self) -> dict[str, int]:
        """The job that holds each node. The last nodes are the first to be given back."""
        others = {host: each.job.job_id for each in self.companions for host in each.hosts}
        return dict.fromkeys(self._main_hosts, self.main.job_id) | others

    @property
    def hosts(self) -> list[str]:
        return list(self.jobs)

    def add_companion(self, verdict: Verdict, claim: Claim, is_wanted: Callable[[], bool]) -> None:
        held = self.hosts
        more = verdict.nodes - len(held)
        new = Companion(self.main, self.share, more, verdict.hosts, held, verdict.valid_seconds)
        try:
            new.await_start(is_wanted)
            if new.end_time < self.main.end_time():
                raise SwhenError(f"companion {new.job.job_id} was given too short a time limit")
            claim(new.job.job_id)
        except BaseException:
            new.release()
            raise
        self.companions.append(new)

    def merge_expander(self, more: int, claim: Claim) -> None:
        expander = self.main.reserve(more)
        try:
            claim(expander)
            self.main.merge(expander)
        except BaseException:
            cancel_quietly(expander)
            raise
        time.sleep(max(0, self._trimmed_at + _CREDENTIAL_SECONDS - time.monotonic()))
        self._main_hosts = self.main.hosts()

    def keep(self, hosts: Sequence[str]) -> None:
        """Gives back all others."""
        for companion in self.companions[::-1]:
            if companion.hosts[0] in hosts:
                companion.keep(hosts)
            else:
                self.companions.remove(companion)
                companion.release()
        if self.main.keep(hosts):
            self._trimmed_at = time.monotonic()
        self._main_hosts = [host for host in self._main_hosts if host in hosts]

    def losses(self) -> list[str]:
        """A sentence for each companion that has ended while it was held."""
        states = {}
        for companion in self.companions:
            with contextlib.suppress(SwhenError):
                states[companion.job.job_id] = companion.job.read("State")["state"]
        return [
            f"companion {job_id} is {state}, and the ranks on its nodes went with it"
            for job_id, state in states.items()
            if state != "RUNNING"
        ]

    def first_to_expire(self) -> Companion | None:
        """The oldest that will soon end before the main job, whose limit must have been raised."""
        soon = time.time() + _NOTICE_SECONDS
        for companion in self.companions:
            if companion.end_time < soon:
                companion.end_time = companion.job.end_time()
                if companion.end_time < min(soon, self.main.end_time()):
                    return companion
        return None
