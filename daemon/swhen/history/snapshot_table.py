"""The features that the daemon saw as each job joined the queue.

Accounting keeps only a job's final limit and partition, so these cannot all be had again. Values
are little-endian doubles, and their names are stored once for each set of features.
"""

import json
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlite_utils import Database

from swhen.jobs.job import JobKey


class Snapshot(NamedTuple):
    """The features that the daemon saw as one job queued."""

    key: JobKey
    taken: int
    names: tuple[str, ...]
    values: Sequence[float]


class SnapshotTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, snapshots: Iterable[Snapshot]) -> None:
        """A job that queues again, as after a hold, has its snapshot replaced."""
        layouts: dict[tuple[str, ...], int] = {}
        with self._db.atomic():
            for key, taken, names, values in snapshots:
                if names not in layouts:
                    layouts[names] = self._layout(names)
                self._db.execute(
                    "REPLACE INTO snapshots (submit, base_id, task, taken, layout, features)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    [*key, taken, layouts[names], struct.pack(f"<{len(names)}d", *values)],
                )

    def read(self, submitted_since: int = 0) -> Iterator[Snapshot]:
        rows = self._db.execute(
            "SELECT submit, base_id, task, taken, layout, features FROM snapshots"
            " WHERE submit >= ?",
            [submitted_since],
        )
        layouts = {row["id"]: tuple(json.loads(row["names"])) for row in self._db["layouts"].rows}
        for *key, taken, layout, features in rows:
            names = layouts[layout]
            yield Snapshot(JobKey(*key), taken, names, struct.unpack(f"<{len(names)}d", features))

    def _layout(self, names: tuple[str, ...]) -> int:
        return int(self._db.table("layouts").lookup({"names": json.dumps(names)}))
