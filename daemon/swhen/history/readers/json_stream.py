"""The records in JSON of any size, one at a time.

They are the items of an array, the items of an object's `jobs`, or objects that follow one another.
Several documents may follow one another too, as when replies are appended to a file.
ijson is not used, since it refuses NaN, raw tabs, trailing commas and byte-order marks.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from swhen.history.readers.log import LogError

MAX_RECORD_LENGTH = 64 * 2**20
"""sacct gives a job's steps within it, at some 6,000 characters each."""
MAX_RECORD_VALUES = 8_000_000
"""Each takes memory, however short it is. Slurm's records reach the other limit first."""

_BLANKS = re.compile(r"[\s\ufeff]*")
_CURE = "sacct -X leaves out the steps"
_LONGEST_WORD = 20
_DECODER = json.JSONDecoder(strict=False)


class JsonStream:
    def __init__(self, source: str, chunks: Iterator[str], first_line: int = 1) -> None:
        self._source = source
        self._chunks = chunks
        self._text = ""
        self._at = 0
        self._line = first_line
        self.errors: list[Any] = []
        """What Slurm's replies gave as `errors`."""

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        """Each record, with the line that it starts on."""
        while opening := self._peek():
            yield from self._items() if opening == "[" else self._object()

    def _items(self) -> Iterator[tuple[int, Any]]:
        for _ in self._members("[", "]"):
            yield self._line, self._value()

    def _object(self) -> Iterator[tuple[int, Any]]:
        line, size, has_jobs = self._line, 0, False
        fields: dict[str, Any] = {}
        for _ in self._members("{", "}"):
            key = self._value()
            self._expect(":")
            if key == "jobs" and self._peek() == "[":
                has_jobs = True
                yield from self._items()
            else:
                fields[str(key)] = self._value()
            if (size := size + 1) > 10_000:
                raise self._error("an object must have at most 10,000 keys")
        if has_jobs or "errors" in fields:
            self.errors += errors[:3] if isinstance(errors := fields.get("errors"), list) else []
        else:
            yield line, fields

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_at_end = error.pos > len(self._text) - _LONGEST_WORD
                may_go_on = is_at_end or error.msg.startswith("Unterminated")
                if may_go_on and self._read_more():
                    continue
                self._move_to(error.pos)
                cause = "is cut short" if may_go_on else f"is not valid: {error.msg.lower()}"
                raise self._error(f"the JSON {cause}") from None
            except MemoryError:
                raise self._error(f"a record is too large for the memory; {_CURE}") from None
            except (RecursionError, ValueError):
                raise self._error("the JSON nests too deeply or has too long a number") from None
            if end <= len(self._text) - _LONGEST_WORD or not self._read_more():
                self._move_to(end)
                return value

    def _expect(self, sign: str) -> None:
        if not (found := self._peek()):
            raise self._error("the JSON is cut short")
        if found != sign:
            raise self._error(f"the JSON is not valid: expecting {sign!r}, not {found!r}")
        self._at += 1

    def _peek(self) -> str:
        """The next character that is not blank; empty at the end."""
        while True:
            if blanks := _BLANKS.match(self._text, self._at):
                self._move_to(blanks.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """Doubles what is at hand, so that a long record is not parsed too often."""
        at_hand = len(self._text) - self._at
        if at_hand > MAX_RECORD_LENGTH:
            cause = f"a record must have at most {MAX_RECORD_LENGTH:,} characters"
            raise self._error(f"{cause}; {_CURE}")
        more, wanted = [], min(at_hand, MAX_RECORD_LENGTH - at_hand)
        for chunk in self._chunks:
            more.append(chunk)
            if (wanted := wanted - len(chunk)) < 0:
                break
        if more:
            self._text, self._at = "".join([self._text[self._at :], *more]), 0
        if sum(map(self._text.count, "{[,")) > MAX_RECORD_VALUES:
            raise self._error(f"a record must have at most {MAX_RECORD_VALUES:,} values; {_CURE}")
        return bool(more)

    def _error(self, cause: str) -> LogError:
        return LogError(self._source, self._line, cause)
