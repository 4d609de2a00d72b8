"""The capacity that a job can draw on, and which other jobs draw on the same.

Where the site's nodes are known, a job's pool is the nodes that could take it. Jobs are not traced
to their nodes: each is taken to be spread evenly over its own pool. Where they are not known, a
pool is a partition or a type of GPU, and its capacity is its recent peak.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from enum import IntEnum
from functools import lru_cache
from operator import mul
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swhen.features.extractor import LOOKBACK, QueuedJob
from swhen.features.peak import PeakTracker
from swhen.jobs.site import NodeGroup


class Resource(IntEnum):
    CPUS = 0
    GPUS = 1
    MEMORY = 2


RESOURCES = tuple(Resource)


def demand(entry: QueuedJob) -> tuple[int, int, int]:
    """How much of each resource a job takes."""
    return entry.cpus or entry.nodes or 1, entry.request.gpus or 0, entry.request.memory_mb or 0


class NodeRequirements(NamedTuple):
    """What decides which nodes can take a job."""

    partition: str
    gpu_type: str | None
    """Empty for any type, and None for no GPUs."""
    node_memory_mb: int
    """Rounded down to a power of two, so that placements are few."""

    @classmethod
    def of(cls, entry: QueuedJob) -> Self:
        request = entry.request
        gpu_type = (entry.allocation.gpu_type or request.gpu_type) if request.gpus else None
        memory = (request.memory_mb or 0) // entry.nodes if entry.nodes else 0
        return cls(request.partition, gpu_type, 1 << memory.bit_length() >> 1)


class Pools:
    def __init__(self) -> None:
        self._nodes: tuple[NodeGroup, ...] = ()
        self._installed_memory: Counter[str] = Counter()
        self._numbers: dict[NodeRequirements, int] = {}
        self._levels: defaultdict[Hashable, PeakTracker] = defaultdict(PeakTracker)
        self._held: list[list[int]] = [[] for _ in RESOURCES]
        self._asked: list[list[int]] = [[] for _ in RESOURCES]
        self._supply = lru_cache(4096)(self._find_supply)
        self.overlaps = lru_cache(1024)(self._find_overlaps)

    def describe(self, nodes: tuple[NodeGroup, ...]) -> None:
        if nodes != self._nodes:
            self._nodes = nodes
            self._installed_memory.clear()
            for group in nodes:
                for partition in group.partitions:
                    self._installed_memory[partition] += group.count * group.memory_mb
            self._supply.cache_clear()
            self.overlaps.cache_clear()

    def number(self, needs: NodeRequirements) -> int:
        """A placement's index in the arrays that `overlaps` gives."""
        if needs not in self._numbers:
            self._numbers[needs] = len(self._numbers)
            for totals in *self._held, *self._asked:
                totals.append(0)
            self.overlaps.cache_clear()
        return self._numbers[needs]

    def ask(self, entry: QueuedJob, sign: int) -> None:
        number = self.number(NodeRequirements.of(entry))
        for totals, amount in zip(self._asked, demand(entry), strict=True):
            totals[number] += sign * amount

    def hold(self, entry: QueuedJob, sign: int, now: int) -> None:
        needs = NodeRequirements.of(entry)
        number = self.number(needs)
        for resource, amount in zip(RESOURCES, demand(entry), strict=True):
            if amount:
                self._held[resource][number] += sign * amount
                for pool in _pools_used(needs, resource):
                    self._levels[pool].change(sign * amount, now)

    def load(self, needs: NodeRequirements, resource: Resource) -> tuple[float, float]:
        """How much of a pool is held by running jobs, and asked for by waiting ones."""
        overlaps = self.overlaps(needs, resource).tolist()
        return (
            math.fsum(map(mul, overlaps, self._held[resource])),
            math.fsum(map(mul, overlaps, self._asked[resource])),
        )

    def rations_memory(self, needs: NodeRequirements, now: int) -> bool:
        """Slurm can be told to ignore memory, which shows in jobs holding more than there is.
        And memory is seldom all taken, so its peak is no sign of how much there is."""
        partition = needs.partition.partition(",")[0]
        level = self._levels.get((Resource.MEMORY, partition))
        installed = self._installed_memory.get(partition, 0)
        return installed > 0 and (level is None or level.peak(now - LOOKBACK) <= installed)

    def capacity(self, needs: NodeRequirements, resource: Resource, now: int) -> int:
        if supply := self._supply(needs, resource):
            return sum(supply.values())
        level = self._levels.get(_pools_used(needs, resource)[0])
        return level.peak(now - LOOKBACK) if level else 0

    def _find_supply(self, needs: NodeRequirements, resource: Resource) -> dict[Hashable, int]:
        """What each kind of node, or of GPU on it, has to offer a job."""
        partitions = set(needs.partition.split(","))
        supply: dict[Hashable, int] = {}
        for index, group in enumerate(self._nodes):
            gpus = {kind: n for kind, n in group.gpus.items() if needs.gpu_type in ("", kind)}
            if (
                partitions.isdisjoint(group.partitions)
                or (needs.gpu_type is not None and not gpus)
                or 0 < group.memory_mb < needs.node_memory_mb
            ):
                continue
            on_a_node = ({"": group.cpus}, gpus, {"": group.memory_mb})[resource]
            up = group.count - group.unavailable
            supply |= {(index, kind): up * n for kind, n in on_a_node.items() if n}
        return supply

    def _find_overlaps(self, needs: NodeRequirements, resource: Resource) -> NDArray[np.float64]:
        """For each numbered placement, the part of its demand that falls on this one's pool."""
        ours, pool = self._supply(needs, resource), _pools_used(needs, resource)[0]

        def overlap(other: NodeRequirements) -> float:
            theirs = self._supply(other, resource)
            if not ours or not theirs:
                return pool in _pools_used(other, resource)
            return sum(theirs[part] for part in theirs if part in ours) / (
                sum(theirs.values()) or 1
            )

        return np.array([overlap(other) for other in self._numbers], dtype=float)


def _pools_used(needs: NodeRequirements, resource: Resource) -> list[Hashable]:
    """Without nodes to go by: the pool that a job draws on, and then any wider one it counts in."""
    in_partition = resource, needs.partition.partition(",")[0]
    if resource is Resource.GPUS and needs.gpu_type:
        return [needs.gpu_type, in_partition]
    return [in_partition]
