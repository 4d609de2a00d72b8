"""What a logged job asked for, as far as its totals, its allocation and its command line tell."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from swhen.jobs.counts import divide_up
from swhen.jobs.forecast import NoStartError
from swhen.jobs.job import Job, Request
from swhen.jobs.site import Site
from swhen.jobs.submission import Submission, with_flags
from swhen.jobs.totals import to_request
from swhen.projection.resolver import Resolved, Resolver

_OPTIONS = (
    *("constraint", "nodelist", "exclude", "gres", "licenses", "reservation", "is_contiguous"),
    *("nice", "time_min", "is_exclusive"),
)
"""Those of a command line that no totals show. The first seven can name what a site lacks."""
_NAMING = _OPTIONS[:7]
_OF_THE_OWNER = "user", "partition", "time_limit", "account", "qos"
_OF_ITS_ARRIVAL = {
    name: Submission._field_defaults[name]
    for name in ("is_held", "has_dependency", "is_heterogeneous", "components", "deadline")
}
"""A job arrives when it became eligible, and each component of one by itself."""


class Given(NamedTuple):
    """What a job's allocation tells of its options."""

    cpus: int | None
    nodes: int | None
    may_spread: bool


class Spreading:
    """`-n 12` and `-c 12` have the same totals. Only the first is ever given more than one node, so
    a job is taken to be free to spread if any of its user's with those totals did."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        spread = (job for job in jobs if (job.allocation.nodes or 0) > (job.request.nodes or 1))
        self._totals = {self._totals_of(job.request) for job in spread}

    def given_to(self, job: Job) -> Given:
        may_spread = not job.request.nodes or self._totals_of(job.request) in self._totals
        return Given(job.allocation.cpus, job.allocation.nodes, may_spread)

    @staticmethod
    def _totals_of(request: Request) -> tuple[object, ...]:
        return request.user, request.cpus, request.nodes, request.gpus, request.memory_mb


def on_site(submission: Submission, site: Site) -> Submission:
    """A job keeps to those of its partitions that the site has. With none, it may use all."""
    names = [name for name in submission.partition.split(",") if site.partition(name)]
    return submission._replace(partition=",".join(names or (p.name for p in site.partitions)))


def inferred_submission(
    request: Request, given: Given, told: Submission | None, today: Resolver
) -> tuple[Submission, bool]:
    """The closest reading that can run on today's site, and whether that has lost any options."""
    readings = list(_readings(request, given, told, today))
    closest = readings[0]
    chosen = next((each for each in readings if readings[1:] and _resolved(each, today)), closest)
    return chosen, any(getattr(chosen, name) != getattr(closest, name) for name in _NAMING)


def _readings(
    request: Request, given: Given, told: Submission | None, today: Resolver
) -> Iterator[Submission]:
    owner = Submission(request.user, request.partition, request.time_limit)
    owner = owner._replace(account=request.account, qos=request.qos)
    if told and request.partition in told.partition.split(","):
        owner = owner._replace(partition=told.partition)  # Accounting has only the one it ran in.
    if told and _explains(told, request, today.site):
        named = {name: getattr(owner, name) for name in _OF_THE_OWNER}
        yield told._replace(**named, **_OF_ITS_ARRIVAL)
    options = {name: getattr(told, name) for name in _OPTIONS} if told else {}
    if "gpu" in options.get("gres", ""):  # The totals have those.
        others = (each for each in options["gres"].split(",") if not each.startswith("gpu"))
        options["gres"] = ",".join(others)
    shapes = list(_shapes(owner._replace(**options), request, given, today))
    yield from shapes
    if any(options.get(name) for name in _NAMING):
        lost = {name: Submission._field_defaults[name] for name in _NAMING}
        yield from (each._replace(**lost) for each in shapes)


def _explains(told: Submission, request: Request, site: Site) -> bool:
    """Whether a command line gives the logged totals, so that no script need have added to it."""
    totals = to_request(told, request.partitions[0], site)
    return (
        (totals.cpus, totals.gpus or 0) == (request.cpus, request.gpus or 0)
        and request.nodes in (None, totals.nodes)
        and request.memory_mb in (None, totals.memory_mb)
        and bool(told.nodes or told.tasks or told.cpus_per_task)
    )


def _shapes(
    base: Submission, request: Request, given: Given, today: Resolver
) -> Iterator[Submission]:
    """One that may not spread is held to the nodes it asked for, unless it could not run so."""
    cpus, nodes = request.cpus or 1, request.nodes or 1
    gpus, memory = request.gpus or 0, request.memory_mb or 1
    loose = base._replace(
        nodes=request.nodes,
        tasks=max(cpus, nodes),
        gpus=gpus or None,
        gpu_type=request.gpu_type,
        memory_per_cpu_mb=max(1, memory // cpus),
    )
    shapes = [loose]
    if not given.may_spread:
        fixed = loose._replace(
            max_nodes=nodes, memory_per_cpu_mb=None, memory_per_node_mb=max(1, memory // nodes)
        )
        if gpus % nodes == 0:
            fixed = fixed._replace(gpus=None, gpus_per_node=gpus // nodes or None)
        shapes.insert(0, fixed._replace(tasks_per_node=None if cpus % nodes else cpus // nodes))
    for shape in shapes:
        yield with_flags(_with_all_that_it_got(shape, given, today), 0)


def _with_all_that_it_got(asked: Submission, given: Given, today: Resolver) -> Submission:
    """More CPUs than whole cores or the partition explain are the mark of `--exclusive`."""
    if (given.cpus or 0) <= (asked.tasks or 0) or not (found := _resolved(asked, today)):
        return asked
    demand = found[0].demand
    if demand.layout.takes_whole_nodes or today.tres(demand)["cpu"] >= (given.cpus or 0):
        return asked
    whole = asked._replace(is_exclusive=True)
    if (found := _resolved(whole, today)) and today.tres(found[0].demand)["cpu"] == given.cpus:
        return whole
    each = divide_up(given.cpus or 0, given.nodes or 1)
    return asked._replace(min_cpus_per_node=each) if given.nodes else asked


def _resolved(submission: Submission, today: Resolver) -> tuple[Resolved, ...]:
    try:
        return today.resolved(on_site(submission, today.site), is_queued=True)
    except NoStartError:
        return ()
