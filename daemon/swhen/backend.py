"""Whom a user's questions go to: the daemon or, where none is installed, Slurm's own commands."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from swhen.api.limits import DEFAULT_SOCKET
from swhen.jobs.errors import UnavailableError

if TYPE_CHECKING:
    from swhen.client import Client
    from swhen.service.direct.client import DirectClient

    Cluster = Client | DirectClient


@contextmanager
def open_cluster(address: str | None = None) -> "Iterator[Cluster]":
    if has_daemon(address) or not shutil.which("squeue"):
        from swhen.client import Client

        with Client(address) as daemon:
            yield daemon
    elif is_client_install():
        raise UnavailableError(
            "no swhend is named in SWHEN_ADDRESS or runs here, "
            "and only the full install can answer without one"
        )
    else:
        from swhen.service.direct.client import DirectClient

        yield DirectClient(data_folder())


def has_daemon(address: str | None) -> bool:
    return bool(address or os.environ.get("SWHEN_ADDRESS")) or Path(DEFAULT_SOCKET).exists()


def is_client_install() -> bool:
    """`make install-client` leaves out the libraries of the store and the models."""
    return find_spec("sqlite_utils") is None


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "swhen")
