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


def checked_tasks(text: str) -> str:
    """A list as `--array` takes it, in its plainest spelling. Raises ValueError."""
    throttles = re.findall("%[0-9]{1,10}", text)
    ranges = re.sub("%[0-9]{1,10}(?=,|$)", "", text.replace("[", "").replace("]", ""))
    for part in ranges.split(","):
        if len(part) > 40 or not (match := _RANGE.fullmatch(part)):
            raise ValueError(f"tasks must be listed like 1-9, 1,4 or 0-15:4%2, not {text!r}")
        if int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"a range must rise, not run {part}")
    return ranges + "".join(throttles[-1:])
