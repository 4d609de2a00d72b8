"""One daemon for each store."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swhen.jobs.errors import SwhenError


@contextmanager
def lock_store(db: Path, complaint: str) -> Iterator[None]:
    """The kernel lets go of the lock when its holder ends, however it ends."""
    with Path(f"{db.resolve()}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SwhenError(complaint) from None
        yield
