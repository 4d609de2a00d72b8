"""A job's id, as squeue prints it."""

import re

from swhen.jobs.errors import SwhenError

_JOB_ID = re.compile(r"(\d{1,10})(?:_(\d{1,9})|\+(\d{1,4})|_\[.*)?", re.ASCII)


def job_and_task(name: str) -> tuple[int, int | None]:
    """A component of a heterogeneous job has an id of its own, and a list of tasks its array's."""
    if not (match := _JOB_ID.fullmatch(name)):
        raise SwhenError(f"a job's id must be like 4711 or 4711_3, not {name!r}")
    base, task, component = match.groups()
    return int(base) + int(component or 0), int(task) if task else None
