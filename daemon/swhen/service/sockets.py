"""Listening on Unix sockets, and saying who may use them."""

import contextlib
import os
import socket
import struct
import time
from collections.abc import Callable
from pathlib import Path

from swhen.jobs.errors import SwhenError
from swhen.service.threads import SupervisedThread

_BACKLOG = 4096
_OWNER, _USER, _GROUP, _MASK, _OTHERS = 0x01, 0x02, 0x04, 0x10, 0x20
_READ_WRITE, _NOBODY = 6, 0xFFFFFFFF


class Listener:
    """A Unix socket. Nobody can connect before `serve`, so there is time to set who may."""

    def __init__(self, path: Path, kind: socket.SocketKind) -> None:
        _clear(path, kind)
        self._path, self._is_closed = path, False
        self._socket = socket.socket(socket.AF_UNIX, kind)
        self._socket.bind(str(path))

    def serve(self, handle: Callable[[socket.socket], None]) -> None:
        """Hand each connection in turn to `handle`, in a thread."""
        self._socket.listen(_BACKLOG)
        SupervisedThread(lambda: self._accept(handle), self._path.name).start()

    def close(self) -> None:
        self._is_closed = True
        self._path.unlink(missing_ok=True)
        with contextlib.suppress(OSError), self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)

    def _accept(self, handle: Callable[[socket.socket], None]) -> None:
        while not self._is_closed:
            try:
                handle(self._socket.accept()[0])
            except OSError:  # Closed, or out of file descriptors for now.
                time.sleep(0.1)


def _clear(path: Path, kind: socket.SocketKind) -> None:
    """Make way for a new socket. One left by a dead daemon is removed, and nothing else is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(path):
        return
    if not path.is_socket():
        raise SwhenError(f"{path} is in the way, and is not a socket")
    with socket.socket(socket.AF_UNIX, kind) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
            return
        except BlockingIOError:
            pass
    raise SwhenError(f"another process is listening on {path}")


def open_to_one_user(path: Path, uid: int) -> None:
    """Let only the owner and `uid` connect. An access list does this without any privilege."""
    path.chmod(0o600)
    if uid in (0, os.geteuid()):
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
        os.chown(path, uid, -1)
