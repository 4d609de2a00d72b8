"""Copying a store while it is in use."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from swhen.history.store import open_store
from swhen.jobs.errors import SwhenError


def back_up(db: Path, target: Path) -> str:
    """The copy is of one moment, and gets its name only once it is whole and checked."""
    if os.path.lexists(target):
        raise SwhenError(f"{target} exists already, and a backup overwrites nothing")
    if not target.parent.is_dir():
        raise SwhenError(f"cannot write {target}: there is no folder {target.parent}")
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        draft.touch(0o640)
        with open_store(db) as store, closing(sqlite3.connect(draft)) as copy:
            try:
                store.copy_to(copy)
                (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
                (jobs,) = copy.execute("SELECT count(*) FROM jobs").fetchone()
            except sqlite3.Error as error:
                raise SwhenError(f"cannot copy {db} to {target}: {error}") from error
        if verdict != "ok":
            raise SwhenError(f"{db} is damaged, and was not copied: {verdict}")
        draft.rename(target)
    return f"copied {jobs:,} jobs, with their forecasts and models, from {db} to {target}"
