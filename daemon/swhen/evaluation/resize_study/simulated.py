"""A trial in the simulator: one queue in order of arrival with EASY backfilling, on whole nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from swhen.evaluation.resize_study.load import WholeNodeJob, WholeNodes
from swhen.evaluation.resize_study.trial import Ran, Trial, TrialRecord
from swhen.jobs.forecast import expected_run_time
from swhen.jobs.job import Request
from swhen.jobs.resizing import Action, ResizeOutcome
from swhen.resize.grant_table import GrantTable
from swhen.resize.settings import ResizePolicy
from swhen.resize.types import ResizeDecision, SizeLimits
from swhen.runtime.last_two import LastTwo
from swhen.sched.pool import Pool
from swhen.sched.simulator import PoolRequest, Simulator

_TICKS = 1000
"""In a second, since a speed-up leaves jobs and iterations shorter than one."""
_QUIET_ITERATIONS = 10
"""While nothing is submitted, starts or ends, a job asks only once in so many."""


@dataclass
class _Job:
    """What a scheduler could know of it. Its true run time is not here."""

    submit: float
    nodes: int
    limit: float
    predicted: float
    sizes: list[tuple[float, int]] = field(default_factory=list)
    resize_seconds: float = 0.0
    done: int = 0
    since_resize: int = 0

    def waiting(self, number: int, now: float) -> WholeNodeJob:
        return WholeNodeJob(number, self.nodes, self.limit, self.predicted, now - self.submit)

    def running(self, number: int, now: float) -> WholeNodeJob:
        ran = now - self.sizes[0][0]
        expected = expected_run_time([self.predicted], ran, self.limit)
        return WholeNodeJob(number, self.nodes, self.limit - ran, expected - ran)


def simulate(trial: Trial) -> TrialRecord:
    return _Testbed(trial).run()


class _Testbed:
    """Jobs are numbered as in the sample, and the generative user's come after. With one resource,
    a packed demand is the number of nodes itself.
    """

    def __init__(self, trial: Trial) -> None:
        self._trial, self._program = trial, trial.program
        self._pool = Pool({"nodes": trial.nodes})
        self._simulator = Simulator([self._pool], self._started, self._ended)
        self._grant_table = GrantTable(trial.resizing) if trial.resizing else None
        self._nodes = WholeNodes(trial.nodes)
        self._predictor = LastTwo()
        self._jobs: dict[int, _Job] = {}
        self._waiting: dict[int, _Job] = {}
        self._running: dict[int, _Job] = {}
        self._ran: dict[int, Ran] = {}
        self._has_changed = True

    def run(self) -> TrialRecord:
        rigid = self._trial.rigid
        for number, job in enumerate(rigid):
            self._after(job.submit, self._submit_rigid, number)
        if self._trial.user_jobs:
            self._after(self._trial.warm_up, self._submit_users, len(rigid))
        self._simulator.run()
        ran = [self._ran[number] for number in sorted(self._ran)]
        return TrialRecord(ran[: len(rigid)], ran[len(rigid) :])

    @property
    def _now(self) -> float:
        return self._simulator.now / _TICKS

    def _after(self, seconds: float, action: Callable[[int], object], number: int) -> None:
        self._simulator.at(self._simulator.now + round(seconds * _TICKS), action, number)

    def _submit_rigid(self, number: int) -> None:
        _, user, nodes, run_time, limit = self._trial.rigid[number]
        predicted = self._predictor.predict(Request(user, time_limit=round(limit)))
        self._submit(number, _Job(self._now, nodes, limit, predicted), run_time)

    def _submit_users(self, number: int) -> None:
        (least, *larger), limit = self._program.sizes, self._trial.user_limit
        self._submit(number, _Job(self._now, least, limit, limit), limit, tuple(reversed(larger)))

    def _submit(
        self, number: int, job: _Job, run_time: float, larger: tuple[int, ...] = ()
    ) -> None:
        self._jobs[number] = self._waiting[number] = job
        limit = round(job.limit * _TICKS)
        option = PoolRequest(0, job.nodes, max(1, round(run_time * _TICKS)), limit, limit, larger)
        self._simulator.submit(number, (0, self._simulator.now), [option])
        self._has_changed = True

    def _started(self, number: int, _: PoolRequest) -> None:
        del self._waiting[number]
        job = self._running[number] = self._jobs[number]
        job.nodes = self._pool.held_by(number)
        job.sizes.append((self._now, job.nodes))
        self._has_changed = True
        if number >= len(self._trial.rigid):
            self._iterate(number)

    def _ended(self, number: int, _: PoolRequest) -> None:
        trial, job = self._trial, self._running.pop(number)
        self._has_changed = True
        if is_rigid := number < len(trial.rigid):
            self._predictor.learn(trial.rigid[number].user, round(self._now - job.sizes[0][0]))
        elif number + 1 < len(trial.rigid) + trial.user_jobs:
            self._after(trial.think, self._submit_users, number + 1)
        if self._grant_table and not is_rigid:
            self._grant_table.forget(number, self._now)
        timed_out = not is_rigid and job.done < self._program.iterations
        self._ran[number] = Ran(job.submit, job.sizes, self._now, job.resize_seconds, timed_out)

    def _iterate(self, number: int) -> None:
        self._after(self._program.pace(self._jobs[number].nodes), self._synchronise, number)

    def _synchronise(self, number: int) -> None:
        if not (job := self._running.get(number)):
            return
        job.done += 1
        job.since_resize += 1
        if job.done == self._program.iterations:
            self._simulator.end(number)
        elif (decision := self._ask(number, job)) and decision.action is not Action.STAY:
            self._resize(number, job, decision)
        else:
            self._iterate(number)

    def _ask(self, number: int, job: _Job) -> ResizeDecision | None:
        if not self._grant_table or not (self._has_changed or job.done % _QUIET_ITERATIONS == 0):
            return None
        if job.since_resize < job.nodes:  # No policy would be asked yet.
            self._has_changed = True
            return None
        now, program = self._now, self._program
        own = job.running(number, now)
        others = [each.running(n, now) for n, each in self._running.items() if n != number]
        waiting = [each.waiting(n, now) for n, each in self._waiting.items()]
        # The study's own policies take idle nodes whatever the queue will need.
        with_outlook = self._grant_table.settings.policy is ResizePolicy.FORECAST
        decision = self._grant_table.check(
            program.point(number, job.nodes, job.since_resize, job.done),
            SizeLimits(program.sizes[0], program.sizes[-1], own.limit),
            self._nodes.load(now, own, others, waiting, with_outlook),
            now,
        )
        self._has_changed = False
        return decision

    def _resize(self, number: int, job: _Job, decision: ResizeDecision) -> None:
        """While its data moves, it computes nothing and holds the larger of the two sizes."""
        cost = self._program.resize_cost(job.nodes, decision.nodes)

        def settle(_: int) -> None:
            if self._grant_table and number in self._running:
                self._hold(number, decision.nodes)
                self._grant_table.settle(ResizeOutcome(number, decision.nodes, cost), self._now)
                job.resize_seconds += cost
                job.since_resize = 0
                self._iterate(number)

        if (raised := decision.makes_room_for) is not None:
            self._simulator.rerank(raised, (-1, -self._simulator.now))
            self._waiting = {raised: self._waiting[raised]} | self._waiting
        self._hold(number, max(job.nodes, decision.nodes))
        self._after(cost, settle, number)

    def _hold(self, number: int, nodes: int) -> None:
        job, self._has_changed = self._jobs[number], True
        if nodes != job.nodes:
            job.nodes = nodes
            job.sizes.append((self._now, nodes))
            self._simulator.resize(number, nodes)
