"""A whole study's results: each scenario on each sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from swhen.evaluation.resize_study.config import Study, StudyScenario
from swhen.evaluation.resize_study.measures import Mean, Measures
from swhen.evaluation.resize_study.sampling import Sample
from swhen.evaluation.resize_study.trial import Trial, TrialRecord

COMPARED = ("makespan", "others_wait")


@dataclass(frozen=True)
class Series:
    """One scenario, run in one way."""

    name: str
    scenario: StudyScenario
    is_live: bool
    measures: list[Measures]
    """One for each sample."""
    first: TrialRecord

    @classmethod
    def of(
        cls,
        study: Study,
        name: str,
        samples: Sequence[Sample],
        run: Callable[[Trial], TrialRecord],
        is_live: bool = False,
    ) -> Self:
        scenario, measures, kept = study.scenarios[name], [], None
        for sample in samples:
            trial = Trial(study, scenario, sample)
            record = run(trial)
            measures.append(Measures.of(trial, record))
            kept = kept or record
        assert kept
        return cls(name, scenario, is_live, measures, kept)

    @property
    def label(self) -> str:
        return f"{self.name}, live" if self.is_live else self.name

    def mean(self, measure: str) -> Mean | None:
        values = [getattr(each, measure) for each in self.measures]
        return None if None in values else Mean.of(values)

    def minus(self, other: Self, measure: str) -> Mean | None:
        """Paired by sample, which takes out most of the difference between samples."""
        pairs = [
            (getattr(ours, measure), getattr(theirs, measure))
            for ours, theirs in zip(self.measures, other.measures, strict=True)
        ]
        return None if None in pairs[0] else Mean.of([ours - theirs for ours, theirs in pairs])


@dataclass(frozen=True)
class StudyResults:
    log: str
    study: Study
    left_out: dict[str, int]
    samples: list[Sample]
    series: list[Series]

    def contrasts(self) -> list[tuple[Series, Series]]:
        """Each live run against its simulation, or else the last scenario against each other."""
        simulated = {each.name: each for each in self.series if not each.is_live}
        live = [(each, simulated[each.name]) for each in self.series if each.is_live]
        return live or [(self.series[-1], other) for other in self.series[:-1]]

    def to_dict(self) -> dict[str, Any]:
        return {
            "log": self.log,
            "nodes": self.study.nodes,
            "speed_up": self.study.speed_up,
            "left_out": self.left_out,
            "samples": [
                {"seed": seed, "begins": begins, "load": load, "jobs": len(jobs)}
                for seed, begins, load, jobs in self.samples
            ],
            "scenarios": [
                {
                    "name": each.name,
                    "live": each.is_live,
                    "means": {name: _plain(each.mean(name)) for name in Measures._fields},
                    "samples": [measures._asdict() for measures in each.measures],
                }
                for each in self.series
            ],
            "differences": [
                {"of": ours.label, "from": theirs.label}
                | {name: _plain(ours.minus(theirs, name)) for name in COMPARED}
                for ours, theirs in self.contrasts()
            ],
        }


def _plain(mean: Mean | None) -> dict[str, float] | None:
    return mean._asdict() if mean else None
