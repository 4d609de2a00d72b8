"""How large a submission may be, so that none costs the daemon much."""

import math
import re

from swhen.jobs.errors import SwhenError
from swhen.jobs.submission import Submission

MAX_AMOUNT = 2**31
MAX_MOMENT = 2**33
"""In the year 2242."""
MAX_TEXT = 1024
"""Characters in a name or a path."""
MAX_LIST = 16_384
"""Characters in a list of nodes, jobs or tasks."""
MAX_HOSTS = 65_536
MAX_COMPONENTS = 128
MAX_PARTITIONS = 32
MAX_UNMODELLED = 64

_LISTS = {"nodelist", "exclude", "dependency", "array"}
_POSITIVE = {
    *("nodes", "tasks", "tasks_per_node", "cpus_per_task", "tasks_per_gpu", "tasks_per_core"),
    *("tasks_per_socket", "threads_per_core"),
}
_HOST = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])+")
_RANGES = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?", re.ASCII)


def check_bounds(submission: Submission) -> None:
    """Raises SwhenError, naming the field."""
    parts = (submission, *submission.components)
    if len(parts) > MAX_COMPONENTS:
        raise SwhenError(f"a job may have {MAX_COMPONENTS} components, not {len(parts):,}")
    if any(part.components for part in submission.components):
        raise SwhenError("a component may have no components of its own")
    for part in parts:
        _check_fields(part)
    for name in ("nodelist", "exclude"):
        try:
            hosts = sum(count_hosts(getattr(part, name)) for part in parts)
        except ValueError as error:
            raise SwhenError(f"{name}: {error}") from error
        if hosts > MAX_HOSTS:
            raise SwhenError(f"{name} may name at most {MAX_HOSTS:,} nodes")


def count_hosts(host_list: str) -> int:
    """How many names a host list has, without making them. Raises ValueError if it is malformed."""
    if not host_list:
        return 0
    if _HOST.sub("", host_list).strip(","):
        raise ValueError(f"the brackets in {host_list[:80]!r} must come in pairs")
    return sum(
        math.prod(sum(map(_length, ranges.split(","))) for ranges in _RANGES.findall(host))
        for host in _HOST.findall(host_list)
    )


def _length(numbers: str) -> int:
    match = _RANGE.fullmatch(numbers)
    if not match or int(match[2] or match[1]) < int(match[1]):
        raise ValueError(f"a range of nodes must be like 1-4, not {numbers[:80]!r}")
    return int(match[2] or match[1]) - int(match[1]) + 1


def _check_fields(submission: Submission) -> None:
    for name, value in zip(Submission._fields, submission, strict=True):
        if not value:
            if value == 0 and name in _POSITIVE:
                raise SwhenError(f"{name} must be at least 1, not 0")
        elif isinstance(value, str):
            _check_text(name, value, MAX_LIST if name in _LISTS else MAX_TEXT)
        elif isinstance(value, int):
            most = MAX_MOMENT if name in ("begin", "deadline") else MAX_AMOUNT
            if abs(value) >= most:
                raise SwhenError(f"{name} must be below {most:,}, not {abs(value):,}")
    if submission.partition.count(",") >= MAX_PARTITIONS:
        raise SwhenError(f"a submission may list at most {MAX_PARTITIONS} partitions")
    if len(submission.unmodelled) > MAX_UNMODELLED:
        raise SwhenError(f"unmodelled may name at most {MAX_UNMODELLED} options")
    _check_text("unmodelled", "".join(submission.unmodelled), MAX_TEXT)


def _check_text(name: str, text: str, most: int) -> None:
    if len(text) > most:
        raise SwhenError(f"{name} may have {most:,} characters, not {len(text):,}")
