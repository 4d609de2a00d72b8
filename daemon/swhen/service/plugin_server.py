"""The socket that the job_submit plugin calls.

slurmctld holds its locks while the plugin waits, so nothing here may call Slurm or touch the disk.
"""

import contextlib
import logging
import pwd
import socket
import time

from swhen.advice.options import tip
from swhen.jobs.submission import Submission
from swhen.jobs.wording import sentences
from swhen.service.config import PluginConfig
from swhen.service.live import LiveQueue
from swhen.service.plugin_wire import MAX_CALL, decode_call, encode_reply
from swhen.service.sockets import Listener, open_to_one_user
from swhen.service.view import BlindError

_READ_TIMEOUT = 0.1
_GIVEN_UP_AFTER = 2.0
"""By now the plugin has long stopped waiting, and wants no more than a sign of life."""

_log = logging.getLogger(__name__)


class PluginServer:
    def __init__(self, config: PluginConfig, queue: LiveQueue) -> None:
        self._queue = queue
        self._listener = Listener(config.socket, socket.SOCK_SEQPACKET)
        open_to_one_user(config.socket, _uid_of(config.user))
        self._listener.serve(self._serve)

    def close(self) -> None:
        self._listener.close()

    def _serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):  # The plugin need not stay to listen.
            connection.settimeout(_READ_TIMEOUT)
            if (packet := connection.recv(MAX_CALL)) and (reply := self._answer(packet)):
                connection.send(reply)

    def _note(self, submission: Submission) -> list[str]:
        try:
            with self._queue.look() as scene:
                forecast = scene.forecast(submission)
                advice = tip(submission, forecast, scene.forecaster, scene.forecast)
        except BlindError as error:
            forecast, advice = error.excuse, ""
        return [*sentences(forecast), advice]

    def _answer(self, packet: bytes) -> bytes | None:
        try:
            call = decode_call(packet)
            if not call.is_test:
                self._queue.notice(call.submission, call.tasks, call.sent)
                return None
            if time.time() - call.sent > _GIVEN_UP_AFTER:
                return encode_reply([])
            return encode_reply(self._note(call.submission))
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
