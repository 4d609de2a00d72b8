"""A site's nodes as the scheduler model sees them, and the one fit of a job to them."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from swhen.jobs.constraints import choices_in, is_met
from swhen.jobs.counts import divide_up
from swhen.jobs.demand import Gres, Layout, gpus_in
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.site import Node, Site
from swhen.sched.engine import Tables, Timeline, parts_of
from swhen.sched.problem import (
    ALLOWED,
    CPU,
    MEMORY,
    NEVER,
    REQUIRED,
    Amounts,
    NodeRow,
    Part,
    PreemptionRule,
    Probe,
    Problem,
    Settings,
    Shape,
)

_LARGE = 2**31 - 1
"""Amounts are cut to this, so that no product of two overflows in C."""
_NODE_TERMS = Layout._fields.index("constraint")
"""From here on, a layout's fields say which nodes will do, and not how much of them it takes."""
_GPU_SHARES = ("shard", "mps")
_POWERED_DOWN = 2**33
"""Added to a node's weight: Slurm wakes a node only when it must."""


class Fit(NamedTuple):
    """Where a job would run, and what it would be given."""

    parts: Sequence[Part]
    tres: dict[str, int]
    """Totals by Slurm's names: `cpu`, `mem`, `node`, `gres/gpu`, `gres/gpu:a100`."""


