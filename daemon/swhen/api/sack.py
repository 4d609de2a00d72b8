"""Tokens of Slurm's own auth/slurm, through the socket that sackd and each Slurm daemon offer.

A token proves the uid of whoever asked for it. libslurm exports no call for this, so its two
messages are written here; they are the same from 23.11 to 26.05.
"""

import base64
import heapq
import json
import re
import secrets
import socket
import struct
import threading
import time

from swhen.jobs.errors import SwhenError

METADATA_KEY = "slurm-credential"
_SOCKETS = ("/run/slurm/sack.socket", "/run/slurmctld/sack.socket", "/run/slurmdbd/sack.socket")
_PREFIX = b"swhen"
"""Keeps a token that was made for Slurm from passing for one of ours."""
_PROTOCOL, _CREATE, _VERIFY = 40 << 8, 64001, 64002
_FOR_ANY_UID = 2**32 - 1
_TIMEOUT = 5
_JWT = re.compile(r"[\w-]+\.([\w-]+)\.[\w-]+", re.ASCII)


class SackError(SwhenError):
    pass


def create(path: str | None = None) -> str:
    """A token for this process's user, from the socket at `path` or the usual ones."""
    payload = _PREFIX + secrets.token_hex(16).encode()
    reply = _ask(path, _CREATE, struct.pack("!I", _FOR_ANY_UID) + _counted(payload))
    if not _JWT.fullmatch(token := reply[4:].rstrip(b"\0").decode(errors="replace")):
        raise SackError("auth/slurm gave no token")
    return token


class Verifier:
    """Takes each token once, as MUNGE does: Slurm itself would take it until it expires."""

    def __init__(self, path: str | None = None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._used: set[bytes] = set()
        self._by_expiry: list[tuple[int, bytes]] = []

    def uid_of(self, token: str) -> int:
        parts = _JWT.fullmatch(token)
        if not parts or _ask(self._path, _VERIFY, _counted(f"{token}\0".encode())) != bytes(4):
            raise SackError("auth/slurm refused the token")
        claims = json.loads(base64.urlsafe_b64decode(parts[1] + "=="))
        payload = base64.b64decode(claims.get("payload", ""))
        if not payload.startswith(_PREFIX):
            raise SackError("the token of auth/slurm was not made for swhen")
        self._use_up(payload, claims["exp"])
        return int(claims["uid"])

    def _use_up(self, payload: bytes, expiry: int) -> None:
        with self._lock:
            now = int(time.time())
            while self._by_expiry and self._by_expiry[0][0] < now:
                self._used.remove(heapq.heappop(self._by_expiry)[1])
            if payload in self._used or expiry < now:
                raise SackError("the token of auth/slurm has been used, or has expired")
            self._used.add(payload)
            heapq.heappush(self._by_expiry, (expiry, payload))


def _counted(data: bytes) -> bytes:
    return struct.pack("!I", len(data)) + data


def _ask(path: str | None, kind: int, body: bytes) -> bytes:
    """The whole reply of the first socket that answers. It is empty for a refusal."""
    for each in (path,) if path else _SOCKETS:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_TIMEOUT)
                connection.connect(each)
                connection.sendall(struct.pack("!HII", _PROTOCOL, 8 + len(body), kind) + body)
                with connection.makefile("rb") as reply:
                    return reply.read()
        except OSError as error:
            cause = error.strerror or str(error)
    raise SackError(f"auth/slurm does not answer at {path or ' or '.join(_SOCKETS)}: {cause}")
