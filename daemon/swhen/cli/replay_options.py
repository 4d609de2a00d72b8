"""The kinds of value that `swhen replay` takes. Click turns a ValueError into a usage message."""

import re
from enum import StrEnum

import click

from swhen.dispatch.machines import Machine
from swhen.jobs.units import DAY, parse_duration

_PARTITION = re.compile(r"([^:,\s]+):([1-9]\d{0,8})(?::(\d+\.?\d*|\.\d+))?", re.ASCII)
_SLOWEST, _FASTEST = 0.001, 1000
_LONGEST = 10_000 * DAY


class _ByValue(click.Choice[StrEnum]):
    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice)


def one_of(kind: type[StrEnum]) -> click.Choice[StrEnum]:
    return _ByValue(list(kind))


def duration(text: str) -> int:
    seconds = parse_duration(text)
    if not seconds or seconds > _LONGEST:
        raise ValueError(f"a time must be from 1 second to {_LONGEST // DAY:,} days, not {text!r}")
    return seconds


def partition(text: str) -> Machine:
    if not (match := _PARTITION.fullmatch(text)):
        raise ValueError(f"a partition must be like main:512 or fast:128:1.5, not {text!r}")
    if not _SLOWEST <= (speed := float(match[3] or 1)) <= _FASTEST:
        raise ValueError(f"a speed must be from {_SLOWEST} to {_FASTEST}, not {match[3]}")
    return Machine(match[1], int(match[2]), speed=speed)


def assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise ValueError(f"it must be a name, = and a value, not {text!r}")
    return name.removeprefix("--"), value


def weight(text: str) -> tuple[str, int]:
    name, value = assignment(text)
    if not value.isdecimal():
        raise ValueError(f"a weight must be a whole number, not {value!r}")
    return name, int(value)
