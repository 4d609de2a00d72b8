"""One scenario on one sample, and what came of it: the same whether simulated or live.

Times are the testbed's: seconds from its start, after the speed-up.
"""

from typing import NamedTuple

from swhen.evaluation.resize_study.config import Study, StudyScenario
from swhen.evaluation.resize_study.program import Program
from swhen.evaluation.resize_study.sampling import Sample, whole_minutes


class Trial:
    def __init__(self, study: Study, scenario: StudyScenario, sample: Sample) -> None:
        self.nodes, self.rigid, self.resizing = study.nodes, sample.jobs, scenario.resizing
        speed_up = study.speed_up
        self.warm_up = study.warm_up / speed_up
        self.think = study.user.think / speed_up
        self.deadline = study.user.deadline / speed_up
        self.user_jobs = study.user.jobs if scenario.nodes else 0
        app, sizes = study.application, study.sizes(scenario) or [1]
        every = range(sizes[0], sizes[-1] + 1)
        cost = app.resize
        self.program = Program(
            app.iterations,
            tuple(sizes),
            [app.run_time(n) / app.iterations / speed_up for n in every],
            [app.efficiency(n) for n in every],
            (cost.fixed / speed_up, cost.send / speed_up, cost.receive / speed_up),
        )
        self.user_limit = whole_minutes(study.user.limit_factor * app.run_time(sizes[0]) / speed_up)


class Ran(NamedTuple):
    """What became of one of the generative user's jobs."""

    submit: float
    sizes: list[tuple[float, int]]
    """Since when it held how many nodes, from its start."""
    end: float
    resize_seconds: float = 0.0
    timed_out: bool = False

    @property
    def wait(self) -> float:
        return self.sizes[0][0] - self.submit

    def allocations(self) -> list[tuple[float, float, int]]:
        """From when until when it held how many nodes."""
        ends = [*(since for since, _ in self.sizes[1:]), self.end]
        return [(since, end, nodes) for (since, nodes), end in zip(self.sizes, ends, strict=True)]


class TrialRecord(NamedTuple):
    others: list[Ran]
    """In the sample's order."""
    user: list[Ran]

    @property
    def end(self) -> float:
        return max(job.end for job in self.others + self.user)
