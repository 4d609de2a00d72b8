"""The socket that the job_submit plugin calls.

slurmctld holds its locks while the plugin waits, so nothing here may call Slurm or touch the disk.
"""

import contextlib
import logging
import pwd
import socket
import time
from pathlib import Path

from swhen.advice.options import tip
from swhen.jobs.wording import sentences
from swhen.service.config import PluginConfig
from swhen.service.dispatching.live_dispatch import LiveDispatch
from swhen.service.live import LiveQueue
from swhen.service.metrics import PLUGIN_SECONDS, PLUGIN_TIMEOUTS
from swhen.service.plugin_wire import GRANTED, MAX_CALL, Call, decode_call, encode_reply
from swhen.service.resizing.live_resizing import LiveResizing
from swhen.service.sockets import Listener, open_to_one_user
from swhen.service.view import BlindError

_READ_TIMEOUT = 0.1
_GIVEN_UP_AFTER = 2.0
"""By now the plugin has long stopped waiting, and wants no more than a sign of life."""

_log = logging.getLogger(__name__)


class PluginServer:
    def __init__(
        self,
        config: PluginConfig,
        queue: LiveQueue,
        dispatch: LiveDispatch | None,
        resizing: LiveResizing,
    ) -> None:
        """The plugin waits for a choice of partition only if it finds the second socket, so that
        is there only while dispatch is active."""
        self._queue, self._dispatch, self._resizing = queue, dispatch, resizing
        self._listeners: list[Listener] = []
        self._listen(config.socket, config.user, narrows=False)
        if dispatch and dispatch.is_active:
            self._listen(Path(f"{config.socket}.place"), config.user, narrows=True)

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()

    def _listen(self, path: Path, user: str, narrows: bool) -> None:
        self._listeners.append(Listener(path, socket.SOCK_SEQPACKET))
        open_to_one_user(path, _uid_of(user))
        self._listeners[-1].serve(lambda connection: self._serve(connection, narrows))

    def _serve(self, connection: socket.socket, narrows: bool) -> None:
        with connection, contextlib.suppress(OSError):  # The plugin need not stay to listen.
            connection.settimeout(_READ_TIMEOUT)
            if packet := connection.recv(MAX_CALL):
                call, lines = self._answer(packet, narrows)
                try:
                    connection.send(encode_reply(lines))
                finally:
                    if call:
                        _measure(call)

    def _note(self, call: Call) -> list[str]:
        submission = call.submission
        try:
            with self._queue.look() as scene:
                forecast = scene.forecast(submission)
                advice = tip(submission, forecast, scene.forecaster, scene.forecast)
        except BlindError as error:
            forecast, advice = error.excuse, ""
        malleable = self._resizing.note(call) if call.opts_in else ""
        return [*sentences(forecast), advice, malleable]

    def _answer(self, packet: bytes, narrows: bool) -> tuple[Call | None, list[str]]:
        try:
            call = decode_call(packet)
            return call, self._lines_for(call, narrows)
        except ValueError as error:
            _log.warning("ignored a call on the plugin's socket: %s", error)
        except Exception:
            _log.exception("could not answer the plugin")
        return None, []

    def _lines_for(self, call: Call, narrows: bool) -> list[str]:
        is_too_late = time.time() - call.sent > _GIVEN_UP_AFTER
        if call.kind == "test":
            return [] if is_too_late else self._note(call)
        if call.kind == "submit":
            choice = "" if is_too_late else self._choose(call, narrows)
            submission = call.submission._replace(partition=choice or call.submission.partition)
            self._queue.notice(submission, call.tasks, call.sent)
            return [choice]
        self._resizing.notice(call)
        return [] if call.kind == "resize" else [self._resizing.objection(call) or GRANTED]

    def _choose(self, call: Call, narrows: bool) -> str:
        """In shadow mode the choice is made all the same, but nobody waits for it."""
        dispatch = self._dispatch
        if dispatch is None or not call.is_plain or "," not in call.submission.partition:
            return ""
        choice = dispatch.choose(call.submission, call.sent)
        return choice if narrows else ""


def _measure(call: Call) -> None:
    """The plugin runs on this machine, so its clock is ours."""
    if call.deadline is not None:
        now = time.time()
        PLUGIN_SECONDS.observe(max(0.0, now - call.sent))
        if now > call.deadline:
            PLUGIN_TIMEOUTS.inc()


def _uid_of(user: str) -> int:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        _log.warning("there is no user %r: only root and swhend's own can use the plugin", user)
        return 0
