"""Opening a log, compressed or not, as numbered lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from swhen.jobs.errors import SwhenError

MAX_LINE_LENGTH = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")

Line = tuple[int, str]
"""A line's number, from 1, and its text without the line ending."""


class LogError(SwhenError):
    """A log that cannot be read, with the place and the cause."""

    def __init__(self, source: str, line: int | None, cause: str) -> None:
        super().__init__(f"{source}, line {line}: {cause}" if line else f"{source}: {cause}")


def read_lines(path: Path) -> Iterator[Line]:
    """The lines of a file. Bytes that are not UTF-8, as job names may be, come as `\\xNN`."""
    number = 0
    try:
        with path.open("rb") as file, _as_text(file) as text:
            while line := text.readline(MAX_LINE_LENGTH + 1):
                number += 1
                if len(line) > MAX_LINE_LENGTH:
                    cause = f"a line must have at most {MAX_LINE_LENGTH:,} characters"
                    raise LogError(str(path), number, cause)
                yield number, line.rstrip("\n")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = f"the compressed data is damaged or cut short ({error})"
        raise LogError(str(path), number + 1, cause) from error
    except OSError as error:
        raise LogError(str(path), None, error.strerror or str(error)) from error


def _as_text(file: io.BufferedReader) -> IO[str]:
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    encoding = "utf-16" if stream.peek(2).startswith(_UTF16_MARKS) else "utf-8-sig"
    return io.TextIOWrapper(stream, encoding, errors="backslashreplace")
