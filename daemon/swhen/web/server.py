"""Serving the application to one user, on a Unix socket or on loopback."""

import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import waitress
from flask import Flask

from swhen.jobs.errors import SwhenError
from swhen.service.sockets import is_abandoned

LOOPBACK = "127.0.0.1"


@contextmanager
def private_socket(path: Path) -> Iterator[socket.socket]:
    """It is closed to other users from the moment that it exists."""
    _remove_if_abandoned(path)
    with socket.socket(socket.AF_UNIX) as listener:
        os.fchmod(listener.fileno(), 0o600)  # Linux gives the file this mode.
        with _naming(path):
            listener.bind(str(path))
        try:
            listener.listen()
            yield listener
        finally:
            path.unlink(missing_ok=True)


def loopback_socket(port: int) -> socket.socket:
    with _naming(f"port {port}"):
        return socket.create_server((LOOPBACK, port))


def serve(app: Flask, listener: socket.socket) -> None:
    """Until it is interrupted, terminated or hung up on."""
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: sys.exit())
    limit = app.config["MAX_CONTENT_LENGTH"]
    waitress.serve(app, sockets=[listener], max_request_body_size=2 * limit, _quiet=True)


def _remove_if_abandoned(path: Path) -> None:
    try:
        is_in_the_way = path.is_socket() and is_abandoned(path, socket.SOCK_STREAM)
    except OSError:
        return  # Binding will say that it is taken.
    if is_in_the_way:
        path.unlink()


@contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise SwhenError(f"cannot listen on {place}: {cause}") from error
