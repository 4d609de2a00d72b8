"""One poll, kept for a few seconds, so that a loop of commands does not load slurmctld."""

import fcntl
import os
import pickle
import socket
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from swhen import __version__
from swhen.jobs.errors import SwhenError
from swhen.service.config import SlurmConfig
from swhen.service.workers.poller import Poll, Poller, PollFailure

LIFETIME = 20


class _Kept(NamedTuple):
    moment: float
    poll: Poll | PollFailure


def recent_poll(since: float) -> Poll | PollFailure:
    """One that shows every job submitted before `since`. A failure is kept too."""
    with _cache_file().open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Commands that start together share one poll.
        file.seek(0)
        with suppress(Exception):  # It is empty, or its writer was cut off.
            kept: _Kept = pickle.load(file)
            if since < kept.moment <= time.time():
                return kept.poll
        time.sleep(-time.time() % 1)  # A poll holds back what came in its own second.
        poll = Poller(SlurmConfig(source="commands")).poll()
        file.truncate(0)
        pickle.dump(_Kept(poll.moment if isinstance(poll, Poll) else time.time(), poll), file)
    return poll


def _cache_file() -> Path:
    """Clusters can share a home. Nobody else may write here, since a pickle can hold code."""
    home = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("XDG_CACHE_HOME")
    folder = Path(home or Path.home() / ".cache", "swhen-polls")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if (found := folder.stat()).st_uid != os.geteuid() or found.st_mode & 0o077:
        raise SwhenError(f"{folder} must be yours, and closed to others")
    cluster = [os.environ.get(name) for name in ("SLURM_CONF", "SLURM_CONF_SERVER")]
    key = repr((__version__, socket.gethostname(), cluster))
    return folder / f"poll-{sha256(key.encode()).hexdigest()[:16]}"
