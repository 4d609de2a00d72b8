"""The Unix socket that local users call, in front of gRPC's own.

gRPC for Python cannot ask the kernel who is at the other end of a socket. So this accepts each
connection, asks, and relays it to a socket that only the daemon can reach, from an address that
holds the uid. Any gRPC client is thus identified with no credential at all.
"""

import contextlib
import itertools
import logging
import shutil
import socket
import struct
import threading
from collections import Counter
from pathlib import Path

from swhen.service.sockets import Listener

MAX_CONNECTIONS_EACH = 64
_CREDENTIALS = struct.Struct("iII")
_folders_in_use: set[Path] = set()
"""Two during a reload."""
_log = logging.getLogger(__name__)


class PeerCredProxy:
    def __init__(self, path: Path) -> None:
        self._listener = Listener(path, socket.SOCK_STREAM)
        folders = (path.with_name(f"{mark}{path.name}") for mark in ".,")
        self._folder = next(each for each in folders if each not in _folders_in_use)
        shutil.rmtree(self._folder, ignore_errors=True)
        try:
            self._folder.mkdir(0o700)
        except OSError:
            self._listener.close()
            raise
        _folders_in_use.add(self._folder)
        self.inner_socket = self._folder / "grpc"
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._open: Counter[int] = Counter()
        path.chmod(0o666)

    def start(self) -> None:
        self._listener.serve(self._admit)

    def stop(self) -> None:
        """Take no more connections."""
        self._listener.close()

    def close(self) -> None:
        self.stop()
        _folders_in_use.discard(self._folder)
        shutil.rmtree(self._folder, ignore_errors=True)

    @staticmethod
    def uid_of(peer: str) -> int:
        """From what gRPC says of the other end of a relayed connection."""
        return int(peer.rpartition("/")[2].partition(".")[0])

    def _admit(self, outer: socket.socket) -> None:
        credentials = outer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        _, uid, _ = _CREDENTIALS.unpack(credentials)
        with self._lock:
            if self._open[uid] >= MAX_CONNECTIONS_EACH:
                outer.close()
                return
            self._open[uid] += 1
        threading.Thread(target=self._relay, args=(outer, uid), daemon=True).start()

    def _relay(self, outer: socket.socket, uid: int) -> None:
        address = self._folder / f"{uid}.{next(self._numbers) % 2**24:x}"
        try:
            with outer, socket.socket(socket.AF_UNIX) as inner:
                inner.bind(str(address))
                address.unlink()
                inner.connect(str(self.inner_socket))
                replies = threading.Thread(target=_copy, args=(inner, outer), daemon=True)
                replies.start()
                _copy(outer, inner)
                replies.join()
        except OSError as error:
            _log.warning("could not relay a call: %s", error)
        finally:
            with self._lock:
                self._open[uid] -= 1


def _copy(source: socket.socket, target: socket.socket) -> None:
    """When either end is done, both directions are."""
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    for end in (source, target):
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
