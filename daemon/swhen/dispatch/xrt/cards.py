"""The two kernels, on one card or two, and launches of them that end in time and arrive whole."""

import contextlib
import signal
import socket
import struct
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from swhen.dispatch.xrt import driver
from swhen.dispatch.xrt.messages import VERSION, WORD, Message, Op, check_of, parse
from swhen.jobs.errors import SwhenError

_PROGRAMMING_SECONDS = 60.0
_LEAVING_SECONDS = 5
_TRAILER_WORDS = 2
_READ_SIZE = 16_384
_STDERR = 2
"""XRT prints its remarks on standard output, which may be meant for JSON."""
_FAULTS = ("a command was cut short", "its replies did not fit", "the bus failed a read")


class CardError(SwhenError):
    """The cards cannot be used, or trusted any longer."""


class Cards:
    """Programs each card with its xclbin, and holds it until `close`. One thread at a time."""

    def __init__(self, xclbins: Mapping[str, Path], python: str, timeout: float) -> None:
        """A card is named by its index or its PCI address. `python` must have pyxrt."""
        for path in xclbins.values():
            try:
                path.open("rb").close()
            except OSError as error:
                raise CardError(f"cannot read {path}: {error.strerror}") from error
        self._driver = _Driver(python, [str(part) for card in xclbins.items() for part in card])
        try:
            names = self._driver.receive("programming", _PROGRAMMING_SECONDS).decode().split()
            self.infer = Kernel(self._driver, names, "swhen_infer", 1, timeout)
            self.schedule = Kernel(self._driver, names, "swhen_schedule", 2, timeout)
        except BaseException:
            self.close()
            raise

    def abandon(self) -> None:
        """Let go at once. `close` must still follow."""
        self._driver.kill()

    def close(self) -> None:
        self._driver.close()


class Kernel:
    def __init__(
        self, process: "_Driver", names: Sequence[str], name: str, kind: int, timeout: float
    ) -> None:
        if names.count(name) != 1:
            raise CardError(f"the xclbins must hold {name} once, not {names.count(name)} times")
        self.name, self.timeout = name, _PROGRAMMING_SECONDS
        self.cycles = 0
        """How many its launches have taken, by its own count."""
        self._driver, self._index = process, names.index(name)
        self._launches: int | None = None
        self._launch = f"a launch of {name}"

        match self.launch([Message(Op.IDENTIFY)], reply_words=2):
            case [Message(Op.IDENTIFY, small, version, body)] if small == kind and body:
                if version != VERSION:
                    raise CardError(f"{name} must be of version {VERSION}, not {version}")
                self.limits = [int.from_bytes(body[at : at + 2], "little") for at in (0, 2, 4, 6)]
                """The most machines; and then depth, or else trees, nodes and features."""
            case _:
                raise CardError(f"{name} is not swhen's kernel of that name")
        self.timeout = timeout

    def launch(self, commands: Sequence[Message], reply_words: int) -> list[Message]:
        """The replies, without the trailer. `reply_words` is the most that they can take."""
        sent = b"".join(map(bytes, commands))
        return self._replies(sent, self._exchange(sent, reply_words + _TRAILER_WORDS, 0, 0, 0))

    def launch_into(
        self, commands: Sequence[Message], reply_words: int, other: "Kernel", its_reply_words: int
    ) -> tuple[list[Message], list[Message]]:
        """The replies must take just `reply_words`, and go straight to `other` as its commands.
        That spares a round trip to the driver. Returns the replies of both."""
        sent, room = b"".join(map(bytes, commands)), reply_words + _TRAILER_WORDS
        then = reply_words, other._index, its_reply_words + _TRAILER_WORDS
        buffers = self._exchange(sent, room, *then)
        ours = self._replies(sent, buffers[: room * WORD])
        return ours, other._replies(buffers[: reply_words * WORD], buffers[room * WORD :])

    def _exchange(self, commands: bytes, *launch: int) -> bytes:
        self._driver.send(self._index, driver.LAUNCH.pack(*launch) + commands)
        return self._driver.receive(self._launch, self.timeout)

    def _replies(self, sent: bytes, buffer: bytes) -> list[Message]:
        replies: list[Message] = []
        for start, reply in parse(buffer):
            if reply.op == Op.END and len(reply.body) == WORD:
                self._check(reply, sent + buffer[:start])
                return replies
            replies.append(reply)
        raise CardError(f"the replies of {self.name} have no end")

    def _check(self, trailer: Message, words: bytes) -> None:
        cycles, check = divmod(int.from_bytes(trailer.body, "little"), 2**32)
        if trailer.small:
            faults = [fault for bit, fault in enumerate(_FAULTS) if trailer.small >> bit & 1]
            raise CardError(f"{self.name} says that {' and '.join(faults)}")
        if self._launches is not None and trailer.value != (self._launches + 1) % 2**32:
            raise CardError(
                f"{self.name} has been reset or used by another: "
                f"it counts launch {trailer.value}, not {self._launches + 1}"
            )
        if check != check_of(words):
            raise CardError(f"words to or from {self.name} were damaged on the way")
        self._launches = trailer.value
        self.cycles += cycles


