"""The trained models, as bytes. Replacing one is a transaction, so a reader sees old or new."""

from sqlite_utils import Database


class ModelTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, name: str, trained: int, data: bytes) -> None:
        """`trained` is the end of the history that the model has seen."""
        self._db.execute(
            "REPLACE INTO models (name, trained, data) VALUES (?, ?, ?)", [name, trained, data]
        )

    def load(self, name: str) -> bytes | None:
        row = self._db.execute("SELECT data FROM models WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def stamp(self) -> list[tuple[str, int, int]]:
        """Cheap to read, and different whenever a model has been trained on more history."""
        return self._db.execute("SELECT name, trained, length(data) FROM models").fetchall()

    def trained(self, name: str) -> int | None:
        row = self._db.execute("SELECT trained FROM models WHERE name = ?", [name]).fetchone()
        return row[0] if row else None
