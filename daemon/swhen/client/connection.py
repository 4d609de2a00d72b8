"""Asking one daemon."""

import os
from typing import Self

import grpc

from swhen.api import convert
from swhen.api.forecast_pb2 import ForecastRequest
from swhen.api.forecast_pb2_grpc import ForecastsStub
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.submission import Submission


class NoDaemonError(SwhenError):
    """Nothing answered at the address in time."""


class Client:
    """`address` is `unix:PATH` or `HOST:PORT`; by default $SWHEN_ADDRESS, or the usual socket."""

    def __init__(self, address: str | None = None, timeout: float = 5.0) -> None:
        address = address or os.environ.get("SWHEN_ADDRESS") or convert.DEFAULT_ADDRESS
        self.address = f"unix:{address}" if address.startswith("/") else address
        self._timeout = timeout
        self._channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])
        self._stub = ForecastsStub(self._channel)

    def forecast(self, submission: Submission) -> Forecast:
        """The odds for a job, were it submitted now. Check the answer's `status`."""
        try:
            request = ForecastRequest(submission=convert.submission_to_message(submission))
        except ValueError as error:
            raise SwhenError(f"the submission cannot be sent: {error}") from error
        try:
            return convert.forecast_from_message(self._stub.Forecast(request, self._timeout))
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE:
                raise NoDaemonError(f"swhend is not reachable at {self.address}") from error
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                cause = f"swhend at {self.address} gave no answer in {self._timeout:g} s"
                raise NoDaemonError(cause) from error
            raise SwhenError(error.details() or error.code().name) from error

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
