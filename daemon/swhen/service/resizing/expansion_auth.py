"""The open grants, with whose they are and which companion or expander may use each.

The plugin waits for this lock, so nothing here calls Slurm or touches the disk.
"""

import threading
import time
from dataclasses import dataclass

from swhen.jobs.resizing import Action, ResizeOutcome, SyncPoint, expanded_job, main_job
from swhen.resize.candidate import count_nodes
from swhen.resize.grant_table import Grant, GrantTable
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import PartitionLoad, ResizeDecision, SizeLimits
from swhen.service.resizing.jobs import MalleableJob
from swhen.slurm.resizing import JobAllocation


@dataclass
class OwnedGrant:
    grant: Grant
    owner: str
    held: int
    """The nodes that Slurm had given the job, which may be more than it computes on."""
    efficiency: float
    issued: float
    by_companion: bool = False
    is_spent: bool = False
    """Whether its one companion or expander has been submitted."""
    expander_id: int | None = None
    """The one that has been claimed."""

    @property
    def more(self) -> int:
        return self.grant.decision.nodes - self.grant.before


class ExpansionAuthorizer:
    def __init__(self, settings: ResizeSettings) -> None:
        self._grant_table = GrantTable(settings)
        self._owned: dict[int, OwnedGrant] = {}
        self._lock = threading.Lock()

    def decide(
        self,
        point: SyncPoint,
        job: MalleableJob,
        limits: SizeLimits,
        partition: PartitionLoad,
        by_companion: bool,
    ) -> tuple[ResizeDecision, OwnedGrant | None]:
        with self._lock:
            now = time.time()
            self._owned.pop(point.job_id, None)
            decision = self._grant_table.check(point, limits, partition, now)
            if grant := self._grant_table.grant(point.job_id, now):
                self._owned[point.job_id] = OwnedGrant(
                    grant, job.job.request.user, job.nodes, point.efficiency, now, by_companion
                )
            return decision, self._owned.get(point.job_id)

    def settle(self, outcome: ResizeOutcome) -> OwnedGrant | None:
        with self._lock:
            self._grant_table.settle(outcome, time.time())
            return self._owned.pop(outcome.job_id, None)

    def withdraw(self, job_id: int) -> OwnedGrant | None:
        """Close the job's grant with nothing learnt from it."""
        owned = self._owned.get(job_id)
        return owned and self.settle(ResizeOutcome(job_id, owned.grant.before, 0))

    def expire(self) -> list[OwnedGrant]:
        with self._lock:
            return [self._owned.pop(late.job_id) for late in self._grant_table.expire(time.time())]

    def forget(self, job_id: int) -> OwnedGrant | None:
        with self._lock:
            self._grant_table.forget(job_id, time.time())
            return self._owned.pop(job_id, None)

    def admit(self, job_id: int, user: str, nodes: int, spends: bool) -> str:
        """Let `user` submit an expander for the job. Returns the objection, if there is one."""
        with self._lock:
            if objection := self._objection(job_id, user, nodes):
                return objection
            if self._owned[job_id].is_spent:
                return f"job {job_id} has had the one expander that its grant allows"
            self._owned[job_id].is_spent = spends
            return ""

    def claim(self, job_id: int, expander: JobAllocation) -> str:
        """Let this expander, and no other, be merged. Returns the objection, if there is one."""
        if (
            job_id not in (expanded_job(expander.admin_comment), main_job(expander.admin_comment))
            or expander.is_array
        ):
            return f"job {expander.job_id} was not submitted as an expander of job {job_id}"
        with self._lock:
            user = expander.request.user
            if objection := self._objection(job_id, user, expander.nodes, expander.job_id):
                return objection
            self._owned[job_id].expander_id = expander.job_id
            return ""

    def job_claiming(self, expander_id: int | None) -> int | None:
        """The job that may merge the expander now."""
        with self._lock:
            for job_id, owned in self._owned.items():
                if expander_id and owned.expander_id == expander_id and self._expansion(job_id):
                    return job_id
            return None

    def may_use(self, expander: JobAllocation) -> bool:
        """Whether some grant may yet be carried out with it."""
        job_id, user = expanded_job(expander.admin_comment) or 0, expander.request.user
        with self._lock:
            return not self._objection(job_id, user, expander.nodes, expander.job_id)

    def _expansion(self, job_id: int) -> OwnedGrant | None:
        grant = self._grant_table.grant(job_id, time.time())
        return self._owned[job_id] if grant and grant.decision.action is Action.EXPAND else None

    def _objection(self, job_id: int, user: str, nodes: int, expander_id: int | None = None) -> str:
        """Another's grant is spoken of as none, since the site may keep jobs private."""
        owned = self._expansion(job_id)
        if owned is None or owned.owner != user:
            return f"{user} holds no grant to expand job {job_id}: none was given, or it is over"
        if owned.expander_id not in (None, expander_id):
            return f"the grant of job {job_id} has gone to the expander {owned.expander_id}"
        if nodes > owned.more:
            return f"job {job_id} was granted {count_nodes(owned.more)} more, not {nodes}"
        return ""
