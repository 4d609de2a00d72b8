"""Opening a file or standard input, compressed or not, as a stream of bytes or of text."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any

from swhen.history.readers.log import LogError

MAX_LINE_LENGTH = 2**20
MAX_EXPANSION = 200
"""What expands further is taken for a decompression bomb."""
MAX_STRONG_EXPANSION = 1000
"""For bzip2, xz and zstd, which can pack the keys and indentation of Slurm's JSON very tightly."""
FREE_EXPANSION = 8 * 2**20
"""The bytes that any file may expand to."""

_GZIP = b"\x1f\x8b"
_CHUNK = 2**16
_PACKED_CHUNK = 2**12

Line = tuple[int, str]
"""A line's number, from 1, and its text without the line ending."""


def _open_zstd(packed: IO[bytes]) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.open(packed)


_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    _GZIP: gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


class InputFile:
    """A log's content, which can be gone through once. `-` stands for standard input."""

    def __init__(self, path: Path) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self._max_expansion = MAX_EXPANSION
        self._open = ExitStack()
        self._packed_size: Callable[[], int] | None = None
        self._size = 0
        try:
            with self._reading():
                self._file = self._unpack(self._open_file(path))
                # Unpacking this far ahead meets a bomb before any time is spent on parsing it.
                self.start: bytes = self._read(FREE_EXPANSION + 1 if self._packed_size else _CHUNK)
                """The first bytes, after decompression."""
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._open.close()

    @cached_property
    def head(self) -> str:
        """The start of the text, to tell the format by."""
        return self._text.read(4 * _CHUNK)

    def chunks(self) -> Iterator[str]:
        """The text, with any line ending as `\\n`. Bytes that are not UTF-8 come as `\\xNN`."""
        return chain([self.head], iter(lambda: self._text.read(_CHUNK), ""))

    def lines(self) -> Iterator[Line]:
        """Past the head, a long run of blank lines is only counted."""
        number, rest = 1, ""
        for chunk in self.chunks():
            if chunk is not self.head and "\n" in chunk and (rest + chunk).isspace():
                number, rest = number + chunk.count("\n"), chunk.rpartition("\n")[2]
                continue
            lines = (rest + chunk).split("\n")
            if len(lines[0]) > MAX_LINE_LENGTH:
                cause = f"a line must have at most {MAX_LINE_LENGTH:,} characters"
                raise LogError(self.name, number, cause)
            rest = lines.pop()
            yield from enumerate(lines, number)
            number += len(lines)
        if rest:
            yield number, rest

    def seekable(self) -> IO[bytes]:
        """The bytes, for a format that is read from its end."""
        with self._reading():
            if self._packed_size is None and self._raw.seekable():
                return self._raw
            return self._copy(_Stream(self.start, self._read))

    @cached_property
    def _text(self) -> IO[str]:
        stream = io.BufferedReader(_Stream(self.start, self._read), _CHUNK)
        return io.TextIOWrapper(stream, _encoding(self.start), errors="backslashreplace")

    def _open_file(self, path: Path) -> IO[bytes]:
        if str(path) != "-":
            return self._open.enter_context(path.open("rb"))
        if sys.stdin is None or sys.stdin.isatty():
            raise LogError(self.name, None, "nothing is piped in")
        return sys.stdin.buffer

    def _unpack(self, raw: IO[bytes]) -> IO[bytes]:
        self._raw = raw
        magic = raw.read(8)
        if magic.startswith(b"PK\x03\x04"):
            return self._unzip(raw if raw.seekable() else self._copy(_Stream(magic, raw.read)))
        unpack = next((_UNPACKERS[mark] for mark in _UNPACKERS if magic.startswith(mark)), None)
        if unpack is None:
            return io.BufferedReader(_Stream(magic, raw.read))
        if not magic.startswith(_GZIP):
            self._max_expansion = MAX_STRONG_EXPANSION
        packed = _Stream(magic, lambda size: raw.read(min(size, _PACKED_CHUNK)))
        self._packed_size = lambda: packed.count
        file: IO[bytes] = self._open.enter_context(unpack(packed))
        return file

    def _unzip(self, file: IO[bytes]) -> IO[bytes]:
        with self._unpacking():
            archive = self._open.enter_context(zipfile.ZipFile(file))
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.startswith("__MACOSX/")
            ]
            if {"xl/workbook.xml", "mimetype"} & set(archive.namelist()):
                raise LogError(self.name, None, "this is a spreadsheet: save it as CSV")
            if len(members) != 1:
                cause = f"a zip file must hold one log, not {len(members)} files: unpack it"
                raise LogError(self.name, None, cause)
            if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile puts no bound on what one read of the other methods expands to.
                raise LogError(self.name, None, "a zip file must be deflated: unpack it")
            self._packed_size = lambda: file.tell() - members[0].header_offset
            return self._open.enter_context(archive.open(members[0]))

    def _copy(self, stream: io.RawIOBase) -> IO[bytes]:
        copy = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        return copy

    def _read(self, size: int) -> bytes:
        if self._packed_size is None:
            with self._reading():
                return self._file.read(size)
        with self._unpacking():
            data = self._file.read(size)
        self._size += len(data)
        if self._size > max(FREE_EXPANSION, self._max_expansion * self._packed_size()):
            cause = f"a compressed log must expand at most {self._max_expansion:,} times"
            raise LogError(self.name, None, f"{cause}; if you trust this one, unpack it first")
        return data

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LogError(self.name, None, error.strerror or str(error)) from error

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except LogError:
            raise
        except Exception as error:  # The five libraries share no narrower class.
            cause = f"the compressed data is damaged or cut short ({error})"
            raise LogError(self.name, None, cause) from error


class _Stream(io.RawIOBase):
    """Bytes that were read ahead, and then the rest: a pipe cannot be wound back."""

    def __init__(self, ahead: bytes, read: Callable[[int], bytes]) -> None:
        self._ahead = io.BytesIO(ahead)
        self._read = read
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._ahead.read(len(buffer)) or self._read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def _encoding(start: bytes) -> str:
    if start.startswith((b"\xff\xfe\x00\x00", b"\x00\x00\xfe\xff")):
        return "utf-32"
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16"
    even, odd = start[0:16:2], start[1:16:2]
    if len(odd) == 8 and not (any(even) and any(odd)):
        return "utf-16-le" if any(even) else "utf-16-be"
    return "utf-8-sig"
