"""The gRPC API, with the standard health and reflection services."""

import math
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_reflection.v1alpha import reflection

from swhen.api import convert, forecast_pb2, forecast_pb2_grpc
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast, Status
from swhen.jobs.submission import Submission
from swhen.service.sockets import clear_socket_path

SERVICE = forecast_pb2.DESCRIPTOR.services_by_name["Forecasts"].full_name
_MAX_POINTS = 1000
_MAX_MESSAGE = 2**20
_THREADS = 8
_NOT_SERVING = (Status.STALE, Status.PARTIAL_VIEW, Status.TOO_LITTLE_HISTORY)

Answer = Callable[[Submission], Forecast]


class _Forecasts(forecast_pb2_grpc.ForecastsServicer):
    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def Forecast(  # noqa: N802 - gRPC's name
        self, request: forecast_pb2.ForecastRequest, context: grpc.ServicerContext
    ) -> forecast_pb2.ForecastResponse:
        if fault := _fault_in(request):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, fault)
        forecast = self._answer(convert.submission_from_message(request.submission))
        return convert.forecast_to_message(forecast, request.within_seconds, request.certainties)


class GrpcServer:
    """The server as a whole is healthy while it runs; the Forecasts service while it gives odds."""

    def __init__(self, address: str, answer: Answer) -> None:
        self._answer = answer
        self._health = health.HealthServicer()
        self._health.set(SERVICE, HealthCheckResponse.NOT_SERVING)
        options = [("grpc.max_receive_message_length", _MAX_MESSAGE), ("grpc.so_reuseport", 0)]
        self._server = grpc.server(ThreadPoolExecutor(_THREADS), options=options)
        forecast_pb2_grpc.add_ForecastsServicer_to_server(_Forecasts(answer), self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = (SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, self._server)

        path = Path(address.removeprefix("unix:")) if address.startswith("unix:") else None
        if path:
            clear_socket_path(path, socket.SOCK_STREAM)
        try:
            self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise SwhenError(f"cannot listen on {address}: it is taken, or not ours") from error
        if path:
            path.chmod(0o666)
        self._server.start()

    def check_health(self, probe: Submission) -> None:
        is_serving = self._answer(probe).status not in _NOT_SERVING
        status = HealthCheckResponse.SERVING if is_serving else HealthCheckResponse.NOT_SERVING
        self._health.set(SERVICE, status)

    def close(self) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(grace=2).wait()


def _fault_in(request: forecast_pb2.ForecastRequest) -> str:
    if max(len(request.within_seconds), len(request.certainties)) > _MAX_POINTS:
        return f"within_seconds and certainties may each have at most {_MAX_POINTS:,} values"
    for seconds in request.within_seconds:
        if not 0 <= seconds < math.inf:
            return f"a wait must be zero or more seconds, not {seconds}"
    for certainty in request.certainties:
        if not 0 < certainty <= 1:
            return f"a certainty must be above 0 and at most 1, not {certainty}"
    for field, value in request.submission.ListFields():
        if field.name in ("nodes", "tasks", "tasks_per_node", "cpus_per_task") and value == 0:
            return f"{field.name} must be at least 1, not 0"
        if field.name.startswith("memory") and value >= 2**31:
            return f"{field.name} must be below {2**31:,}, not {value:,}"
    return ""
