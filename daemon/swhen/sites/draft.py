"""A first draft of a site file, from where a log's jobs ran. It has the least that they show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from swhen.jobs.constraints import features_in
from swhen.jobs.counts import divide_up
from swhen.jobs.errors import SwhenError
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.sites.site_file import SiteFile
from swhen.sites.writing import Group, site_file_of, stem_of

_WHOLE_CLUSTER = "all"
_SLURMS_OWN = ["SchedulerParameters=bf_interval=30"]
_MEMORY_UNKNOWN = "SelectTypeParameters=CR_Core"
_TO_ADD = "Add the priorities, the limits and the partitions' options, which a log does not show."


@dataclass
class _Seen:
    """What ran on one node."""

    changes: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """In the use of each resource, by the time."""
    largest: Counter[str] = field(default_factory=Counter)
    """The most of each that a job of several nodes had of one, on average."""
    seconds: Counter[str] = field(default_factory=Counter)
    """By partition."""
    features: set[str] = field(default_factory=set)

    def peaks(self) -> Counter[str]:
        at_once = {
            name: max(accumulate(changes[time] for time in sorted(changes)))
            for name, changes in self.changes.items()
        }
        return Counter(at_once) | self.largest


def draft_site(jobs: Sequence[Job], known: Site) -> tuple[SiteFile, list[str]]:
    """With sentences on it, for the head of the file."""
    placed = [job for job in jobs if job.allocation.node_list and (job.run_time or 0) > 0]
    if not placed:
        return _from_the_header(known)
    seen = defaultdict[str, _Seen](_Seen)
    for job in placed:
        _note(job, seen)
    used = Counter(_partition(job) for job in placed)
    partitions = {
        name: {"Default": True} if name == max(used, key=used.__getitem__) else {}
        for name in sorted(used)
    }
    has_memory = any(job.request.memory_mb for job in placed)
    slurm = _SLURMS_OWN + [_MEMORY_UNKNOWN] * (not has_memory)
    notes = [
        f"A draft, from the nodes on which {len(placed):,} jobs ran.",
        "Like nodes have the most that was seen in use on any of them, which may be too little.",
        _TO_ADD,
    ]
    return site_file_of(_groups(seen), slurm=slurm, partitions=partitions), notes


def _from_the_header(known: Site) -> tuple[SiteFile, list[str]]:
    if not (known.total_cpus and known.cpus_per_node):
        raise SwhenError(
            "the log has no node lists of jobs that ran: add NodeList to sacct's fields"
        )
    names = [f"n{n + 1}" for n in range(divide_up(known.total_cpus, known.cpus_per_node))]
    group = names, {"cores": known.cpus_per_node, "partitions": [_WHOLE_CLUSTER]}
    partitions = {_WHOLE_CLUSTER: {"Default": True}}
    file = site_file_of([group], slurm=[*_SLURMS_OWN, _MEMORY_UNKNOWN], partitions=partitions)
    return file, [
        "A draft, from the totals in the log's header, since it has no node lists.",
        _TO_ADD,
    ]


def _note(job: Job, seen: defaultdict[str, _Seen]) -> None:
    """How a job of several nodes was spread is not known, so it counts for little beside others."""
    nodes, asked = expand_hosts(job.allocation.node_list), job.request
    kind = job.allocation.gpu_type or asked.gpu_type
    amounts = {
        "cpus": job.allocation.cpus or asked.cpus or len(nodes),
        "memory": asked.memory_mb,
        f"gpu:{kind}" if kind else "gpu": asked.gpus,
    }
    constraint = job.submission.constraint if job.submission else ""
    for node in map(seen.__getitem__, nodes):
        node.seconds[_partition(job)] += job.run_time or 0
        node.features.update(
            () if "|" in constraint or "*" in constraint else features_in(constraint)
        )
        for name, amount in amounts.items():
            if amount and len(nodes) == 1:
                node.changes[name][job.start or 0] += amount
                node.changes[name][job.end or 0] -= amount
            elif amount:
                node.largest[name] = max(node.largest[name], divide_up(amount, len(nodes)))


def _groups(seen: dict[str, _Seen]) -> Iterator[Group]:
    """Nodes are alike if their names, their types of GPU and their busiest partitions are."""
    peaks, alike = {name: node.peaks() for name, node in seen.items()}, defaultdict(list)
    for name in sorted(seen, key=lambda name: (stem_of(name), len(name), name)):
        gpus = frozenset(_gpus(peaks[name]))
        alike[stem_of(name), gpus, seen[name].seconds.most_common(1)[0][0]].append(name)
    for names in alike.values():
        most = Counter[str]()
        for name in names:
            most |= peaks[name]
        fields = {
            "cores": most["cpus"],
            "memory": most["memory"] or 1,
            "features": _union(seen[name].features for name in names),
            "gres": _gpus(most),
            "partitions": _union(seen[name].seconds for name in names),
        }
        yield names, fields


def _gpus(peaks: Counter[str]) -> dict[str, int]:
    typed = {name: count for name, count in sorted(peaks.items()) if name.startswith("gpu:")}
    if len(typed) == 1:
        return {name: max(count, peaks["gpu"]) for name, count in typed.items()}
    return typed or ({"gpu": peaks["gpu"]} if peaks["gpu"] else {})


def _partition(job: Job) -> str:
    return job.request.partitions[0] or _WHOLE_CLUSTER


def _union(sets: Iterable[Iterable[str]]) -> list[str]:
    return sorted({name for each in sets for name in each})
