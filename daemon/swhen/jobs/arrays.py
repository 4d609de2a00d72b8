"""Job arrays' task lists."""

import re
from itertools import chain, islice

MAX_TASKS = 100_000
"""Tasks of one array beyond this many are not followed while they wait."""

_RANGE = re.compile(r"(\d+)(?:-(\d+)(?::(0*[1-9]\d*))?)?", re.ASCII)


def parse_tasks(text: str) -> list[int]:
    """The indexes in a list such as `1-3,7-11:2%5`. A part that was cut short is passed over."""
    matches = map(_RANGE.fullmatch, text.partition("%")[0].split(","))
    ranges = (range(int(m[1]), int(m[2] or m[1]) + 1, int(m[3] or 1)) for m in matches if m)
    return list(islice(chain.from_iterable(ranges), MAX_TASKS))


def parse_throttle(text: str) -> int | None:
    """How many tasks of such a list may run at once."""
    most = text.partition("%")[2]
    return (int(most) or None) if most.isdigit() else None
