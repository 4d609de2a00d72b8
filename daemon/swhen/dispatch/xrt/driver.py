"""The process that holds the cards. It moves words to and from kernels, and knows no more of them.

    python driver.py SOCKET_FD DEVICE XCLBIN [DEVICE XCLBIN]

It needs pyxrt and the standard library only, so that it can run under whichever Python XRT was
built for, from 3.8 on. pyxrt cannot abort a launch, so its owner kills it if one takes too long.

Each message, either way, is two 32-bit numbers and then as many bytes as the second says. The first
message is the driver's: `OK` and the kernels' names. Then to a kernel's place among those, and a
`LAUNCH` followed by the commands, it answers `OK` and the reply buffers. Or it says `FAILED` and
why, and ends.
"""

from __future__ import annotations

import importlib
import signal
import socket
import struct
import sys
from typing import Any

HEADER = struct.Struct("<II")
WORD = struct.Struct("<Q")
LAUNCH = struct.Struct("<IIII")
"""The reply's words. Then, if the first so many of those are to be another kernel's commands: their
number, that kernel, and its reply's words."""
OK, FAILED = range(2)

_LEAST_BUFFER = 1 << 17
_ORPHANED_SECONDS = 90
"""Longer than any owner waits. The alarm ends a stuck driver whose owner has been killed."""


class XrtKernel:
    def __init__(self, pyxrt: Any, holder: Any, kernel: Any, name: str) -> None:
        """`holder` is the context or device that its buffers belong to."""
        self.name, self._pyxrt, self._holder, self._kernel = name, pyxrt, holder, kernel
        self._run = pyxrt.run(self._kernel)
        self._buffers: dict[int, Any] = {}

    def launch(self, commands: bytes, reply_words: int) -> bytes:
        way, reply_size = self._pyxrt.xclBOSyncDirection, reply_words * WORD.size
        inward, outward = self._buffer(0, len(commands)), self._buffer(1, reply_size)
        inward.write(commands, 0)
        inward.sync(way.XCL_BO_SYNC_BO_TO_DEVICE, len(commands), 0)
        self._run.set_arg(2, len(commands) // WORD.size)
        self._run.set_arg(3, reply_words)
        self._run.start()
        if (state := self._run.wait()) != self._pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
            raise RuntimeError(f"a launch of {self.name} ended in {state.name}")
        outward.sync(way.XCL_BO_SYNC_BO_FROM_DEVICE, reply_size, 0)
        return bytes(outward.map()[:reply_size])

    def _buffer(self, argument: int, size: int) -> Any:
        if argument not in self._buffers or self._buffers[argument].size() < size:
            bo, bank = self._pyxrt.bo, self._kernel.group_id(argument)
            self._buffers[argument] = bo(self._holder, max(size, _LEAST_BUFFER), bo.normal, bank)
            self._run.set_arg(argument, self._buffers[argument])
        return self._buffers[argument]


def _program(card: str, path: str) -> list[XrtKernel]:
    try:
        pyxrt = importlib.import_module("pyxrt")
    except ImportError as error:
        raise RuntimeError(f"{sys.executable} cannot import pyxrt: {error}") from error
    try:
        device = pyxrt.device(int(card) if card.isdigit() else card)
    except Exception as error:
        raise RuntimeError(f"cannot open card {card}: {error}") from error
    try:
        return _take_kernels(pyxrt, device, pyxrt.xclbin(path))
    except Exception as error:
        raise RuntimeError(f"cannot run {path} on card {card}: {error}") from error


def _take_kernels(pyxrt: Any, device: Any, xclbin: Any) -> list[XrtKernel]:
    """For this process alone, as they keep state. Older XRTs have only the second way to say so."""
    names = [kernel.get_name() for kernel in xclbin.get_kernels()]
    if modes := getattr(getattr(pyxrt, "hw_context", None), "access_mode", None):
        context = pyxrt.hw_context(device, device.register_xclbin(xclbin), modes.exclusive)
        return [XrtKernel(pyxrt, context, pyxrt.kernel(context, name), name) for name in names]
    uuid, alone = device.load_xclbin(xclbin), pyxrt.kernel.cu_access_mode.exclusive
    return [
        XrtKernel(pyxrt, device, pyxrt.kernel(device, uuid, name, alone), name) for name in names
    ]


def _serve(owner: socket.socket, cards: list[str]) -> None:
    def say(status: int, body: bytes) -> None:
        signal.alarm(0)
        owner.sendall(HEADER.pack(status, len(body)) + body)

    try:
        signal.alarm(_ORPHANED_SECONDS)
        kernels = [k for at in range(0, len(cards), 2) for k in _program(*cards[at : at + 2])]
        say(OK, " ".join(kernel.name for kernel in kernels).encode())
        requests = owner.makefile("rb")
        while header := requests.read(HEADER.size):
            index, size = HEADER.unpack(header)
            body = requests.read(size)
            signal.alarm(_ORPHANED_SECONDS)
            reply_words, passed, second, its_reply_words = LAUNCH.unpack_from(body)
            replies = kernels[index].launch(body[LAUNCH.size :], reply_words)
            if passed:
                replies += kernels[second].launch(replies[: passed * WORD.size], its_reply_words)
            say(OK, replies)
    except ConnectionError:
        pass
    except Exception as error:
        say(FAILED, str(error).encode(errors="replace"))


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
