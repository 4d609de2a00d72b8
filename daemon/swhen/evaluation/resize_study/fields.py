"""What the parts of a study's file have in common."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from swhen.jobs.units import DAY, parse_duration


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _seconds(text: object) -> int:
    if not isinstance(text, str) or (seconds := parse_duration(text)) is None:
        raise ValueError(f'a time must be in quotes and like "2:00:00" or "14-0", not {text!r}')
    return seconds


Pause = Annotated[int, BeforeValidator(_seconds), Field(le=10_000 * DAY)]
Time = Annotated[Pause, Field(gt=0)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
