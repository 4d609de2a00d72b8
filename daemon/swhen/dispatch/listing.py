"""The virtual schedules, for people."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from swhen.dispatch.decision import describe_work

Key = TypeVar("Key")


class Listed(NamedTuple, Generic[Key]):
    """One job in a virtual schedule, as it is shown to people."""

    key: Key
    weight: int
    processing_time: float
    """In seconds of the whole partition, like `work`."""
    work: float


def describe(
    schedules: Mapping[str, Sequence[Listed[Key]]], name_of: Callable[[Key], str] = str
) -> list[str]:
    """A line for each partition, and under it one for each listed job."""
    lines = []
    for partition, jobs in schedules.items():
        left = describe_work(sum(job.processing_time - job.work for job in jobs))
        lines.append(f"{partition}: {len(jobs)} listed, {left} of work left")
        lines += [
            f"{place:4}. job {name_of(job.key)}: weight {job.weight}, "
            f"{describe_work(job.processing_time)}, {job.work / job.processing_time:.0%} done"
            for place, job in enumerate(jobs, start=1)
        ]
    return lines
