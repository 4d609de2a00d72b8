"""The output of `sacct -P`, with a header line, in any order of fields and with any delimiter.

sacct escapes nothing, so a job's name or comment may hold the delimiter or a line break. A line
with too many fields gives its surplus to a free-text column, and one with too few runs on.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo

from swhen.history.lines import MAX_LINE_LENGTH, Line, LogError
from swhen.history.log import Log
from swhen.history.sacct_fields import FIELDS, is_step, parse_job
from swhen.jobs.job import Job, State

SACCT_COMMAND = f"SLURM_TIME_FORMAT=%s sacct -aXDP -S now-52weeks -o {FIELDS}"

_NEEDED = ("Submit", "Start", "End", "State")
_FREE_TEXT = (
    *("jobname", "submitline", "comment", "constraints", "workdir"),
    *("admincomment", "systemcomment", "extra", "wckey"),
)
_HEADER = re.compile(r"\w+([^\w =]+).*")


class SacctLog(Log):
    format = "sacct"

    def __init__(self, source: str, lines: Iterable[Line], zone: tzinfo | None = None) -> None:
        """`lines` begin with the header. Local times are in `zone`, by default this machine's."""
        super().__init__(source)
        self._lines = iter(lines)
        self._zone = zone
        number, self._header = next(self._lines, (1, ""))
        self._delimiter, self._columns = _parse_header(self._header)
        missing = [name for name in _NEEDED if name.lower() not in self._columns]
        if not self.starts_with(self._header):
            missing.insert(0, "JobID")
        if missing:
            cause = f"the header lacks {', '.join(missing)}; this gives every field swhen uses: "
            raise LogError(source, number, cause + SACCT_COMMAND)
        self._free_text = [self._columns.index(c) for c in _FREE_TEXT if c in self._columns]

    @staticmethod
    def starts_with(line: str) -> bool:
        return bool({"jobid", "jobidraw"} & set(_parse_header(line)[1]))

    def __iter__(self) -> Iterator[Job]:
        for number, values in self._records():
            try:
                job = self._parse(values)
            except ValueError as error:
                raise LogError(self.source, number, str(error)) from error
            if job is None:
                self.left_out["job steps"] += 1
                continue
            self.resizes += job.state is State.RESIZING
            yield job

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record's first line number and its fields, which are never too few."""
        first, record = 0, ""
        for number, line in self._lines:
            if not line.strip() or line == self._header:
                continue
            if record and self._runs_on(record, line):
                record += "\n" + line
                continue
            if record:
                yield first, self._split(first, record)
            first, record = number, line
        if record:
            yield first, self._split(first, record)

    def _runs_on(self, record: str, line: str) -> bool:
        """Whether `line` is the rest of a free-text field that `record` breaks off in."""
        last = len(self._columns) - 1
        broken_in = min(record.count(self._delimiter), last)
        if broken_in not in self._free_text or len(record) > MAX_LINE_LENGTH:
            return False
        if broken_in < last:
            return broken_in == 0 or line.count(self._delimiter) < last
        return line.count(self._delimiter) < last and not re.match(
            rf"\d[\w.+]*{re.escape(self._delimiter)}", line
        )

    def _split(self, number: int, record: str) -> list[str]:
        values = record.split(self._delimiter)
        surplus = len(values) - len(self._columns)
        if surplus < 0 or (surplus and not self._free_text):
            cause = f"a row must have the header's {len(self._columns)} fields, not {len(values)}"
            raise LogError(self.source, number, cause)
        return values

    def _parse(self, values: list[str]) -> Job | None:
        surplus = len(values) - len(self._columns)
        if not surplus:
            row = dict(zip(self._columns, map(str.strip, values), strict=True))
            return None if is_step(row) else parse_job(row, self._zone)
        errors = []
        for column in self._free_text:
            after = column + surplus + 1
            text = self._delimiter.join(values[column:after])
            try:
                return self._parse([*values[:column], text, *values[after:]])
            except ValueError as error:
                errors.append(error)
        raise ValueError(f"the row has {surplus} more fields than the header, and {errors[0]}")


def _parse_header(line: str) -> tuple[str, list[str]]:
    match = _HEADER.fullmatch(line.strip(" "))
    if not match:
        return "|", []
    return match[1], [name.strip().lower() for name in line.split(match[1])]
