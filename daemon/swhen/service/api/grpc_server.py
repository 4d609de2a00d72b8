"""The three listeners: local users by a Unix socket, remote users by credentials, brokers by TLS.

Each is a gRPC server of its own, so a call can be identified only by the method of its listener.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_reflection.v1alpha import reflection

from swhen.api import forecast_pb2
from swhen.api.credentials import CredentialChecker
from swhen.api.forecast_pb2_grpc import add_ForecastsServicer_to_server
from swhen.api.limits import MAX_MESSAGE_BYTES
from swhen.jobs.errors import SwhenError
from swhen.jobs.users import user_name
from swhen.service.api.auth import MAX_SLOW_CALLS, Caller, NotAllowedError
from swhen.service.api.grpc_forecasts import Context, ForecastsService, Identify
from swhen.service.api.grpc_resizes import SERVICE as RESIZES
from swhen.service.api.handlers import RequestHandlers
from swhen.service.api.peercred_proxy import PeerCredProxy
from swhen.service.config import ApiConfig, BrokersConfig
from swhen.service.resizing.service import ResizeService

SERVICE = forecast_pb2.DESCRIPTOR.services_by_name["Forecasts"].full_name
_THREADS = MAX_SLOW_CALLS + 8
_MAX_CALLS = 1000
_OPTIONS = [("grpc.max_receive_message_length", MAX_MESSAGE_BYTES), ("grpc.so_reuseport", 1)]


class GrpcServer:
    """Serves gRPC. It is healthy while it runs, and its Forecasts service while that gives odds."""

    def __init__(
        self,
        config: ApiConfig,
        handlers: RequestHandlers,
        resizing: ResizeService | None,
        resources: ExitStack,
    ) -> None:
        self._resizing = resizing
        self._config, self._handlers, self._resources = config, handlers, resources
        self._health = health.HealthServicer()
        self.report_health(is_serving=False)

        proxy = resources.enter_context(closing(PeerCredProxy(config.socket)))
        self._open(f"unix:{proxy.inner_socket}", self._by_kernel)
        if config.users.listen:
            self._checker = CredentialChecker(config.users.munge_socket, config.users.sack_socket)
            self._open(config.users.listen, self._by_credential, reflects=False)
        if config.brokers.listen:
            self._open(config.brokers.listen, self._by_certificate, _mutual_tls(config.brokers))
        proxy.start()
        resources.callback(proxy.stop)  # Before the servers stop, so that callers reach the next.

    def report_health(self, is_serving: bool) -> None:
        status = HealthCheckResponse.SERVING if is_serving else HealthCheckResponse.NOT_SERVING
        self._health.set(SERVICE, status)

    def _open(
        self,
        address: str,
        identify: Identify,
        tls: grpc.ServerCredentials | None = None,
        reflects: bool = True,
    ) -> None:
        server = grpc.server(
            ThreadPoolExecutor(_THREADS), options=_OPTIONS, maximum_concurrent_rpcs=_MAX_CALLS
        )
        add_ForecastsServicer_to_server(ForecastsService(self._handlers, identify), server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        components = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        if self._resizing:
            self._resizing.add_to(server, identify)
            components.append(RESIZES)
        if reflects:
            reflection.enable_server_reflection(components, server)
        try:
            server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
        except RuntimeError as error:
            causes = (
                "it is taken, or not this machine's"
                + ", or a key or certificate is bad" * bool(tls)
            )
            raise SwhenError(f"cannot listen on {address}: {causes}") from error
        server.start()
        self._resources.callback(lambda: server.stop(grace=1).wait())

    def _by_kernel(self, context: Context) -> Caller:
        return self._user(PeerCredProxy.uid_of(context.peer()))

    def _by_credential(self, context: Context) -> Caller:
        return self._user(self._checker.uid_of(dict(context.invocation_metadata())))

    def _by_certificate(self, context: Context) -> Caller:
        names: Any = context.auth_context().get("x509_common_name", [b""])
        name = names[0].decode(errors="replace")
        if not (users := self._config.brokers.users.get(name)):
            reason = f"the certificate of {name!r} is mapped to no user in api.brokers.users"
            raise NotAllowedError(reason)
        return Caller(f"broker {name}", tuple(users), is_broker=True)

    def _user(self, uid: int) -> Caller:
        name = user_name(uid)
        return Caller(name, (name,), uid in (0, os.geteuid()) or name in self._config.operators)


def _mutual_tls(config: BrokersConfig) -> grpc.ServerCredentials:
    key, certificate, authority = (
        Path(path).read_bytes() for path in (config.key, config.certificate, config.client_ca)
    )
    return grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)