class _Driver:
    """The near end of driver.py."""

    def __init__(self, python: str, arguments: Sequence[str]) -> None:
        self._socket, far = socket.socketpair()
        with far:
            try:
                self._process = subprocess.Popen(
                    [python, driver.__file__, str(far.fileno()), *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=_STDERR,
                    pass_fds=[far.fileno()],
                    start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
                )
            except OSError as error:
                self._socket.close()
                raise CardError(f"cannot run {python}: {error.strerror}") from error
        self._timeout = 0.0

    def send(self, kernel: int, body: bytes) -> None:
        with contextlib.suppress(OSError):  # `receive` will find the cause.
            self._socket.sendall(driver.HEADER.pack(kernel, len(body)) + body)

    def receive(self, what: str, timeout: float) -> bytes:
        try:
            if timeout != self._timeout:
                self._set_timeout(timeout)
            status, body = self._read()
        except BlockingIOError:
            self.kill()
            raise CardError(f"{what} took more than {timeout:g} s") from None
        except (EOFError, OSError):
            raise CardError(f"pyxrt's process {self._fate(timeout)} during {what}") from None
        if status != driver.OK:
            raise CardError(" ".join(body.decode(errors="replace").split()))
        return body

    def kill(self) -> None:
        """Without waiting, as a process that is stuck in the card may take long to die."""
        self._process.kill()
        threading.Thread(target=self._process.wait, daemon=True).start()

    def close(self) -> None:
        """The driver ends when its socket closes."""
        self._socket.close()
        try:
            self._process.wait(_LEAVING_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()

    def _set_timeout(self, seconds: float) -> None:
        """The kernel's own, since Python's costs a poll() before every call."""
        timeval = struct.pack("ll", *divmod(round(seconds * 1e6), 10**6))
        for option in socket.SO_RCVTIMEO, socket.SO_SNDTIMEO:
            self._socket.setsockopt(socket.SOL_SOCKET, option, timeval)
        self._timeout = seconds

    def _read(self) -> tuple[int, bytes]:
        """The driver speaks only when asked, so whatever comes is of one message."""
        data, status, size = b"", 0, 0
        while len(data) < driver.HEADER.size + size:
            if not (more := self._socket.recv(_READ_SIZE)):
                raise EOFError
            if len(data := data + more) >= driver.HEADER.size:
                status, size = driver.HEADER.unpack_from(data)
        return status, data[driver.HEADER.size :]

    def _fate(self, timeout: float) -> str:
        try:
            status = self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            return "hung up"
        return f"died ({signal.strsignal(-status)})" if status < 0 else f"exited with {status}"
