"""The open grants, with whose they are and which companion or expander may use each.

The plugin waits for this lock, so nothing under it calls Slurm, touches the disk or runs a policy.
"""

import threading
import time
from collections.abc import Set
from dataclasses import dataclass

from swhen.jobs.resizing import Action, ResizeOutcome, SyncPoint, expanded_job, main_job
from swhen.resize.candidate import count_nodes
from swhen.resize.decide import decide
from swhen.resize.grant_table import Grant, GrantTable
from swhen.resize.settings import ResizeSettings
from swhen.resize.types import PartitionLoad, ResizeDecision, SizeLimits
from swhen.service.plugin.protocol import PluginRequest
from swhen.service.resizing import companions
from swhen.service.resizing.jobs import MalleableJob
from swhen.slurm.resizing import JobAllocation


@dataclass
class OwnedGrant:
    grant: Grant
    job: JobAllocation
    held: int
    """The nodes that Slurm had given it and its companions: maybe more than it computes on."""
    efficiency: float
    issued: float
    by_companion: bool
    is_spent: bool = False
    """Whether its one companion or expander has been submitted."""
    claimed: int | None = None
    objection: str = ""
    """To the latest companion that was turned away, which then ran as an ordinary job."""

    @property
    def more(self) -> int:
        return self.grant.decision.nodes - self.grant.before

    @property
    def kind(self) -> str:
        return "companion" if self.by_companion else "expander"


class ExpansionAuthorizer:
    def __init__(self, settings: ResizeSettings) -> None:
        self._grant_table = GrantTable(settings)
        self._owned: dict[int, OwnedGrant] = {}
        self._claimed: set[int] = set()
        """Companions that a job may be computing on."""
        self._lock = threading.Lock()

    def decide(
        self,
        point: SyncPoint,
        malleable: MalleableJob,
        limits: SizeLimits,
        partition: PartitionLoad,
        by_companion: bool,
    ) -> tuple[ResizeDecision, OwnedGrant | None]:
        """For one thread at a time."""
        table = self._grant_table
        with self._lock:
            self._owned.pop(point.job_id, None)
            job, partition = table.pose(point, limits, partition, time.time())
        decision = decide(job, partition, table.settings)
        with self._lock:
            if grant := table.open(job, partition, decision, now := time.time()):
                known = malleable.job, malleable.nodes, point.efficiency
                self._owned[point.job_id] = OwnedGrant(grant, *known, now, by_companion)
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

    def admit_expander(self, job_id: int, user: str, nodes: int, spends: bool) -> str:
        """Let `user` submit an expander for the job. Returns the objection, if there is one."""
        with self._lock:
            if objection := self._to_submission(job_id, user, nodes, by_companion=False):
                return objection
            self._owned[job_id].is_spent = spends
            return ""

    def admit_companion(self, call: PluginRequest) -> tuple[str, bool]:
        """Returns the objection, if there is one, and else whether it goes ahead of the queue."""
        asked, job_id = call.submission, call.job_id or 0
        with self._lock:
            owned, nodes = self._expansion(job_id), asked.max_nodes or asked.nodes or 0
            objection = self._to_submission(job_id, asked.user, nodes, by_companion=True)
            if owned is None or owned.job.request.user != asked.user:
                return objection, False
            decision = owned.grant.decision
            owned.objection = objection or companions.to_submission(
                asked, call.is_one_job, owned.job, decision.hosts, owned.issued
            )
            owned.is_spent |= not owned.objection
            return owned.objection, decision.goes_first

    def claim(self, main: JobAllocation, part: JobAllocation) -> str:
        """Let the job use this companion or merge this expander, and no other. Returns the
        objection, if there is one."""
        job_id = main.job_id
        with self._lock:
            owned = self._expansion(job_id)
            if owned is None:
                return _no_grant(main.request.user, job_id)
            granted_to = main_job if owned.by_companion else expanded_job
            if granted_to(part.admin_comment) != job_id or part.is_array:
                kind = "a companion" if owned.by_companion else "an expander"
                why = owned.objection or "the job_submit plugin did not mark it"
                return f"job {part.job_id} was not submitted as {kind} of job {job_id}: {why}"
            if objection := self._to_use(job_id, part):
                return objection
            if owned.by_companion:
                hosts = owned.grant.decision.hosts
                if objection := companions.to_allocation(part, main, hosts, owned.issued):
                    return objection
                self._claimed.add(part.job_id)
            owned.claimed = part.job_id
            return ""

    def job_claiming(self, expander_id: int | None) -> int | None:
        """The job that may merge the expander now."""
        with self._lock:
            for job_id, owned in self._owned.items():
                is_claimed = expander_id and owned.claimed == expander_id and not owned.by_companion
                if is_claimed and self._expansion(job_id):
                    return job_id
            return None

    def may_use(self, part: JobAllocation) -> bool:
        """Whether it is a claimed companion, or some grant may yet be carried out with it."""
        job_id = expanded_job(part.admin_comment) or main_job(part.admin_comment) or 0
        with self._lock:
            return part.job_id in self._claimed or not self._to_use(job_id, part)

    def claimed(self) -> frozenset[int]:
        with self._lock:
            return frozenset(self._claimed)

    def forget_companions(self, ended: Set[int]) -> None:
        with self._lock:
            self._claimed -= ended

    def _expansion(self, job_id: int) -> OwnedGrant | None:
        grant = self._grant_table.grant(job_id, time.time())
        return self._owned[job_id] if grant and grant.decision.action is Action.EXPAND else None

    def _to_submission(self, job_id: int, user: str, nodes: int, by_companion: bool) -> str:
        if objection := self._objection(job_id, user, nodes, by_companion):
            return objection
        owned = self._owned[job_id]
        is_used = owned.is_spent or owned.claimed
        return f"job {job_id} has had the one {owned.kind} that its grant allows" if is_used else ""

    def _to_use(self, job_id: int, part: JobAllocation) -> str:
        is_companion = expanded_job(part.admin_comment) is None
        if objection := self._objection(job_id, part.request.user, part.nodes, is_companion):
            return objection
        owned = self._owned[job_id]
        if owned.claimed not in (None, part.job_id):
            return f"the grant of job {job_id} has gone to the {owned.kind} {owned.claimed}"
        if is_companion and not (owned.is_spent and part.submit >= int(owned.issued)):
            return f"job {part.job_id} is the companion of an earlier grant"
        return ""

    def _objection(self, job_id: int, user: str, nodes: int, by_companion: bool) -> str:
        """Another's grant is spoken of as none, since the site may keep jobs private."""
        owned = self._expansion(job_id)
        if owned is None or owned.job.request.user != user:
            return _no_grant(user, job_id)
        if by_companion != owned.by_companion:
            return f"the grant of job {job_id} is for one {owned.kind}"
        if nodes > owned.more:
            return f"job {job_id} was granted {count_nodes(owned.more)} more, not {nodes}"
        return ""


def _no_grant(user: str, job_id: int) -> str:
    return f"{user} holds no grant to expand job {job_id}: none was given, or it is over"
