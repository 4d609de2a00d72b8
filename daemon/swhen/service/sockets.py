"""Claiming the paths of Unix sockets, and saying who may use them."""

import os
import socket
import struct
from pathlib import Path

from swhen.jobs.errors import SwhenError

_OWNER, _USER, _GROUP, _MASK, _OTHERS = 0x01, 0x02, 0x04, 0x10, 0x20
_READ_WRITE, _NOBODY = 6, 0xFFFFFFFF


def clear_socket_path(path: Path, kind: socket.SocketKind) -> None:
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
