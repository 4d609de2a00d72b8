"""The daemon's answers to a malleable job. They may call Slurm, unlike those to the plugin."""

import logging
import math
import threading
import time
from collections.abc import Callable

from swhen.jobs.errors import NotFoundError, SwhenError
from swhen.jobs.resizing import (
    Action,
    ResizeOutcome,
    Size,
    SyncPoint,
    Verdict,
    expanded_job,
    main_job,
    registered_range,
)
from swhen.jobs.units import HOUR, MINUTE
from swhen.jobs.wording import printable
from swhen.resize.candidate import count_nodes
from swhen.resize.types import ResizeDecision
from swhen.service.api.auth import Caller, NotAllowedError, RateLimiter
from swhen.service.config import Config
from swhen.service.queue.cache import QueueUnavailableError
from swhen.service.queue.polled import PolledQueue
from swhen.service.resizing.expansion_auth import ExpansionAuthorizer, OwnedGrant
from swhen.service.resizing.jobs import MalleableJob, MalleableJobs
from swhen.service.resizing.limits import limits_of, over_job_limit, why_no_companion, why_no_merge
from swhen.service.resizing.partition_state import NotPolledError, PartitionStateCache
from swhen.service.resizing.priority_boost import PriorityBoost
from swhen.service.resizing.size_history import SizeRecorder
from swhen.slurm.command import SlurmError
from swhen.slurm.resizing import JobAllocation, SlurmResizeConfig, TaskLayout, find_allocation

OFF = "resizing is turned off at this site"
HOW_TO_OPT_IN = (
    "it needs --comment=swhen:malleable and -N MIN-MAX, or --comment=swhen:malleable=MIN-MAX,"
    " and may be neither an array nor heterogeneous"
)
_LOOK_COST = 25
"""Of a call to Slurm, in forecasts, against the caller's rate."""
_MAX_SIZES, _MAX_FAILURE = 1000, 200

_log = logging.getLogger(__name__)


