"""All that listens or acts. It is closed and opened again when the settings change."""

from contextlib import ExitStack, closing

from swhen.service.api.grpc_server import GrpcServer
from swhen.service.api.handlers import RequestHandlers
from swhen.service.config import Config
from swhen.service.dispatching.service import DispatchService
from swhen.service.metrics import Exporter
from swhen.service.plugin.server import PluginServer
from swhen.service.queue.cache import QueueCache
from swhen.service.queue.polled import PolledQueue
from swhen.service.resizing.service import ResizeService
from swhen.service.status import StatusTracker


class ReloadableComponents:
    def __init__(self, config: Config, queue: QueueCache, tracker: StatusTracker) -> None:
        """Opens all of them or, raising SwhenError or OSError, none."""
        self.dispatch: DispatchService | None = None
        self._resizing: ResizeService | None = None
        with ExitStack() as stack:
            if isinstance(queue, PolledQueue):
                if config.dispatch.mode != "off":
                    self.dispatch = stack.enter_context(closing(DispatchService(config, queue)))
                self._resizing = stack.enter_context(closing(ResizeService(config, queue)))
                plugin = PluginServer(config.plugin, queue, self.dispatch, self._resizing)
                stack.enter_context(closing(plugin))
            self.handlers = RequestHandlers(
                queue, self.dispatch, tracker, config.db, config.api.forecasts_a_second
            )
            self.server = GrpcServer(config.api, self.handlers, self._resizing, stack)
            if config.metrics.listen:
                stack.enter_context(closing(Exporter(config.metrics, tracker)))
            self._resources = stack.pop_all()

    @property
    def engine(self) -> str:
        return self.dispatch.engine if self.dispatch else ""

    def problems(self) -> dict[str, str]:
        """By part; empty for one that is well."""
        return {
            "engine": self.dispatch.failure if self.dispatch else "",
            "resizing": self._resizing.problem if self._resizing else "",
        }

    def follow(self) -> None:
        """After each poll."""
        if self.dispatch:
            self.dispatch.follow()
        if self._resizing:
            self._resizing.follow()

    def close(self) -> None:
        self._resources.close()
