"""The socket that the job_submit plugin calls.

slurmctld holds its locks while the plugin waits, so nothing here may call Slurm or touch the disk.
"""

import contextlib
import logging
import pwd
import socket
import threading
import time

from swhen.jobs.wording import sentences
from swhen.service.config import PluginConfig
from swhen.service.live import LiveQueue
from swhen.service.plugin_wire import MAX_CALL, decode_call, encode_reply
from swhen.service.sockets import clear_socket_path, open_to_one_user

_BACKLOG = 4096
_READ_TIMEOUT = 0.1
_GIVEN_UP_AFTER = 2.0
"""By now the plugin has long stopped waiting, and wants no more than a sign of life."""

_log = logging.getLogger(__name__)


class PluginServer:
    def __init__(self, config: PluginConfig, queue: LiveQueue) -> None:
        self._path, self._queue = config.socket, queue
        self._is_closed = False
        clear_socket_path(self._path, socket.SOCK_SEQPACKET)
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(self._path))
        open_to_one_user(self._path, _uid_of(config.user))
        self._listener.listen(_BACKLOG)
        threading.Thread(target=self._serve, name="plugin", daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self._path.unlink(missing_ok=True)
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self) -> None:
        while not self._is_closed:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # Closed, or out of file descriptors for now.
                time.sleep(_READ_TIMEOUT)
                continue
            with connection, contextlib.suppress(OSError):  # The plugin need not stay to listen.
                connection.settimeout(_READ_TIMEOUT)
                if (packet := connection.recv(MAX_CALL)) and (reply := self._answer(packet)):
                    connection.send(reply)

    def _answer(self, packet: bytes) -> bytes | None:
        try:
            call = decode_call(packet)
            if not call.is_test:
                self._queue.notice(call.submission, call.tasks, call.sent)
                return None
            if time.time() - call.sent > _GIVEN_UP_AFTER:
                return encode_reply([])
            return encode_reply(sentences(self._queue.forecast(call.submission)))
        except ValueError as error:
            _log.warning("ignored a call on the plugin's socket: %s", error)
        except Exception:
            _log.exception("could not answer the plugin")
        return encode_reply([])


def _uid_of(user: str) -> int:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        _log.warning("there is no user %r: only root and swhend's own can use the plugin", user)
        return 0
