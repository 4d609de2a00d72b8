"""The socket that the job_submit plugin calls.

slurmctld holds its locks while the plugin waits, so nothing here may call Slurm or touch the disk.
"""

import contextlib
import logging
import math
import pwd
import socket
import time
from pathlib import Path

from swhen.advice.options import tip
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.submission import Submission
from swhen.jobs.wording import sentences
from swhen.service.config import PluginConfig
from swhen.service.dispatching.service import DispatchService
from swhen.service.metrics import PLUGIN_SECONDS, PLUGIN_TIMEOUTS
from swhen.service.plugin import protocol
from swhen.service.plugin.protocol import PluginRequest
from swhen.service.queue.cache import QueueUnavailableError
from swhen.service.queue.polled import PolledQueue
from swhen.service.resizing.service import ResizeService
from swhen.service.sockets import Listener, open_to_one_user

_READ_TIMEOUT = 0.1
_GIVEN_UP_AFTER = 2.0
"""By now the plugin has long stopped waiting, and wants no more than a sign of life."""

_log = logging.getLogger(__name__)


class PluginServer:
    def __init__(
        self,
        config: PluginConfig,
        queue: PolledQueue,
        dispatch: DispatchService | None,
        resizing: ResizeService,
    ) -> None:
        """The plugin waits for a choice of partition only if it finds the second socket, so that
        is there only while dispatch is active."""
        self._queue, self._dispatch, self._resizing = queue, dispatch, resizing
        self._listeners: list[Listener] = []
        try:
            if dispatch and dispatch.is_active:
                self._listen(Path(f"{config.socket}.place"), config.user, narrows=True)
            self._listen(config.socket, config.user, narrows=False)
        except BaseException:
            self.close()
            raise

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
            if packet := connection.recv(protocol.MAX_REQUEST):
                call, lines = self._answer(packet, narrows)
                try:
                    connection.send(protocol.encode_reply(lines))
                finally:
                    if call:
                        _measure(call)

    def _note(self, call: PluginRequest) -> list[str]:
        submission = call.submission
        half_time = (call.sent + (call.deadline or math.inf)) / 2

        def ask(option: Submission) -> Forecast:
            """A note without a tip is better than one that comes too late."""
            if time.time() > half_time:
                return Forecast(Status.STALE, snapshot.now)
            return snapshot.forecast(option, is_rough=True)

        try:
            with self._queue.locked_first():
                snapshot = self._queue.snapshot()
                forecast = snapshot.forecast(submission)
                advice = tip(submission, forecast, snapshot.forecaster, ask)
        except QueueUnavailableError as error:
            forecast, advice = error.forecast, ""
        malleable = self._resizing.note(call) if call.opts_in else ""
        return [*sentences(forecast), advice, malleable]

    def _answer(self, packet: bytes, narrows: bool) -> tuple[PluginRequest | None, list[str]]:
        try:
            call = protocol.decode_request(packet)
            return call, self._lines_for(call, narrows)
        except ValueError as error:
            _log.warning("ignored a call on the plugin's socket: %s", error)
        except Exception:
            _log.exception("could not answer the plugin")
        return None, []

    def _lines_for(self, call: PluginRequest, narrows: bool) -> list[str]:
        is_too_late = time.time() - call.sent > _GIVEN_UP_AFTER
        if call.kind == "test":
            return [] if is_too_late else self._note(call)
        if call.kind == "submit":
            with self._queue.locked_first():
                choice = "" if is_too_late else self._choose(call, narrows)
                submission = call.submission._replace(partition=choice or call.submission.partition)
                self._queue.notice(submission, call.tasks, call.sent)
            return [choice]
        self._resizing.notice(call)
        return [] if call.kind == "resize" else [self._resizing.answer(call)]

    def _choose(self, call: PluginRequest, narrows: bool) -> str:
        """In shadow mode the choice is made all the same, but nobody waits for it."""
        dispatch = self._dispatch
        if dispatch is None or not call.is_plain or "," not in call.submission.partition:
            return ""
        if call.partitions_changed >= self._queue.described:
            return ""  # Slurm would refuse a job that is sent to a partition that has just closed.
        choice = dispatch.choose(call.submission, call.sent)
        return choice if narrows else ""


def _measure(call: PluginRequest) -> None:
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
