"""Parquet files, of which only the columns that swhen uses are read, a batch at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from swhen.history.readers.input_file import (
    FREE_EXPANSION,
    MAX_EXPANSION,
    MAX_LINE_LENGTH,
    InputFile,
)
from swhen.history.readers.log import Hints, LogError
from swhen.history.readers.table import Record, TableLog

_BATCH = 4096
_BYTES_A_ROW = 100
"""What a row counts as in the limit on expansion, since equal rows take no room in Parquet."""
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class ParquetLog(TableLog):
    format = "Parquet"
    unit = "row"

    def __init__(self, source: InputFile, hints: Hints) -> None:
        file = source.seekable()
        with _reading(source.name):
            metadata = pq.read_metadata(file)
            schema = metadata.schema.to_arrow_schema()
            self._names = [field.name for field in schema if not pa.types.is_nested(field.type)]
            # As dictionaries, long texts are not copied for each row before they can be measured.
            self._file = pq.ParquetFile(file, metadata=metadata, read_dictionary=self._names)
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            size = sum(max(g.total_byte_size, g.num_rows * _BYTES_A_ROW) for g in groups)
        super().__init__(source.name, hints, self._names, None, has_points=True)
        if size > max(FREE_EXPANSION, MAX_EXPANSION * file.seek(0, os.SEEK_END)):
            cause = f"a compressed log must expand at most {MAX_EXPANSION} times"
            raise self._error(None, f"{cause}; if you trust this one, save it as CSV")

    def _records(self) -> Iterator[Record]:
        used = {self._names[at] for at in self.columns.position.values()}
        first = 1
        with _reading(self.source):
            for batch in self._file.iter_batches(_BATCH, columns=sorted(used), use_threads=False):
                blank = [""] * batch.num_rows
                columns = (
                    self._texts(batch.column(name)) if name in used else blank
                    for name in self._names
                )
                yield from enumerate(zip(*columns, strict=True), first)
                first += batch.num_rows

    def _texts(self, column: Any) -> list[str]:
        kind = column.type
        if pa.types.is_dictionary(kind):
            return self._looked_up(column)
        if pa.types.is_duration(kind):
            ticks, per_second = column.cast(pa.int64()).to_pylist(), _TICKS_A_SECOND[kind.unit]
            return ["" if each is None else f"{each // per_second} s" for each in ticks]
        if pa.types.is_timestamp(kind):
            # A time with a zone is an instant, and one without is local.
            column = column.cast(pa.timestamp("s", kind.tz), safe=False)
            column = column.cast(pa.int64()) if kind.tz else column
        texts: list[bytes | None] = column.cast(pa.string()).cast(pa.binary()).to_pylist()
        return [text.decode(errors="backslashreplace") if text else "" for text in texts]

    def _looked_up(self, column: Any) -> list[str]:
        used = pc.drop_null(pc.unique(column.indices))
        values = column.dictionary.take(used)
        if pa.types.is_binary(values.type):
            values = values.view(pa.string())
        texts = dict(zip(used.to_pylist(), self._texts(values), strict=True))
        if max(map(len, texts.values()), default=0) > MAX_LINE_LENGTH:
            raise self._error(None, f"a value must have at most {MAX_LINE_LENGTH:,} characters")
        return [texts.get(index, "") for index in column.indices.to_pylist()]


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        cause = f"the Parquet data is damaged or cut short ({str(error).strip()})"
        raise LogError(source, None, cause) from error
