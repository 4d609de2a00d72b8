"""Listening on sockets, passing them from old settings to new, and saying who may use them."""

import contextlib
import errno
import os
import socket
import struct
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from swhen.jobs.errors import SwhenError
from swhen.service.threads import SupervisedThread

Handle = Callable[[socket.socket], None]

_BACKLOG = 4096
_OWNER, _USER, _GROUP, _MASK, _OTHERS = 0x01, 0x02, 0x04, 0x10, 0x20
_READ_WRITE, _NOBODY = 6, 0xFFFFFFFF


class Listener:
    """A Unix socket. Nobody can connect to a new one before `serve`, which leaves time to set who
    may.

    A second listener on the same path shares the socket, and gets its connections once the first
    is closed. So a reload refuses no caller.
    """

    def __init__(self, path: Path, kind: socket.SocketKind) -> None:
        bound = next((each for each in _bound if each.path == path and each.is_in_place), None)
        self._bound = bound if bound and bound.kind == kind else _BoundSocket(path, kind)
        self._bound.handles[self] = None

    def serve(self, handle: Handle) -> None:
        """Hand each connection in turn to `handle`, in a thread."""
        self._bound.handles[self] = handle
        self._bound.listen()

    def close(self) -> None:
        if self in (handles := self._bound.handles):
            del handles[self]
            if not handles:
                self._bound.close()


class _BoundSocket:
    def __init__(self, path: Path, kind: socket.SocketKind) -> None:
        _clear(path, kind)
        self.path, self.kind = path, kind
        self.handles: dict[Listener, Handle | None] = {}
        self.is_listening = False
        self._socket = socket.socket(socket.AF_UNIX, kind)
        self._socket.bind(str(path))
        self._file = path.stat()
        _bound.append(self)

    @property
    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.stat(), self._file)
        except OSError:
            return False

    def listen(self) -> None:
        if not self.is_listening:
            self._socket.listen(_BACKLOG)
            self.is_listening = True
            SupervisedThread(self._accept, self.path.name).start()

    def close(self) -> None:
        _bound.remove(self)
        self.is_listening = False
        if self.is_in_place:
            self.path.unlink(missing_ok=True)
        with contextlib.suppress(OSError), self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while self.is_listening:
            try:
                connection, _ = self._socket.accept()
                next(filter(None, self.handles.copy().values()), socket.socket.close)(connection)
            except OSError:  # Closed, or out of file descriptors for now.
                time.sleep(0.1)


_bound: list[_BoundSocket] = []


def listening() -> dict[Path, socket.SocketKind]:
    """The Unix sockets that this process should be answering on."""
    return {each.path: each.kind for each in _bound.copy() if each.is_listening}


def is_any_gone() -> bool:
    """Whether a socket's file has been removed or replaced."""
    return not all(each.is_in_place for each in _bound)


def check_ports(addresses: Iterable[str], held: Iterable[str]) -> None:
    """Raises SwhenError if one is taken, other than by this process at the addresses `held`.

    Our servers let a port be shared, so that the new can listen before the old stops. They would
    as readily share it with another program of the same user.
    """
    ours = Counter(address.rpartition(":")[2] for address in held)
    with contextlib.ExitStack() as trials:
        for address in addresses:
            if ours[port := address.rpartition(":")[2]]:
                ours[port] -= 1
                continue
            try:
                family, place = resolve_address(address)
                trials.enter_context(socket.create_server(place, family=family))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:  # The server itself reports any other fault.
                    raise SwhenError(f"cannot listen on {address}: it is taken") from error


def resolve_address(address: str) -> tuple[socket.AddressFamily, tuple[str, int]]:
    host, _, port = address.rpartition(":")
    family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
    return family, (str(place[0]), int(port))


def _clear(path: Path, kind: socket.SocketKind) -> None:
    """Make way for a new socket. One left by a dead daemon is removed, and nothing else is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(path):
        return
    if not path.is_socket():
        raise SwhenError(f"{path} is in the way, and is not a socket")
    if not is_abandoned(path, kind):
        raise SwhenError(f"another process is listening on {path}")
    path.unlink()


def is_abandoned(path: Path, kind: socket.SocketKind) -> bool:
    """Whether nothing listens on this socket any more."""
    with socket.socket(socket.AF_UNIX, kind) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return True
        except BlockingIOError:
            pass
    return False


def open_to_one_user(path: Path, uid: int) -> None:
    """Let only the owner and `uid` connect. An access list does this without any privilege."""
    if uid in (0, os.geteuid()):
        path.chmod(0o600)
        return
    entries = [
        *((_OWNER, _READ_WRITE, _NOBODY), (_USER, _READ_WRITE, uid), (_GROUP, 0, _NOBODY)),
        *((_MASK, _READ_WRITE, _NOBODY), (_OTHERS, 0, _NOBODY)),
    ]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", access_list)
    except OSError as error:
        if os.geteuid() != 0:
            raise SwhenError(f"cannot open {path} to user {uid}: {error.strerror}") from error
        path.chmod(0o600)
        os.chown(path, uid, -1)