class NodeTable:
    """Each GRES is a resource. Its types are too, but only where one node has several."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.nodes = site.named_nodes or tuple(_unnamed_nodes(site))
        self.index = {node.name: at for at, node in enumerate(self.nodes)}
        self._by_partition: dict[str, list[Node]] = {}
        for node in self.nodes:
            for name in node.partitions:
                self._by_partition.setdefault(name, []).append(node)
        self.features = {feature for node in self.nodes for feature in node.features}
        self.gres = {name for node in self.nodes for name in node.gres}
        gres = {
            name
            for node in self.nodes
            for name, count in node.gres.items()
            if ":" not in name or count < node.gres.get(name.partition(":")[0], 0)
        }
        self.resources = ("cpu", "mem", *sorted(gres))
        self._units = {name: _unit(name, self.nodes) for name in gres}
        self._shares_of_a_gpu = {
            name: min(n.gres[name] // n.gres.get("gpu", 1) for n in self.nodes if name in n.gres)
            for name in _GPU_SHARES
            if name in gres
        }
        self.rows = [self._row(node) for node in self.nodes]
        self.shape = lru_cache(65536)(self._shape)
        self.fit = lru_cache(65536)(self._fit)
        self.masks = lru_cache(65536)(self._masks_of)
        self._masks = lru_cache(4096)(self._find_masks)

    def _masks_of(self, layout: Layout, in_service: bool = True) -> tuple[bytes, ...]:
        """The nodes that it may use: one mask, or one for each choice that its constraint gives.

        Nodes that are due back count as in service.
        """
        kinds = [name for name, _ in (*layout.gres_per_node, *layout.gres_per_task)]
        kinds += [layout.gpu_name] if layout.gpus else []
        shares = {name: count for name, count in layout.gres_per_node if name in _GPU_SHARES}
        counts_memory = self.site.config.counts_memory
        terms = Layout(
            layout.partition,
            memory_per_node_mb=0 if counts_memory else layout.memory_per_node_mb,
            takes_whole_nodes=layout.takes_whole_nodes,
            gres_per_node=tuple((name, shares.get(name, 1)) for name in kinds),
        )
        return self._masks(Layout._make(terms[:_NODE_TERMS] + layout[_NODE_TERMS:]), in_service)

    def nodes_of(self, partition: str) -> list[Node]:
        return self._by_partition.get(partition, [])

    def mask_of(self, names: Iterable[str]) -> bytes:
        mask = bytearray(len(self.nodes))
        for at in self.indexes(names):
            mask[at] = ALLOWED
        return bytes(mask)

    def indexes(self, names: Iterable[str]) -> list[int]:
        return sorted(self.index[name] for name in names if name in self.index)

    def amounts(self, gres: Iterable[tuple[str, int]], cpus: int = 0, memory: int = 0) -> Amounts:
        """A GPU of a type also counts as a GPU, and takes all of that GPU's shards."""
        counts = Counter({"cpu": cpus, "mem": memory * self.site.config.counts_memory})
        for name, count in gres:
            counts.update(dict.fromkeys({name, name.partition(":")[0]}, count))
        for name, shares in self._shares_of_a_gpu.items():
            counts[name] += shares * counts["gpu"]
        return tuple(
            min(divide_up(counts[name], self._units.get(name, 1)), _LARGE)
            for name in self.resources
        )

    def gpus_in(self, parts: Iterable[Part]) -> int:
        if "gpu" not in self.resources:
            return 0
        return sum(part.amounts[self.resources.index("gpu")] for part in parts)

    def most_for_one_job(self, name: str, node: Node) -> int:
        """Of a GRES. A job's shards on a node come from one GPU, and like GPUs have as many."""
        count, types = node.gres.get(name, 0), sum(each.startswith("gpu:") for each in node.gres)
        if name in _GPU_SHARES and types <= 1 and not self.site.config.shares_span_gpus:
            return divide_up(count, node.gres.get("gpu", 1))
        return count

    def _fit(self, layout: Layout, in_service: bool = True) -> Fit | None:
        """Where the job would run if no other did; None if it would not."""
        for mask in self.masks(layout, in_service) if self.nodes else ():
            shape = self.shape(layout)._replace(wanted_nodes=min(layout.min_nodes, _LARGE))
            time, rows = self._idle.earliest(Probe(shape, mask, 0, 0, 0, 0))
            if time < NEVER:
                return Fit(parts := parts_of(rows), self._tres(layout, parts))
        return None

    def _tres(self, layout: Layout, parts: Sequence[Part]) -> dict[str, int]:
        totals = list(map(sum, zip(*(part.amounts for part in parts), strict=True)))
        tres = {"cpu": totals[CPU], "mem": totals[MEMORY], "node": len(parts)}
        named = zip(self.resources[2:], totals[2:], strict=True)
        gres = {name: total * self._units[name] for name, total in named}
        for name, shares in self._shares_of_a_gpu.items():
            gres[name] = max(0, gres[name] - shares * gres.get("gpu", 0))
        for name, _ in (*layout.gres_per_node, *layout.gres_per_task, (layout.gpu_name, 0)):
            gres.setdefault(name, gres.get(name.partition(":")[0], 0))
        return tres | {f"gres/{name}": count for name, count in gres.items() if count}

    def _shape(self, layout: Layout) -> Shape:
        nodes = self.nodes_of(layout.partition)
        if layout.takes_whole_nodes and layout.memory_per_gpu_mb:
            able = (node.gres for node in nodes)
            gpus = min((gres["gpu"] for gres in able if layout.gpu_name in gres), default=1)
            memory = gpus * layout.memory_per_gpu_mb
            layout = layout._replace(memory_per_node_mb=memory, memory_per_gpu_mb=0)

        def amounts(gres: Gres, cpus: int, memory: int) -> Amounts:
            gpus = gpus_in(gres)
            cpus = max(cpus, gpus * layout.cpus_per_gpu)
            return self.amounts(gres, cpus, memory + gpus * layout.memory_per_gpu_mb)

        rules, config = self.site.partition(layout.partition), self.site.config
        max_tasks = layout.max_tasks_per_node or _LARGE
        if layout.max_cpus_per_node:
            max_tasks = min(max_tasks, layout.max_cpus_per_node // layout.cpus_per_task)
        if layout.tasks_per_socket:
            sockets = max((node.sockets for node in nodes), default=1)
            max_tasks = min(max_tasks, layout.tasks_per_socket * sockets)
        memory_per_cpu = layout.memory_per_cpu_mb * config.counts_memory
        if layout.threads_per_core and not layout.min_threads_per_core and config.allocates_cores:
            # Only --threads-per-core spares a job the memory of the threads that it leaves idle.
            threads = min((node.threads_per_core for node in nodes), default=1)
            memory_per_cpu = memory_per_cpu * threads // min(threads, layout.threads_per_core)
        counts = (
            *(layout.min_nodes, max(layout.min_nodes, layout.wanted_nodes)),
            *(layout.max_nodes or _LARGE, layout.tasks, max(1, layout.min_tasks_per_node)),
            *(max_tasks, layout.gpus, layout.threads_per_core or _LARGE),
            memory_per_cpu,
            *(layout.takes_all_memory and config.counts_memory, layout.takes_whole_nodes),
            *(layout.is_contiguous, bool(rules and rules.prefers_least_loaded)),
        )
        return Shape._make(
            [
                *(min(int(count), _LARGE) for count in counts),
                amounts(layout.gres_per_node, layout.min_cpus_per_node, layout.memory_per_node_mb),
                amounts(layout.gres_per_task, max(1, layout.cpus_per_task), 0),
                amounts(((layout.gpu_name, 1),), 0, 0),
            ]
        )

    def _find_masks(self, terms: Layout, in_service: bool) -> tuple[bytes, ...]:
        required, excluded = set(expand_hosts(terms.nodelist)), set(expand_hosts(terms.exclude))
        reservation = self.site.reservation(terms.reservation)
        if reservation and reservation.node_list and "FLEX" not in reservation.flags:
            excluded |= self.index.keys() - expand_hosts(reservation.node_list)
        if terms.chooses_from:
            excluded |= self.index.keys() - expand_hosts(terms.chooses_from)
        if terms.takes_whole_nodes and (most := terms.max_cpus_per_node):
            excluded |= {node.name for node in self.nodes if node.cpus > most}
        able = [
            node
            for node in self.nodes_of(terms.partition)
            if node.name not in excluded and _is_able(node, terms)
            if all(self.most_for_one_job(name, node) >= n for name, n in terms.gres_per_node)
            if node.is_in_service or node.resumes_at or not in_service
        ]
        masks = []
        for choice in choices_in(terms.constraint):
            meeting = {each for each in {n.features for n in able} if is_met(choice, set(each))}
            names = {node.name for node in able if node.features in meeting}
            if required <= names:
                mask = bytearray(self.mask_of(names))
                for at in self.indexes(required):
                    mask[at] = REQUIRED
                masks.append(bytes(mask))
        return tuple(masks)

    def _row(self, node: Node) -> NodeRow:
        gres = node.gres | {
            name: shares * node.gres.get("gpu", 0) for name, shares in self._shares_of_a_gpu.items()
        }
        counts = (gres.get(name, 0) // self._units[name] for name in self.resources[2:])
        capacity = node.cpus, node.memory_mb, *counts
        threads = node.threads_per_core if self.site.config.allocates_cores else 1
        weight = node.weight + _POWERED_DOWN * node.is_powered_down
        return NodeRow(weight, max(1, threads), tuple(min(each, _LARGE) for each in capacity))

    @cached_property
    def _idle(self) -> Timeline:
        settings, rules = Settings(*(0,) * len(Settings._fields)), [[PreemptionRule(NEVER, 0)]]
        problem = Problem(settings, self.rows, [], [], [], [], [], [], rules, [], [], [], [])
        return Timeline(Tables.of(problem), running=0)


_recent: deque[tuple[Site, NodeTable]] = deque(maxlen=4)


def node_table(site: Site) -> NodeTable:
    """One table, with all that it remembers, for as long as the site is the same."""
    recent = tuple(_recent)
    table = next((table for known, table in recent if known is site), None)
    if table is None:
        table = next((table for known, table in recent if known == site), None) or NodeTable(site)
        _recent.appendleft((site, table))
    return table


def _unit(gres: str, nodes: Sequence[Node]) -> int:
    """One, unless the GRES is counted in bytes and would not fit below `_LARGE`."""
    most = max(node.gres.get(gres.partition(":")[0], 0) for node in nodes)
    return 1 << max(0, most.bit_length() - 30)


def _is_able(node: Node, terms: Layout) -> bool:
    return (
        node.memory_mb >= terms.memory_per_node_mb
        and node.tmp_mb >= terms.tmp_mb
        and node.threads_per_core >= terms.min_threads_per_core
        and node.sockets >= terms.min_sockets
        and node.cpus >= terms.min_cores_per_socket * node.sockets * node.threads_per_core
    )


def _unnamed_nodes(site: Site) -> Iterator[Node]:
    """For a site that is known only by its groups, as a synthetic one is."""
    for number, group in enumerate(site.nodes):
        gres = {f"gpu:{kind}": count for kind, count in group.gpus.items() if kind}
        gres |= {"gpu": group.gpus_of("")} if group.gpus else {}
        for at in range(group.count):
            hardware = group.partitions, group.cpus, group.memory_mb, gres
            yield Node(f"group{number}-{at}", *hardware, is_in_service=at >= group.unavailable)
