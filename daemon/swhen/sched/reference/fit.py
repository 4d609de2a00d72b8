"""Choosing a job's nodes and laying out its tasks, as select/cons_tres does without a topology."""

from collections.abc import Sequence
from itertools import count, groupby, takewhile
from typing import NamedTuple

from swhen.sched.problem import CPU, MEMORY, REQUIRED, Amounts, NodeRow, Part, Shape


class Room(NamedTuple):
    """The most of a job that one node can take."""

    node: int
    tasks: int
    gpus: int


def fit(
    shape: Shape, mask: bytes, nodes: Sequence[NodeRow], free: Sequence[Sequence[int]]
) -> list[Part]:
    """What the job would take of each of its nodes; empty if it does not fit."""
    found = (_room(shape, at, nodes[at], free[at]) for at in range(len(nodes)) if mask[at])
    rooms = [room for room in found if room.tasks]
    required = [room for room in rooms if mask[room.node] == REQUIRED]
    if len(required) < mask.count(REQUIRED) or len(rooms) < shape.min_nodes:
        return []
    wanted = min(shape.wanted_nodes, len(rooms))
    others = [room for room in rooms if mask[room.node] != REQUIRED]
    chosen = [] if shape.prefers_least_loaded else _best_fit(shape, wanted, required, others, nodes)
    if not chosen and not shape.is_contiguous:
        largest = sorted(others, key=lambda room: (-room.gpus, -room.tasks))
        chosen = _accepted(shape, wanted, _extended(shape, wanted, required, largest))
    return _lay_out(shape, sorted(chosen), nodes)


def cost(shape: Shape, node: NodeRow, tasks: int, gpus: int) -> Amounts:
    terms = zip(shape.per_node, shape.per_task, shape.per_gpu, strict=True)
    by_resource = [(fixed, tasks * a_task, gpus * a_gpu) for fixed, a_task, a_gpu in terms]
    threads = min(shape.threads, node.threads)
    cores = -(-max(by_resource[CPU]) // threads)
    amounts = [cores * node.threads, *map(sum, by_resource[1:])]
    if shape.takes_whole_nodes:
        cores = max(cores, node.capacity[CPU] // node.threads)
        memory, amounts = amounts[MEMORY], list(map(max, amounts, node.capacity))
        amounts[MEMORY] = memory
    amounts[MEMORY] += shape.memory_per_cpu * cores * threads
    if shape.takes_all_memory:
        amounts[MEMORY] = max(amounts[MEMORY], node.capacity[MEMORY])
    return tuple(amounts)


def _room(shape: Shape, at: int, node: NodeRow, free: Sequence[int]) -> Room:
    def fits(tasks: int, gpus: int) -> bool:
        is_wanted = tasks <= shape.max_tasks and gpus <= shape.gpus
        return is_wanted and all(map(int.__le__, cost(shape, node, tasks, gpus), free))

    tasks = takewhile(lambda n: fits(n, min(1, shape.gpus)), count(shape.min_tasks))
    gpus = takewhile(lambda n: fits(shape.min_tasks, n), count(1))
    return Room(at, max(tasks, default=0), max(gpus, default=0))


def _best_fit(
    shape: Shape, wanted: int, chosen: list[Room], others: list[Room], nodes: Sequence[NodeRow]
) -> list[Room]:
    """From sets of consecutive nodes, lightest first: the smallest set that is enough, or else the
    largest. The last node needed is the one of its set that has least to spare."""

    def set_of(pair: tuple[int, Room]) -> tuple[int, int]:
        place, room = pair
        return 0 if shape.is_contiguous else nodes[room.node].weight, room.node - place

    def merit(weighed: tuple[int, list[Room]]) -> tuple[int, bool, int]:
        weight, rooms = weighed
        tasks = sum(room.tasks for room in rooms)
        is_enough = _is_enough(shape, wanted, chosen + rooms)
        return weight, not is_enough, tasks if is_enough else -tasks

    sets = [
        (key[0], [room for _, room in pairs]) for key, pairs in groupby(enumerate(others), set_of)
    ]
    while sets and not _is_enough(shape, wanted, chosen):
        sets.remove(best := min(sets, key=merit))
        if shape.is_contiguous and not _is_enough(shape, wanted, chosen + best[1]):
            return []
        alone = [room for room in best[1] if _is_enough(shape, wanted, [*chosen, room])]
        rooms = [min(alone, key=lambda room: room.tasks)] if alone else best[1]
        chosen = _extended(shape, wanted, chosen, rooms)
    return _accepted(shape, wanted, chosen)


def _extended(shape: Shape, wanted: int, chosen: list[Room], more: list[Room]) -> list[Room]:
    for room in more:
        if not _is_enough(shape, wanted, chosen):
            chosen = [*chosen, room]
    return chosen


def _accepted(shape: Shape, wanted: int, chosen: list[Room]) -> list[Room]:
    return chosen if _is_enough(shape, wanted, chosen) and len(chosen) <= shape.max_nodes else []


def _is_enough(shape: Shape, wanted: int, rooms: list[Room]) -> bool:
    return (
        len(rooms) >= wanted
        and sum(room.tasks for room in rooms) >= shape.tasks
        and sum(room.gpus for room in rooms) >= shape.gpus
    )


def _lay_out(shape: Shape, rooms: list[Room], nodes: Sequence[NodeRow]) -> list[Part]:
    """Each node gets the least that it must, and tasks for the idle threads of those cores. Then
    the first nodes get as much more as they can take."""
    least_gpus = min(1, shape.gpus)
    spare_tasks = max(0, shape.tasks - len(rooms) * shape.min_tasks)
    spare_gpus = max(0, shape.gpus - len(rooms))
    gaps = [_gap(shape, nodes[room.node], room) for room in rooms]
    fillers = min(spare_tasks, sum(gaps))
    spare_tasks -= fillers
    parts = []
    for room, gap in zip(rooms, gaps, strict=True):
        least_tasks = shape.min_tasks + min(gap, fillers)
        tasks = min(room.tasks, least_tasks + spare_tasks)
        gpus = min(room.gpus, least_gpus + spare_gpus)
        fillers -= least_tasks - shape.min_tasks
        spare_tasks -= tasks - least_tasks
        spare_gpus -= gpus - least_gpus
        parts.append(Part(room.node, cost(shape, nodes[room.node], tasks, gpus)))
    return parts


def _gap(shape: Shape, node: NodeRow, room: Room) -> int:
    """How many more tasks fit in the cores that the fewest would have."""
    a_task = shape.per_task[CPU]
    idle_threads = -shape.min_tasks * a_task % min(shape.threads, node.threads)
    return min(idle_threads // a_task, room.tasks - shape.min_tasks)
