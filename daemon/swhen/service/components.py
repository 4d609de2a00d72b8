"""All that listens or acts. On a reload a new set is opened beside the old, and takes over."""

from contextlib import ExitStack, closing
from typing import Self

from swhen.service.api.grpc_server import GrpcServer
from swhen.service.api.handlers import RequestHandlers
from swhen.service.config import Config
from swhen.service.dispatching.job_updater import JobUpdater
from swhen.service.dispatching.service import DispatchService
from swhen.service.metrics import Exporter
from swhen.service.plugin.server import PluginServer
from swhen.service.queue.cache import QueueCache
from swhen.service.queue.polled import PolledQueue
from swhen.service.resizing.service import ResizeService
from swhen.service.sockets import check_ports
from swhen.service.status import StatusTracker


class ReloadableComponents:
    def __init__(
        self, config: Config, queue: QueueCache, tracker: StatusTracker, before: Self | None = None
    ) -> None:
        """Opens all of them or, raising SwhenError or OSError, none. None acts before `start`."""
        self._addresses = _addresses(config)
        check_ports(self._addresses, held=before._addresses if before else ())
        self.dispatch: DispatchService | None = None
        self._updater: JobUpdater | None = None
        self._queue = queue
        self._resizing: ResizeService | None = None
        with ExitStack() as stack:
            if isinstance(queue, PolledQueue):
                self._updater = stack.enter_context(closing(JobUpdater(config)))
                if config.dispatch.mode != "off":
                    dispatch = DispatchService(config, queue, self._updater)
                    self.dispatch = stack.enter_context(closing(dispatch))
                self._resizing = stack.enter_context(closing(ResizeService(config, queue)))
            self.handlers = RequestHandlers(
                queue, self.dispatch, tracker, config.db, config.api.forecasts_a_second
            )
            self.server = GrpcServer(config.api, self.handlers, self._resizing, stack)
            if config.metrics.listen:
                stack.enter_context(closing(Exporter(config.metrics, tracker, queue)))
            if isinstance(queue, PolledQueue) and self._resizing:
                # Last, since it sets who may use a socket that the old set still serves.
                plugin = PluginServer(config.plugin, queue, self.dispatch, self._resizing)
                stack.enter_context(closing(plugin))
            self._resources = stack.pop_all()

    def start(self) -> None:
        """Once the old set is closed."""
        if self._resizing:
            self._resizing.start()
        if self.dispatch:
            self.dispatch.start()

    @property
    def engine(self) -> str:
        return self.dispatch.engine if self.dispatch else ""

    def problems(self) -> dict[str, str]:
        """By part; empty for one that is well."""
        return {
            "engine": self.dispatch.failure if self.dispatch else "",
            "dispatch": self._updater.problem if self._updater else "",
            "resizing": self._resizing.problem if self._resizing else "",
        }

    def follow(self) -> None:
        """After each poll."""
        if self._updater and isinstance(self._queue, PolledQueue):
            site_factors = None
            try:
                site_factors = self.dispatch.follow() if self.dispatch else {}
            finally:  # Narrowed jobs are looked after whatever becomes of the policy.
                until = self.dispatch.confined_until() if self.dispatch else {}
                self._updater.aim(self._queue.last_poll(), site_factors, until)
        if self._resizing:
            self._resizing.follow()

    def close(self) -> None:
        self._resources.close()


def _addresses(config: Config) -> list[str]:
    sections = config.api.users, config.api.brokers, config.metrics
    return [each.listen for each in sections if each.listen]
