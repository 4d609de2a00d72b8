"""Text with a delimiter: what `sacct -P` prints, and CSV.

CSV quotes a value that holds the delimiter or a line break. sacct escapes nothing, so there a line
with too few fields runs on, and one with too many is fitted to the header.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from swhen.history.readers import sacct_resplit
from swhen.history.readers.input_file import MAX_LINE_LENGTH, Line
from swhen.history.readers.log import Hints
from swhen.history.readers.table import Record, TableLog
from swhen.jobs.job import Job

SPACES = " "
"""As a delimiter, this stands for any run of blanks."""

_PUNCTUATION = re.compile(r"[^\w \"'`()\[\]/%.:=+\xa0-]+")
_FIRST_WORD = re.compile(r"[A-Za-z]+([^\w\s\"]+)")
_NOISE = {
    "messages from sacct": r"sacct: ",
    "comments": r"#(?:\s|$)",
    "totals": r"\W*(?:grand )?totals?\W*(?:[,;|\t]|$)|\(\d+ rows?\)$",
}
_ANY_NOISE = re.compile("|".join(f"({pattern})" for pattern in _NOISE.values()), re.IGNORECASE)
_CONTENT = re.compile(r"[^\W_]")
_MAX_FITS = 50
_MAX_LINES_IN_A_ROW = 10_000


def likely_delimiters(line: str) -> list[str]:
    found = [delimiter for delimiter, _ in Counter(_PUNCTUATION.findall(line)).most_common(4)]
    after_first_word = _FIRST_WORD.match(line)
    return [*found, *(after_first_word.groups() if after_first_word else ()), SPACES]


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        return _without_phrases(line).split()
    if len(delimiter) == 1 and '"' in line:
        return [*next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return line.split(delimiter)


def _without_phrases(line: str) -> str:
    """sacct's own two values that hold spaces, as one word each."""
    return re.sub(r"(?<=CANCELLED) by \d+", "", line).replace("None assigned", "(null)")


