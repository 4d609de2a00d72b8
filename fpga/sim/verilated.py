"""Launches a Verilated kernel through kernel.h, with no XRT in between."""

import ctypes
import struct
import subprocess
from collections.abc import Iterable
from ctypes import c_uint32, c_uint64, c_void_p
from functools import cache
from itertools import chain, zip_longest
from typing import NamedTuple, Self

from fpga.sim.design import ROOT, Design
from fpga.sim.exchanges import Exchange

from swhen.dispatch.xrt.messages import WORD, Message, Op, check_of, parse

CONTROL, START, DONE, IDLE, READY = 0x00, 1, 2, 4, 8
COMMANDS, REPLIES, COMMAND_WORDS, REPLY_WORDS = 0x10, 0x18, 0x20, 0x28
COMMANDS_AT, REPLIES_AT = 0x40_0000_0000, 0x80_0000_0000

_PATIENCE = 50_000_000


class Outcome(NamedTuple):
    replies: bytes
    faults: int
    launches: int
    cycles: int
    intact: bool
    """Whether the trailer's check fits the commands and the replies."""

    @classmethod
    def of(cls, commands: bytes, buffer: bytes) -> Self:
        start, end = next(found for found in parse(buffer) if found[1].op == Op.END)
        check, cycles = struct.unpack("<II", end.body)
        replies = buffer[:start]
        return cls(replies, end.small, end.value, cycles, check == check_of(commands + replies))

    @property
    def messages(self) -> list[Message]:
        return [message for _, message in parse(self.replies)]


def encode(messages: Iterable[Message]) -> bytes:
    return b"".join(map(bytes, messages))


def arguments(commands: int, replies: int, command_words: int, reply_words: int) -> dict[int, int]:
    """What to write to each 32-bit register."""
    return {
        COMMANDS: commands % 2**32,
        COMMANDS + 4: commands >> 32,
        REPLIES: replies % 2**32,
        REPLIES + 4: replies >> 32,
        COMMAND_WORDS: command_words,
        REPLY_WORDS: reply_words,
    }


class Kernel:
    """Fresh from reset. It is built if need be."""

    def __init__(self, design: Design) -> None:
        self._library = _load(design)
        self._kernel = c_void_p(self._library.kernel_open())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._library.kernel_close(self._kernel)

    def run(self, *commands: Message) -> Outcome:
        words = encode(commands)
        return Outcome.of(words, self.launch(words, reply_words=len(words) + 2**15))

    def converse(self, exchanges: Iterable[Exchange]) -> int:
        """Sends the commands in one launch, checks every reply, and returns the cycles taken."""
        commands, replies = zip(*exchanges, strict=True)
        outcome = self.run(*commands)
        for got, expected in zip_longest(outcome.messages, chain(*replies)):
            if got != expected:
                raise AssertionError(f"a reply must be {expected}, not {got}")
        if outcome.faults or not outcome.intact:
            raise AssertionError(f"a launch must end with no fault and intact, not {outcome[1:]}")
        return outcome.cycles

    def launch(self, commands: bytes, reply_words: int, *, commands_at: int = COMMANDS_AT) -> bytes:
        """The reply buffer and one word beyond it. What was not written is 0."""
        library, kernel = self._library, self._kernel
        replies = ctypes.create_string_buffer((reply_words + 1) * WORD)
        for address, buffer in (COMMANDS_AT, commands), (REPLIES_AT, replies):
            library.kernel_map(kernel, c_uint64(address), buffer, c_uint64(len(buffer)))
        registers = arguments(commands_at, REPLIES_AT, len(commands) // WORD, reply_words)
        for offset, value in (registers | {CONTROL: START}).items():
            library.kernel_write(kernel, offset, c_uint32(value))
        if not library.kernel_wait(kernel, c_uint64(_PATIENCE)):
            raise TimeoutError(f"a launch must end within {_PATIENCE:,} cycles")
        return replies.raw


@cache
def _load(design: Design) -> ctypes.CDLL:
    target = f"build/fpga/{design}.so"
    subprocess.run(["make", "--silent", "--file=fpga/sim/sim.mk", target], cwd=ROOT, check=True)
    library = ctypes.CDLL(str(ROOT / target))
    library.kernel_open.restype = c_void_p
    return library
