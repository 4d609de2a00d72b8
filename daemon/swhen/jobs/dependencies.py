"""A job's dependencies, as `--dependency` takes them and as squeue prints them."""

import re
from typing import NamedTuple

from swhen.jobs.units import MINUTE

_KINDS = ("after", "afterany", "afterok", "afternotok", "aftercorr", "afterburstbuffer", "expand")
_TARGET = re.compile(r"(\d{1,10})(?:_(\*|\d{1,10}))?(?:\+(\d{1,9}))?", re.ASCII)


class Condition(NamedTuple):
    kind: str
    job_id: int
    task: int | None = None
    delay: int = 0


class Dependencies(NamedTuple):
    conditions: tuple[Condition, ...] = ()
    is_singleton: bool = False
    needs_any: bool = False


def parse_dependencies(text: str) -> Dependencies:
    """Raises ValueError for what Slurm would refuse."""
    items = re.split("[,?]", re.sub(r"\(\w*\)", "", text.lower())) if text not in ("", "0") else []
    conditions = []
    for item in (each for each in items if each != "singleton"):
        kind, *targets = ("afterany", item) if item[:1].isdigit() else item.split(":")
        matches = [match for target in targets if (match := _TARGET.fullmatch(target))]
        if kind not in _KINDS or not targets or len(matches) < len(targets):
            raise ValueError(f"a dependency must be like afterok:4711, not {item!r}")
        for job_id, task, minutes in (match.groups() for match in matches):
            index = int(task) if task and task != "*" else None
            conditions.append(Condition(kind, int(job_id), index, int(minutes or 0) * MINUTE))
    if "," in text and "?" in text:
        raise ValueError("dependencies must be joined by commas or by question marks, not both")
    return Dependencies(tuple(conditions), "singleton" in items, "?" in text)


def jobs_named_in(text: str) -> tuple[int, ...]:
    """Empty, if the dependency is of a kind that a later Slurm has added."""
    try:
        return tuple(dict.fromkeys(each.job_id for each in parse_dependencies(text).conditions))
    except ValueError:
        return ()
