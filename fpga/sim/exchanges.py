"""Random commands, each with the replies that the integer specification gives to it."""

import struct
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch.engine import MAX_JOB, MAX_TICKS, MAX_TIME, MAX_WEIGHT
from swhen.dispatch.reference import ReferenceEngine, zip_time
from swhen.dispatch.xrt import messages
from swhen.dispatch.xrt.messages import Message, Op
from swhen.forest.fixed import NODE, FixedForest

_LEAST, _MOST = -(2**31), 2**31 - 1


class Exchange(NamedTuple):
    command: Message
    replies: list[Message]


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def acknowledged(command: Message) -> Exchange:
    return Exchange(command, [command._replace(body=b"")])


class Schedule:
    """What `swhen_schedule` should say."""

    def __init__(self, machines: int, depth: int, alpha: int) -> None:
        self.machines, self._engine = machines, ReferenceEngine(machines, depth, alpha)
        self.reset = acknowledged(messages.reset(machines, depth, alpha))

    def submit(self, job: int, weight: int, times: Sequence[int], mask: int) -> Exchange:
        machine, cost, _ = self._engine.submit(job, weight, times, mask)
        reply = Message(Op.SUBMIT, machine is not None, job, words(cost | (machine or 0) << 56))
        return Exchange(messages.submit(job, weight, times, mask), [reply])

    def advance(self, ticks: int) -> Exchange:
        command = Message(Op.ADVANCE, 0, ticks)
        releases = [
            Message(Op.RELEASE, machine, job, words(tick))
            for tick, machine, job in self._engine.advance(ticks)
        ]
        return Exchange(command, [*releases, command])

    def cancel(self, job: int) -> Exchange:
        reply = Message(Op.CANCEL, self._engine.cancel(job), job)
        return Exchange(Message(Op.CANCEL, 0, job), [reply])

    def listing(self) -> Exchange:
        slots = [
            Message(Op.SLOT, machine, job, words(time | work << 16 | weight << 32))
            for machine, slots in enumerate(self._engine.schedules())
            for job, weight, time, work in slots
        ]
        return Exchange(Message(Op.LIST), [*slots, Message(Op.LIST)])

    def at_random(self, random: Random, jobs: int) -> Iterator[Exchange]:
        """In spells of long times and of short ones, which tie; and of filling and draining."""
        yield self.reset
        ids = [0, MAX_JOB, *random.sample(range(1, MAX_JOB), jobs - 2)]
        for at, job in enumerate(ids):
            if at % 100 == 0:
                longest, pace = random.choice([3, 300, MAX_TIME]), random.choice([0.02, 0.3, 1])
            times = [_edgy(random, 1, longest) for _ in range(self.machines)]
            mask = random.choice([2**self.machines - 1, random.getrandbits(self.machines)])
            yield self.submit(job, _edgy(random, 1, MAX_WEIGHT), times, mask)
            if random.random() < pace:
                yield self.advance(random.randint(0, longest // self.machines + 1))
            if random.random() < 0.2:
                yield self.cancel(ids[max(0, at - random.randrange(30))])
            if random.random() < 0.03:
                yield self.listing()
        yield from (self.listing(), self.advance(MAX_TICKS), self.listing())


class Model:
    """A random forest that fills its trees, and what `swhen_infer` should say with it."""

    def __init__(self, random: Random, machines: int, features: int, splits: int) -> None:
        self._random, self._features, self._splits = random, features, splits
        self._reach = random.choice([2**14, 2**24, _MOST])
        self._base = random.randint(0, 16 * self._reach)
        self._codes = [self._number() for _ in range(machines)]
        self.table = np.array([self._tree() for _ in range(FixedForest.MAX_TREES)], NODE)

    def trees(self) -> list[Exchange]:
        return [
            acknowledged(Message(Op.TREE, at, self._features, tree.tobytes()))
            for at, tree in enumerate(self.table)
        ]

    def swap(self, base: int | None = None) -> Exchange:
        self._base = self._base if base is None else base
        body = words(self._base, *self._codes)
        return acknowledged(Message(Op.SWAP, self._splits, self._features, body))

    def predict(self, scale: int | None = None) -> Exchange:
        random, machines = self._random, len(self._codes)
        job, weight = _edgy(random, 0, MAX_JOB), _edgy(random, 1, MAX_WEIGHT)
        row, mask = [self._number() for _ in range(self._features)], random.getrandbits(machines)
        telling = 2**43 // self._reach  # Most times fall between the clamps.
        scales = [_edgy(random, 0, telling) if scale is None else scale for _ in self._codes]
        times = list(map(zip_time, (self._sum([*row, code]) for code in self._codes), scales))
        command = messages.predict(job, weight, np.array(row, np.int32), scales, mask)
        return Exchange(command, [messages.submit(job, weight, times, mask)])

    def _number(self) -> int:
        """Often equal to another, or next to it."""
        return self._random.choice(
            [self._random.randint(-3, 3), _edgy(self._random, _LEAST, _MOST)]
        )

    def _tree(self) -> list[tuple[int, int, int, int]]:
        random, size = self._random, FixedForest.MAX_NODES
        nodes = [(_edgy(random, -self._reach, self._reach), 0, 0, 0) for _ in range(size)]
        free, leaves = random.sample(range(1, size), size - 1), [(0, 0)]
        while len(free) > 1 and (leaves := [leaf for leaf in leaves if leaf[1] < self._splits]):
            # The first splits make one path of full depth.
            at, depth = leaves.pop(-1 if size - len(free) < 2 * self._splits else 0)
            left, right = free.pop(), free.pop()
            feature = random.choice([self._features, *3 * [random.randint(0, self._features)]])
            nodes[at] = self._number(), feature, left, right
            leaves += random.sample([(left, depth + 1), (right, depth + 1)], 2)
        return nodes

    def _sum(self, values: list[int]) -> int:
        row: NDArray[np.int64] = np.array(values)
        trees, nodes = np.arange(len(self.table)), self.table[:, 0]
        at = np.zeros_like(trees)
        while nodes["left"].any():
            child = np.where(row[nodes["feature"]] < nodes["value"], nodes["left"], nodes["right"])
            at = np.where(nodes["left"], child, at)
            nodes = self.table[trees, at]
        return self._base + int(nodes["value"].sum(dtype=np.int64))


def _edgy(random: Random, least: int, most: int) -> int:
    return random.choice([least, most]) if random.random() < 0.15 else random.randint(least, most)
