"""A table saved as JSON: flat objects, in an array or one to a line."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from swhen.history.readers.log import Hints, LogError
from swhen.history.readers.slurm_json import as_text
from swhen.history.readers.table import Record, TableLog

_RULE = "JSON must be Slurm's, or hold one flat object for each job"


class JsonTableLog(TableLog):
    format = "JSON"

    def __init__(
        self,
        source: str,
        hints: Hints,
        head: list[tuple[int, Any]],
        rest: Iterator[tuple[int, Any]],
    ) -> None:
        """The columns are the keys in `head`, since some writers leave out what is null."""
        place, first = head[0]
        if not isinstance(first, dict) or all(isinstance(v, dict | list) for v in first.values()):
            raise LogError(source, place, _RULE)
        objects = (record for _, record in head if isinstance(record, dict))
        self._keys = list(dict.fromkeys(chain.from_iterable(objects)))
        self._objects = chain(head, rest)
        super().__init__(source, hints, list(map(as_text, self._keys)), place, has_points=True)

    def _records(self) -> Iterator[Record]:
        for place, record in self._objects:
            if not isinstance(record, dict):
                raise self._error(place, _RULE)
            yield place, [as_text(record.get(key)) for key in self._keys]
