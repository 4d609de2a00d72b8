"""Replays of one log side by side. The first is the baseline that jobs win or lose against."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from swhen.evaluation.simulation.results import ReplayResult
from swhen.evaluation.simulation.scenario import Scenario
from swhen.evaluation.simulation.trace import Trace
from swhen.jobs.units import HOUR, MINUTE

NOTICEABLE = MINUTE
"""A job whose wait changes by less has neither won nor lost."""


@dataclass(frozen=True)
class Comparison:
    log: str
    trace: Trace
    outcomes: list[ReplayResult]

    @cached_property
    def labels(self) -> list[str]:
        return self.policy_labels()

    def policy_labels(self) -> list[str]:
        """Each one's policy and run times, and whatever else tells it from the others."""
        scenarios = [outcome.scenario for outcome in self.outcomes]
        dispatched = [each.settings for each in scenarios if each.uses_dispatcher]
        starvation_limits = {each.guard for each in dispatched}
        alphas = {each.alpha for each in dispatched}

        def label(scenario: Scenario) -> str:
            words: list[str] = [scenario.policy, scenario.run_times]
            if scenario.placement is not scenario.policy.usual_placement:
                words.append(f"by {scenario.placement}")
            if scenario.uses_dispatcher and len(starvation_limits) > 1:
                words.append(f"guard {scenario.settings.guard / HOUR:g} h")
            if scenario.uses_dispatcher and len(alphas) > 1:
                words.append(f"alpha {scenario.settings.alpha:g}")
            return ", ".join(words)

        return list(map(label, scenarios))

    def winners_and_losers(self, outcome: ReplayResult) -> tuple[int, int]:
        gain = self.outcomes[0].waits - outcome.waits
        return int((gain >= NOTICEABLE).sum()), int((gain <= -NOTICEABLE).sum())

    def to_dict(self) -> dict[str, Any]:
        return {
            "log": self.log,
            "left_out": self.trace.left_out,
            "modelled": self.trace.is_modelled,
            "partitions": [
                {"name": each.name, "cpus": each.cpus, "speed": each.speed}
                for each in self.trace.machines
            ],
            **self.runs_as_dict(),
        }

    def runs_as_dict(self) -> dict[str, Any]:
        """`runs` has them all, and the last is repeated at the top."""
        runs = [self._run(*each) for each in zip(self.labels, self.outcomes, strict=True)]
        return {**runs[-1], "runs": runs}

    def _run(self, label: str, outcome: ReplayResult) -> dict[str, Any]:
        winners, losers = self.winners_and_losers(outcome)
        scenario = {"label": label, **asdict(outcome.scenario)}
        return scenario | asdict(outcome.figures) | {"winners": winners, "losers": losers}