class ResizeHandlers:
    def __init__(self, config: Config, queue: PolledQueue) -> None:
        self._config, self._queue, self._timeout = config, queue, config.slurm.timeout_seconds
        self._rate_limiter = RateLimiter(config.api.forecasts_a_second)
        self._deciding = threading.Lock()
        """The grant table must be shown the idle nodes in the order in which they were read."""
        self.grants = ExpansionAuthorizer(config.resize.settings())
        self.partition_state = PartitionStateCache(config.slurm, queue)
        self.sizes = SizeRecorder(config.db)
        self.malleables = MalleableJobs(config.slurm, self.sizes)
        self.boost = PriorityBoost(self._timeout)

    def check(self, caller: Caller, point: SyncPoint) -> Verdict:
        """Whatever is wrong with the daemon or with Slurm, the job is told to stay."""
        self._rate_limiter.charge(caller)
        _validate(point)
        if self._config.resize.mode == "off":
            return Verdict(Action.STAY, point.nodes, OFF, 5 * MINUTE)
        try:
            return self._check(caller, point)
        except (QueueUnavailableError, SlurmError) as error:
            return Verdict(Action.STAY, point.nodes, str(error), self._config.slurm.poll_seconds)

    def claim(self, caller: Caller, job_id: int, part_id: int) -> None:
        """`part_id` is the companion's or the expander's."""
        self._rate_limiter.charge(caller, _LOOK_COST)
        malleable = self._owned(caller, job_id, is_outdated=lambda _: True)
        part = find_allocation(part_id, self._timeout) if part_id < 2**32 else None
        if part is None or not part.is_running or part.request.user != caller.name:
            raise NotAllowedError(f"job {part_id} is not a running job of {caller.name}")
        if objection := self._to_part(malleable, part) or self.grants.claim(malleable.job, part):
            raise NotAllowedError(objection)

    def settle(self, caller: Caller, outcome: ResizeOutcome) -> None:
        self._rate_limiter.charge(caller, _LOOK_COST)
        if not outcome.nodes or not 0 <= outcome.seconds < math.inf:
            raise SwhenError("an outcome must have at least 1 node, and 0 seconds or more")
        self._owned(caller, outcome.job_id)
        owned = self.grants.settle(outcome)
        self.partition_state.outdate()
        malleable = self.malleables.refresh(outcome.job_id)
        if owned and malleable:
            self._conclude(owned, outcome, malleable)

    def sizes_of(self, caller: Caller, job_id: int) -> tuple[Size, ...]:
        """A job that the caller may not see is answered as one that was never resized."""
        self._rate_limiter.charge(caller, _LOOK_COST)
        history = self.sizes.of(job_id)
        is_shown = history and len(history.sizes) > 1 and self._may_see(caller, history.user)
        if not (history and is_shown):
            return ()
        last = history.sizes[-1]
        ends = [*(size.since for size in history.sizes[1:]), last.until]
        if self.sizes.is_running(job_id):
            ends[-1] = max(last.since, int(time.time()))
        return tuple(
            size._replace(until=end) for size, end in zip(history.sizes, ends, strict=True)
        )

    def why_it_cannot_grow(
        self, job: TaskLayout, rules: SlurmResizeConfig, by_companion: bool
    ) -> str:
        if by_companion:
            return why_no_companion(job)
        return why_no_merge(job, rules, self._config.resize.slurm_merges_cores)

    def abandon(self, owned: OwnedGrant, why: str) -> None:
        job_id, decision = owned.grant.job_id, owned.grant.decision
        _log.info("job %d did not reach %s: %s", job_id, count_nodes(decision.nodes), why)
        self.boost.give_up(decision.makes_room_for)
        self.malleables.note_outcome(job_id, True, self._config.resize.grant_seconds)

    def _check(self, caller: Caller, point: SyncPoint) -> Verdict:
        def is_outdated(known: MalleableJob) -> bool:
            return known.nodes < point.nodes or known.companion_ids != set(point.companions)

        malleable = self._owned(caller, point.job_id, is_outdated)
        job = malleable.job
        if point.nodes > (held := malleable.nodes):
            raise SwhenError(f"job {job.job_id} has {count_nodes(held)}, not {point.nodes}")
        if not (bounds := registered_range(job.admin_comment)):
            reason = f"it was not submitted as malleable: {HOW_TO_OPT_IN}"
            return Verdict(Action.STAY, point.nodes, reason, HOUR)
        rules = self.partition_state.rules()
        by_companion = point.takes_companions and self._config.resize.grow_by == "companion"
        cannot_grow = self.why_it_cannot_grow(job.shape, rules, by_companion)

        def stay(reason: str, quiet_seconds: float = 0) -> Verdict:
            quiet_seconds = quiet_seconds or self._until_next_poll()
            return Verdict(Action.STAY, point.nodes, reason, quiet_seconds, 0, cannot_grow)

        is_active = self._config.resize.mode == "active"
        if is_active and rules.missing_right:
            return stay(rules.missing_right)
        if (unsettled := self.grants.withdraw(job.job_id)) and unsettled.held == held:
            self.abandon(unsettled, "it asked again instead")
        if (rest := malleable.rests_until - time.time()) > 0:
            return stay("its last resize failed, so the next must wait", rest)
        try:
            decision, owned = self._decide(point, malleable, bounds, rules, by_companion)
        except NotPolledError as error:
            return stay(str(error))
        if owned is None:
            return stay(decision.reason, decision.quiet_seconds)
        order = f"{decision.action.name.lower()} from {point.nodes} to {decision.nodes} nodes"
        _log.info(
            "%s: job %d: %s: %s", self._config.resize.mode, job.job_id, order, decision.reason
        )
        obstacle = self._prepare(owned) if is_active else f"in shadow mode; it would {order}"
        if obstacle:
            self.grants.withdraw(job.job_id)
            return stay(obstacle)
        valid_seconds = owned.grant.expires - time.time()
        verdict = Verdict(*decision[:3], valid_seconds=valid_seconds, cannot_grow=cannot_grow)
        if by_companion and decision.action is Action.EXPAND:
            return verdict._replace(by_companion=True, hosts=decision.hosts)
        return verdict

    def _decide(
        self,
        point: SyncPoint,
        malleable: MalleableJob,
        bounds: tuple[int, int],
        rules: SlurmResizeConfig,
        by_companion: bool,
    ) -> tuple[ResizeDecision, OwnedGrant | None]:
        """A stay may rest on the last poll. A resize is decided again, once Slurm has been asked
        for the idle nodes and for the job, whose time limit may have been changed."""

        def decide() -> tuple[ResizeDecision, OwnedGrant | None]:
            model, load = self.partition_state.view(malleable)
            parts = malleable.job, *malleable.companions
            limits = limits_of(parts, bounds, point.nodes, model, time.time())._replace(
                can_grow=not self.why_it_cannot_grow(malleable.job.shape, rules, by_companion),
                can_shrink=rules.permits_shrinking,
            )
            return self.grants.decide(point, malleable, limits, load, by_companion)

        with self._deciding:
            decision, owned = decide()
            if owned is None:
                return decision, None
            self.grants.withdraw(point.job_id)
            self.partition_state.outdate()
            self.malleables.refresh(point.job_id)
            return decide()

    def _to_part(self, malleable: MalleableJob, part: JobAllocation) -> str:
        """What is wrong with a companion or an expander, whatever was granted."""
        if expanded_job(part.admin_comment):
            harm = self.why_it_cannot_grow(part.shape, self.partition_state.rules(), False)
            return harm and f"job {part.job_id} cannot be merged: {harm}"
        if main_job(part.admin_comment) != malleable.job.job_id:
            return ""
        others = (each for each in malleable.companions if each.job_id != part.job_id)
        poll = self._queue.last_poll()
        excess = over_job_limit([malleable.job, *others, part], poll.site, poll.limits)
        return excess and f"job {malleable.job.job_id} and its companions count as one: {excess}"

    def _prepare(self, owned: OwnedGrant) -> str:
        """Raise the job that a shrink is for. Returns why the shrink is off after all, if it is."""
        if (other_id := owned.grant.decision.makes_room_for) is None:
            return ""
        try:
            other = find_allocation(other_id, self._timeout)
            if other is None or other.state != "PENDING":
                return "the job that it would make room for no longer waits"
            if self.partition_state.rules().can_raise:
                self.boost.lift(other, owned.grant.expires + self._config.resize.grant_seconds)
        except SlurmError as error:
            self.boost.give_up(other_id)
            return f"the job that it would make room for could not be raised: {error}"
        return ""

    def _conclude(self, owned: OwnedGrant, outcome: ResizeOutcome, malleable: MalleableJob) -> None:
        grant, failure = owned.grant, printable(outcome.failure[:_MAX_FAILURE])
        if outcome.nodes == grant.before or malleable.nodes == owned.held:
            self.abandon(owned, failure or "it gave no reason")
            reason = f"the resize was undone: {failure}" if failure else "the resize was undone"
        else:
            _log.info("job %d now has %s", grant.job_id, count_nodes(malleable.nodes))
            self.malleables.note_outcome(grant.job_id, False, 0)
            reason = grant.decision.reason
        self.sizes.annotate(grant.job_id, owned.issued, owned.efficiency, outcome.seconds, reason)

    def _owned(
        self,
        caller: Caller,
        job_id: int,
        is_outdated: Callable[[MalleableJob], bool] = lambda _: False,
    ) -> MalleableJob:
        malleable = self.malleables.recent(job_id)
        if malleable is None or is_outdated(malleable):
            self._rate_limiter.charge(caller, _LOOK_COST)
            malleable = self.malleables.refresh(job_id) if 0 < job_id < 2**32 else None
        if malleable and malleable.job.request.user == caller.name:
            return malleable
        if malleable and self._may_see(caller, malleable.job.request.user):
            reason = f"only the owner of job {job_id} may resize it, not {caller.name}"
            raise NotAllowedError(reason)
        reason = f"job {job_id} is not running, or not yours to see"
        raise NotFoundError(reason)

    def _may_see(self, caller: Caller, user: str) -> bool:
        return caller.acts_for(user) or not (
            caller.is_broker or self._queue.snapshot().site.has_private_jobs
        )

    def _until_next_poll(self) -> float:
        """Never much less than a period: polls may be slower than they are set to be."""
        period = self._config.slurm.poll_seconds
        return max(period / 2, min(period, self._queue.polled + period - time.time()))


def _validate(point: SyncPoint) -> None:
    if not point.nodes:
        raise SwhenError("nodes must be at least 1, not 0")
    if not 0 <= point.efficiency <= 1:
        raise SwhenError(f"efficiency must be from 0 to 1, not {point.efficiency}")
    if not 0 <= point.seconds < math.inf:
        raise SwhenError(f"seconds must be 0 or more, not {point.seconds}")
    if len(point.sizes) > _MAX_SIZES:
        raise SwhenError(f"there may be {_MAX_SIZES:,} sizes, not {len(point.sizes):,}")
    if point.min_nodes and point.max_nodes and point.min_nodes > point.max_nodes:
        raise SwhenError(f"min_nodes must be at most {point.max_nodes}, not {point.min_nodes}")
