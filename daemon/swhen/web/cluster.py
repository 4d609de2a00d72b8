"""How a request reaches the cluster, and the HTTP status of each way that it can fail."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from http import HTTPStatus
from typing import TYPE_CHECKING

from flask import current_app

from swhen.backend import has_daemon, open_cluster
from swhen.client import RefusedError
from swhen.jobs.errors import NotFoundError, SwhenError, UnavailableError

if TYPE_CHECKING:
    from swhen.backend import Cluster

_REFUSALS = {
    "INVALID_ARGUMENT": HTTPStatus.BAD_REQUEST,
    "NOT_FOUND": HTTPStatus.NOT_FOUND,
    "PERMISSION_DENIED": HTTPStatus.FORBIDDEN,
    "RESOURCE_EXHAUSTED": HTTPStatus.TOO_MANY_REQUESTS,
}
_ONE_AT_A_TIME = threading.Lock()
"""With no daemon, each request holds a copy of the queue."""


@contextmanager
def asking() -> "Iterator[Cluster]":
    address = current_app.config["ADDRESS"]
    with nullcontext() if has_daemon(address) else _ONE_AT_A_TIME, open_cluster(address) as cluster:
        yield cluster


def status_of(error: SwhenError) -> HTTPStatus:
    match error:
        case RefusedError():
            return _REFUSALS.get(error.code, HTTPStatus.SERVICE_UNAVAILABLE)
        case UnavailableError():
            return HTTPStatus.SERVICE_UNAVAILABLE
        case NotFoundError():
            return HTTPStatus.NOT_FOUND
    return HTTPStatus.BAD_REQUEST
