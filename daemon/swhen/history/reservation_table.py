"""The reservations that the daemon has seen, and since when: Slurm forgets those that are over."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlite_utils import Database

from swhen.jobs.site import Reservation


class ReservationTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def record(self, reservations: Sequence[Reservation], now: int) -> None:
        """Note all that stand at `now`. One that is gone before its time is taken to end now."""
        with self._db.atomic():
            self._db.execute('UPDATE reservations SET "end" = ?1 WHERE "end" > ?1', [now])
            for reservation in reservations:
                self._db.execute(
                    'INSERT INTO reservations (name, start, "end", nodes, is_maintenance, seen)'
                    " VALUES (:name, :start, :end, :nodes, :is_maintenance, :seen)"
                    ' ON CONFLICT (name, start) DO UPDATE SET "end" = :end, nodes = :nodes',
                    asdict(reservation) | {"seen": now},
                )

    def read(self) -> list[tuple[int, Reservation]]:
        """Each reservation with the time it was first seen, in that order."""
        rows = self._db.execute(
            'SELECT seen, name, start, "end", nodes, is_maintenance FROM reservations ORDER BY seen'
        )
        return [
            (seen, Reservation(name, start, end, nodes, bool(is_maintenance)))
            for seen, name, start, end, nodes, is_maintenance in rows
        ]
