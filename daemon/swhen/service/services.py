"""All that listens or acts. It is closed and opened again when the settings change."""

from contextlib import ExitStack, closing

from swhen.service.config import Config
from swhen.service.desk import Desk
from swhen.service.dispatching.live_dispatch import LiveDispatch
from swhen.service.grpc_server import GrpcServer
from swhen.service.live import LiveQueue
from swhen.service.metrics import Exporter
from swhen.service.plugin_server import PluginServer
from swhen.service.resizing.live_resizing import LiveResizing
from swhen.service.view import View
from swhen.service.vitals import Vitals


class Services:
    def __init__(self, config: Config, view: View, vitals: Vitals) -> None:
        """Opens all of them or, raising SwhenError or OSError, none."""
        self.dispatch: LiveDispatch | None = None
        self._resizing: LiveResizing | None = None
        with ExitStack() as stack:
            if isinstance(view, LiveQueue):
                if config.dispatch.mode != "off":
                    self.dispatch = stack.enter_context(closing(LiveDispatch(config, view)))
                self._resizing = stack.enter_context(closing(LiveResizing(config, view)))
                plugin = PluginServer(config.plugin, view, self.dispatch, self._resizing)
                stack.enter_context(closing(plugin))
            self.desk = Desk(view, self.dispatch, vitals, config.db, config.api.forecasts_a_second)
            self.server = GrpcServer(config.api, self.desk, self._resizing, stack)
            if config.metrics.listen:
                stack.enter_context(closing(Exporter(config.metrics, vitals)))
            self._resources = stack.pop_all()

    @property
    def engine(self) -> str:
        return self.dispatch.engine if self.dispatch else ""

    def problems(self) -> dict[str, str]:
        """By part; empty for one that is well."""
        return {
            "engine": self.dispatch.trouble if self.dispatch else "",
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
