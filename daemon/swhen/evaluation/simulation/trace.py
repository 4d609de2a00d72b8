"""A log made ready to replay: the jobs that can be simulated, and the cluster to run them on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

from swhen.dispatch.machines import Machine
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job, Request, State
from swhen.jobs.site import Site

WHOLE_CLUSTER = "all"


class TraceJob(NamedTuple):
    time: int
    """When it became eligible in the log."""
    request: Request
    cpus: int
    limit: int
    run_time: int
    """At speed 1, and cut at the limit."""
    state: State
    machines: tuple[int, ...]
    """Those that it may use and fits in."""


@dataclass(frozen=True)
class Trace:
    arrivals: list[TraceJob]
    """In order of time. A job's number is its place here."""
    machines: tuple[Machine, ...]
    is_modelled: bool
    """Whether the machines were made up, rather than taken from the log."""
    left_out: dict[str, int]
    """How many jobs, by the reason."""

    @classmethod
    def of(
        cls,
        jobs: Sequence[Job],
        site: Site,
        modelled: Sequence[Machine] = (),
        default_limit: int | None = None,
    ) -> Self:
        """A job keeps to its logged partitions if any is modelled, and may otherwise use all."""
        machines = tuple(modelled) or (Machine(WHOLE_CLUSTER, site.total_cpus or _peak(jobs)),)
        arrivals, left_out = [], Counter[str]()
        choices: dict[tuple[str, int], tuple[int, ...]] = {}
        for job in jobs:
            request, cpus = job.request, _cpus(job)
            limit = request.time_limit or default_limit
            if (request.partition, cpus) not in choices:
                choices[request.partition, cpus] = _choices(request.partitions, cpus, machines)
            if not job.run_time or job.run_time < 0:
                left_out["with no run time"] += 1
            elif not cpus:
                left_out["with no size"] += 1
            elif not limit:
                left_out["with no time limit"] += 1
            elif not (usable := choices[request.partition, cpus]):
                left_out["too large for any partition"] += 1
            else:
                if (request.cpus, request.time_limit) != (cpus, limit):
                    request = request._replace(cpus=cpus, time_limit=limit)
                time, run_time = job.eligible or job.submit, min(job.run_time, limit)
                arrivals.append(TraceJob(time, request, cpus, limit, run_time, job.state, usable))
        if not arrivals:
            raise SwhenError(
                f"no job can be replayed: {describe_left_out(left_out) or 'none found'}"
            )
        arrivals.sort(key=lambda arrival: arrival.time)
        return cls(arrivals, machines, bool(modelled), dict(left_out))


def describe_left_out(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())


def _cpus(job: Job) -> int:
    return job.request.cpus or job.allocation.cpus or 0


def _choices(logged: list[str], cpus: int, machines: Sequence[Machine]) -> tuple[int, ...]:
    named = [index for index, machine in enumerate(machines) if machine.name in logged]
    return tuple(index for index in named or range(len(machines)) if cpus <= machines[index].cpus)


def _peak(jobs: Sequence[Job]) -> int:
    """The most CPUs that were ever asked for by running jobs, for a log that states no size."""
    changes = Counter[int]()
    for job in jobs:
        if job.start is not None and job.end is not None:
            changes[job.start] += _cpus(job)
            changes[job.end] -= _cpus(job)
    return max(accumulate(changes[time] for time in sorted(changes)), default=0)
