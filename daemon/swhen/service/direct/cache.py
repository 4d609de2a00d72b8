"""A poll and the answers from it, kept for a few seconds, so that a loop of commands loads neither
slurmctld nor the login node."""

import fcntl
import os
import pickle
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from swhen import __version__
from swhen.jobs.errors import SwhenError

LIFETIME = 20
_T = TypeVar("_T")


def cached(key: object, since: float, make: Callable[[], tuple[float, _T]]) -> _T:
    """`make` gives a value and the moment of its poll. One from after `since` is not made again."""
    with _file(key).open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Commands that start together share the work.
        file.seek(0)
        with suppress(Exception):  # It is empty, or its writer was cut off.
            kept: tuple[float, _T] = pickle.load(file)
            if since < kept[0] <= time.time():
                return kept[1]
        file.truncate(0)  # First, lest `forget` take it for an old one meanwhile.
        pickle.dump(made := make(), file)
    return made[1]


def forget(older_than: float = 0) -> None:
    for path in _folder().iterdir():
        with suppress(FileNotFoundError):  # Another command was quicker.
            if path.stat().st_mtime < time.time() - older_than:
                path.unlink()


def _file(key: object) -> Path:
    """Clusters can share a home."""
    cluster = [os.environ.get(name) for name in ("SLURM_CONF", "SLURM_CONF_SERVER")]
    whole = repr((__version__, socket.gethostname(), cluster, os.environ.get("TZ"), key))
    return _folder() / sha256(whole.encode()).hexdigest()[:32]


def _folder() -> Path:
    """Nobody else may write here, since a pickle can hold code."""
    home = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("XDG_CACHE_HOME")
    folder = Path(home or Path.home() / ".cache", "swhen-polls")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if (found := folder.stat()).st_uid != os.geteuid() or found.st_mode & 0o077:
        raise SwhenError(f"{folder} must be yours, and closed to others")
    return folder
