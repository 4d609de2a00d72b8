"""Where a simulated scheduler gets its run times from."""

from collections.abc import Sequence

from swhen.dispatch.estimates import Estimate
from swhen.dispatch.machines import Machine
from swhen.evaluation.simulation.trace import Trace
from swhen.runtime.last_two import LastTwo
from swhen.runtime.model import RunTimeModel


class TimeLimits:
    """Users' limits. The other sources override what they need to."""

    model: RunTimeModel | None = None
    """The forest for an estimate's features."""

    def __init__(self, trace: Trace) -> None:
        self._arrivals = trace.arrivals

    def queued(self, job: int, now: int) -> Estimate:
        return Estimate(self._arrivals[job].limit)

    def on_each(self, estimate: Estimate, machines: Sequence[Machine]) -> list[float]:
        """These sources are told the machines' speeds."""
        return [estimate.on(each, self.model) for each in machines]

    def started(self, job: int, partition: str, now: int) -> None:
        pass

    def ended(self, job: int, now: int) -> None:
        pass


class Exact(TimeLimits):
    def queued(self, job: int, now: int) -> Estimate:
        return Estimate(self._arrivals[job].run_time)


class LastTwoRuns(TimeLimits):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._rule = LastTwo()

    def queued(self, job: int, now: int) -> Estimate:
        return Estimate(self._rule.predict(self._arrivals[job].request))

    def ended(self, job: int, now: int) -> None:
        self._rule.learn(self._arrivals[job].request.user, self._arrivals[job].run_time)
