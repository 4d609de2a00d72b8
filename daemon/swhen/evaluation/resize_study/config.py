"""A study, as its file sets it out. Times are the log's, before the speed-up."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from swhen.evaluation.resize_study.application import Application
from swhen.evaluation.resize_study.fields import Count, Pause, Section, Time
from swhen.jobs.errors import SwhenError
from swhen.resize.settings import ResizeSettings

BUILT_IN = ("paper", "short")


class User(Section):
    """The generative user, who submits at the end of the warm-up and then after each job's end."""

    jobs: Count
    think: Pause
    deadline: Time
    """From the first submission."""
    limit_factor: float = Field(ge=1, le=1000)


class StudyScenario(Section):
    nodes: tuple[Count, Count] | None = None
    """The least and the most, as for sbatch -N. Without them the user submits nothing."""
    resizing: ResizeSettings | None = None
    published: dict[Literal["makespan", "others_wait"], str] = Field(default_factory=dict)


class Study(Section):
    samples: Count
    nodes: Count
    cpus_per_node: Count | None = None
    """Turns the log's CPUs into nodes, in place of what the log says."""
    load: float = Field(gt=0, le=10)
    span: Time
    warm_up: Pause
    speed_up: float = Field(ge=1, le=1_000_000)
    user: User
    application: Application
    scenarios: dict[str, StudyScenario] = Field(min_length=1)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.warm_up >= self.span:
            raise ValueError("warm_up must be shorter than span")
        for name, scenario in self.scenarios.items():
            if scenario.resizing and not scenario.nodes:
                raise ValueError(f"scenario {name} has resizing, so it needs nodes")
            if scenario.nodes and scenario.nodes[0] not in self.sizes(scenario):
                raise ValueError(
                    f"the nodes of scenario {name} must go up from one of the application's sizes "
                    f"that fits the testbed, not be {list(scenario.nodes)}"
                )
        return self

    def sizes(self, scenario: StudyScenario) -> list[int]:
        """Those that the user's jobs may have, smallest first."""
        least, most = scenario.nodes or (0, 0)
        return sorted({n for n in self.application.sizes if least <= n <= min(most, self.nodes)})

    def only(self, names: tuple[str, ...]) -> Self:
        if unknown := [name for name in names if name not in self.scenarios]:
            raise SwhenError(
                f"a scenario must be one of {', '.join(self.scenarios)}, not {unknown[0]!r}"
            )
        return self.model_copy(update={"scenarios": {n: self.scenarios[n] for n in names}})


def load_study(name: str) -> Study:
    """One that is built in, or else a file."""
    source = files(__package__) / f"{name}.toml" if name in BUILT_IN else Path(name)
    if not source.is_file():
        raise SwhenError(f"a study must be {', '.join(BUILT_IN)} or a file, not {name!r}")
    try:
        return Study.model_validate(tomllib.loads(source.read_text(encoding="utf-8")))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in [".".join(map(str, first["loc"]))] if part)
        raise SwhenError(f"{name}: {place}{first['msg'].removeprefix('Value error, ')}") from None
    except (ValueError, SwhenError) as error:
        raise SwhenError(f"{name}: {error}") from None
