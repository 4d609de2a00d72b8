"""The words that the kernels read and write, as docs/fpga-kernels.md defines them."""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swhen.forest import FixedForest

VERSION = 1
WORD = 8
"""In bytes."""
MASK_BIT = 16

_HEADER = struct.Struct("<BBHI")


class Op(IntEnum):
    IDENTIFY = 0x01
    TREE = 0x10
    SWAP = 0x11
    PREDICT = 0x12
    RESET = 0x20
    SUBMIT = 0x21
    ADVANCE = 0x22
    CANCEL = 0x23
    LIST = 0x24
    RELEASE = 0x25
    SLOT = 0x26
    REFUSED = 0xFE
    END = 0xFF


class Message(NamedTuple):
    op: int
    small: int = 0
    value: int = 0
    body: bytes = b""

    def __bytes__(self) -> bytes:
        return _HEADER.pack(self.op, self.small, len(self.body) // WORD, self.value) + self.body

    def words(self) -> tuple[int, ...]:
        return struct.unpack(f"<{len(self.body) // WORD}Q", self.body)


def parse(buffer: bytes) -> Iterator[tuple[int, Message]]:
    """Each whole message, and where it starts."""
    start = 0
    while start < len(buffer):
        op, small, length, value = _HEADER.unpack_from(buffer, start)
        if (end := start + WORD * (1 + length)) > len(buffer):
            return
        yield start, Message(op, small, value, buffer[start + WORD : end])
        start = end


def check_of(words: bytes) -> int:
    return sum(struct.unpack(f"<{len(words) // 4}I", words)) % 2**32


def reset(machines: int, depth: int, alpha: int) -> Message:
    return Message(Op.RESET, 0, alpha, _pack([machines | depth << 16]))


def load(forest: FixedForest, codes: Sequence[int]) -> list[Message]:
    """Fills the spare bank, and makes it the one that serves."""
    features = forest.n_features - 1
    trees = [Message(Op.TREE, at, features, row.tobytes()) for at, row in enumerate(forest.table)]
    words = [forest.base % 2**64, *(code % 2**32 for code in codes)]
    return [*trees, Message(Op.SWAP, _height(forest.table), features, _pack(words))]


def predict(
    job: int, weight: int, features: NDArray[np.int32], scales: Sequence[int], mask: int
) -> Message:
    row = features.astype("<i4", copy=False).tobytes()
    words = [scale << 32 | (mask >> at & 1) << MASK_BIT for at, scale in enumerate(scales)]
    return Message(Op.PREDICT, weight, job, _pack(words) + row + bytes(len(row) % WORD))


def submit(job: int, weight: int, times: Sequence[int], mask: int) -> Message:
    words = [time | (mask >> at & 1) << MASK_BIT for at, time in enumerate(times)]
    return Message(Op.SUBMIT, weight, job, _pack(words))


def _pack(words: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(words)}Q", *words)


def _height(table: NDArray[np.void]) -> int:
    """The most splits on any path from a root to a leaf."""
    trees, height = np.arange(len(table)), 0
    nodes = table[:, 0]
    while (splits := nodes["left"] > 0).any():
        children = np.concatenate([nodes["left"][splits], nodes["right"][splits]])
        trees, height = np.tile(trees[splits], 2), height + 1
        nodes = table[trees, children]
    return height