class DelimitedLog(TableLog):
    def __init__(
        self,
        source: str,
        hints: Hints,
        lines: Iterator[Line],
        delimiter: str,
        header: Line | Sequence[str],
    ) -> None:
        """`header` is the file's own, which `lines` follow, or a list of names."""
        place, line = header if isinstance(header, tuple) else (None, "")
        self._header: str = line
        names = split_line(self._header, delimiter) if place else list(map(str, header))
        width = len(names)
        while names and not names[-1].strip():
            names.pop()
        super().__init__(source, hints, names, place, has_points=delimiter not in (";", "\t"))
        self.format = "sacct" if self.columns.is_sacct else "CSV"
        self._lines = lines
        self._delimiter = delimiter
        self._last = len(names) - 1
        self._closing = width - len(names)
        """How many delimiters close each line, as one does with `sacct -p`."""
        self._may_quote = len(delimiter) == 1 and delimiter != SPACES
        self._is_csv = self.format == "CSV" or delimiter in ",;\t" or '"' in self._header
        self._opening_quote = re.compile(rf'(?:^|{re.escape(delimiter)}) ?"')
        self._row_start = re.compile(
            r"\d[\w.+]*{0}|.*{0}(?:\d{{4}}-\d\d-\d\dT|\d{{10}})".format(re.escape(delimiter))
        )
        has_text = self.format == "sacct" and delimiter != SPACES
        self._free_text = sacct_resplit.free_text(self.columns.names) if has_text else []
        self._users: set[str] = set()

    def _records(self) -> Iterator[Record]:
        records = self._joined()
        is_unnamed = self._closing > 0 and self.format == "CSV"
        for place, values in islice(records, 1):
            closing = values[self._last + 1 :]
            if not any(closing) and sacct_resplit.has_shapes(self.columns.names, values):
                self._closing = max(self._closing, len(closing))
            records = chain([(place, values)], records)
        for place, values in records:
            for _ in range(min(self._closing, len(values) - self._last - 1)):
                if is_unnamed or not values[-1].strip():
                    values.pop()
            yield place, values

    def _joined(self) -> Iterator[tuple[int, list[str]]]:
        """The lines' values, with lines that belong together joined."""
        place, size = 0, 0
        values: list[str] = []
        for number, line in self._lines:
            if values and self._runs_on(len(values) - 1, line):
                self._check_size(place, number, size := size + len(line) + 1)
                first, *more = line.split(self._delimiter)
                values[-1] += "\n" + first
                values += more
            elif not self._is_noise(line):
                if values:
                    yield place, values
                place, size, values = number, len(line), self._split(number, line)
        if values:
            yield place, values

    def _is_noise(self, line: str) -> bool:
        if not _CONTENT.search(line):
            return True
        if noise := _ANY_NOISE.match(line):
            kind = list(_NOISE)[(noise.lastindex or 1) - 1]
            # A job may be called "total", and the name may come first.
            if not (self._free_text[:1] == [0] and line.count(self._delimiter) >= self._last):
                self.left_out[kind] += 1
                return True
        return line.lstrip("\ufeff") == self._header

    def _runs_on(self, broken_in: int, line: str) -> bool:
        """Whether `line` is the rest of a free-text field, in a record that has got so far."""
        if not self._free_text or broken_in < self._free_text[0] or not line:
            return False
        if broken_in < self._last:
            return broken_in == 0 or line.count(self._delimiter) < self._last
        return (
            self._free_text[-1] == self._last
            and line.count(self._delimiter) < self._last
            and not self._row_start.match(line)
            and not _ANY_NOISE.match(line)
            and bool(_CONTENT.search(line))
        )

    def _split(self, number: int, line: str) -> list[str]:
        if self._delimiter == SPACES:
            values = _without_phrases(line).split(" ")  # Single spaces can mark empty fields.
            is_exact = len(values) == self._last + 1 and "  " not in self._header
            return values if is_exact else split_line(line, SPACES)
        if '"' not in line or not self._may_quote or not self._opening_quote.search(line):
            return line.split(self._delimiter)
        if not self._is_csv:
            values = split_line(line, self._delimiter)
            is_quoted = 0 <= len(values) - self._last - 1 <= self._closing
            return values if is_quoted else line.split(self._delimiter)

        def lines() -> Iterator[str]:
            size = len(line)
            yield line + "\n"
            for later, more in self._lines:
                self._check_size(number, later, size := size + len(more) + 1)
                yield more + "\n"
            raise self._error(number, "a quotation mark is opened here and never closed")

        return next(csv.reader(lines(), delimiter=self._delimiter, skipinitialspace=True))

    def _check_size(self, place: int, last_line: int, size: int) -> None:
        if last_line - place >= _MAX_LINES_IN_A_ROW:
            raise self._error(place, f"a row must end within {_MAX_LINES_IN_A_ROW:,} lines")
        if size > MAX_LINE_LENGTH:
            raise self._error(place, f"a row must have at most {MAX_LINE_LENGTH:,} characters")

    def _parse(self, values: Sequence[str]) -> Job | None:
        if self._delimiter == SPACES and "jobid" in self.columns.position:
            first = values[0] if self.columns.position["jobid"] == 0 else ""
            if "." in first and self.format == "sacct":
                return None  # A step leaves fields blank, so its words cannot be counted.
        has_surplus = len(values) > self._last + 1 and self.format == "sacct"
        job = self._fit(values) if has_surplus else super()._parse(values)
        if job and len(self._users) < 100_000:
            self._users.add(job.request.user)
        return job

    def _fit(self, values: Sequence[str]) -> Job | None:
        """The one job that the values can be, but for where its name and folder begin and end.
        Its options are left out if they can be read in several ways."""
        jobs: dict[Job, list[list[str]]] = {}
        position = self.columns.position
        options = [position[name] for name in ("submitline", "constraints") if name in position]

        def without_options(fit: list[str]) -> list[str]:
            return ["" if at in options else value for at, value in enumerate(fit)]

        for fit in islice(
            sacct_resplit.fits(self.columns.names, values, self._delimiter), _MAX_FITS
        ):
            try:
                job = super()._parse(without_options(fit))
            except ValueError:
                continue
            if job is None:
                return None
            if job.start is None or len(job.request.partitions) == 1:
                unnamed = job._replace(request=job.request._replace(name="", work_dir=""))
                jobs.setdefault(unnamed, []).append(fit)
        known = [fits for job, fits in jobs.items() if job.request.user in self._users]
        match known or list(jobs.values()):
            case []:
                return super()._parse(values)
            case [[first, *others]]:
                agree = all(fit[at] == first[at] for fit in others for at in options)
                return super()._parse(first if agree else without_options(first))
        raise ValueError(
            f"values hold the delimiter {self._delimiter!r}, and the row can be read in several"
            " ways: give sacct a --delimiter that no value holds"
        )


csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH + 1))
