"""Connects to the socket of `swhen run`, and ends once that hangs up or is gone."""

import contextlib
import socket
import sys

if __name__ == "__main__":
    with contextlib.suppress(ConnectionError, FileNotFoundError):
        line = socket.socket(socket.AF_UNIX)
        line.connect(sys.argv[1])
        line.recv(1)
