"""Invented work for an engine, which reaches what real jobs seldom do: ties, limits, full lists."""

from collections.abc import Iterator
from random import Random

import numpy as np

from swhen.dispatch.calls import Advance, Call, Cancel, Dispatch, Load, Schedules, Submit
from swhen.dispatch.engine import MAX_JOB, MAX_SCALE, MAX_TICKS, MAX_TIME, MAX_WEIGHT, ONE
from swhen.forest import FixedForest
from swhen.forest.model import LEAF, Model, Tree
from swhen.runtime.features import NAMES

_SPLITS = (FixedForest.MAX_NODES - 1) // 2
_VALUES = (-(2**31), -(2**15), -2, -1, 0, 1, 2, 3, 2**15, 2**31 - 1)
"""Features, codes and thresholds all come from these few, so that they are often equal."""


def generate_calls(machines: int, depth: int, rounds: int, seed: int) -> Iterator[Call]:
    """Each round brings a new model, overfills every list, and then lets time pass among jobs."""
    random, room = Random(seed), machines * depth
    job = MAX_JOB - room
    for _ in range(rounds):
        yield Load(_forest(random), random.choices(_VALUES, k=machines))
        for step in range(3 * room + 50):
            job = (job + 1) & MAX_JOB
            yield _job(random, job, machines)
            if step == 2 * room:
                yield Schedules()
            if step > 2 * room:
                yield Cancel((job - random.randrange(3 * room)) & MAX_JOB)
                yield Advance(random.choice((0, 1, 2, 7, random.randrange(MAX_TIME))))
        yield Schedules()
        yield Advance(MAX_TICKS)


def _job(random: Random, job: int, machines: int) -> Call:
    def each(*choices: int) -> list[int]:
        return random.choices(choices, k=machines)

    weight = random.choice((1, 2, MAX_WEIGHT, random.randint(1, MAX_WEIGHT)))
    mask = random.getrandbits(machines) if random.random() < 0.4 else 2**machines - 1
    if random.random() < 0.4:
        return Submit(job, weight, each(1, 2, 4, MAX_TIME, random.randint(1, MAX_TIME)), mask)
    features = np.array(random.choices(_VALUES, k=len(NAMES)), np.int32)
    scales = each(0, MAX_SCALE, *(random.randrange(ONE << bits) for bits in (4, 8, 10, 10)))
    return Dispatch(job, weight, features, scales, mask)


def _forest(random: Random) -> FixedForest:
    trees = [_tree(random) for _ in range(FixedForest.MAX_TREES)]
    return FixedForest([Model(len(NAMES) + 1, np.float32(random.uniform(8, 24)), trees)])


def _tree(random: Random) -> Tree:
    """One of the largest, of any shape. Children are numbered in the order of their parents."""
    size = 2 * _SPLITS + 1
    feature, left = np.full(size, LEAF, np.int32), np.zeros(size, np.int32)
    value = np.array([random.uniform(-1, 1) for _ in range(size)], np.float32)
    node = 0
    for child in range(1, size, 2):
        is_on_the_machine = random.random() < 0.1
        feature[node] = len(NAMES) if is_on_the_machine else random.randrange(len(NAMES))
        left[node], value[node] = child, random.choice(_VALUES)
        node = min(node + random.choice((1, 1, 1, 2)), child + 1)
    return Tree(feature, left, np.zeros(size, bool), value)
