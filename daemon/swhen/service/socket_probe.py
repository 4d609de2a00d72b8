"""Calling the daemon's own Unix sockets, as a user and the plugin would, to see them answer."""

import socket
import threading
import time
from pathlib import Path

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from swhen.service import sockets
from swhen.service.threads import SupervisedThread

_PERIOD, _TIMEOUT, _LONGEST_ROUND = 3, 5, 120
_NO_ANSWER = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


class SocketProbe:
    def __init__(self) -> None:
        self._failure, self._probed = "", time.monotonic()
        self._stopping = threading.Event()
        self._thread = SupervisedThread(self._run, "socket-probe")
        self._thread.start()

    @property
    def failure(self) -> str:
        """Empty while all answer."""
        is_stuck = time.monotonic() - self._probed > _LONGEST_ROUND
        return "the check of them is stuck" if is_stuck else self._failure

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(_TIMEOUT)

    def _run(self) -> None:
        while not self._stopping.wait(_PERIOD):
            self._failure = _failure() and _failure()  # The first may have met a reload.
            self._probed = time.monotonic()


def _failure() -> str:
    silent = [
        str(path)
        for path, kind in sockets.listening().items()
        if not (_answers_grpc if kind == socket.SOCK_STREAM else _answers_plugin)(path)
    ]
    return f"no answer comes from {' or '.join(silent)}" if silent else ""


def _answers_grpc(path: Path) -> bool:
    with grpc.insecure_channel(f"unix:{path}", [("grpc.use_local_subchannel_pool", 1)]) as channel:
        try:
            HealthStub(channel).Check(HealthCheckRequest(), _TIMEOUT)  # type: ignore[attr-defined]
        except grpc.RpcError as error:
            return error.code() not in _NO_ANSWER
    return True


def _answers_plugin(path: Path) -> bool:
    """The server hangs up on a caller that says nothing, once that caller's turn has come."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller:
            caller.settimeout(_TIMEOUT)
            caller.connect(str(path))
            caller.shutdown(socket.SHUT_WR)
            caller.recv(1)
    except OSError:
        return False
    return True
