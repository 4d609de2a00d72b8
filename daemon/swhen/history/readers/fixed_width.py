"""What sacct prints without `-P`: columns as wide as the dashes under their names.

A value that is too long is cut, and ends in `+`. Some sites keep this header over rows with tabs.
"""

import re
from collections.abc import Iterator, Sequence

from swhen.history.readers.input_file import Line
from swhen.history.readers.log import Hints
from swhen.history.readers.table import Record, TableLog
from swhen.jobs.job import Job

RULE = re.compile(r" *-+(?: +-+)+ *")

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")
_USELESS_IF_CUT = ("reqtres", "alloctres", "reqgres", "reqmem", "priority", "workdir")


class FixedWidthLog(TableLog):
    format = "sacct"

    def __init__(self, source: str, hints: Hints, lines: Iterator[Line], header: Line) -> None:
        """`lines` begin with the dashes."""
        self._lines = lines
        self._headings = {header[1].rstrip(), (rule := next(lines)[1]).rstrip()}
        self._spans = [dashes.span() for dashes in re.finditer("-+", rule)]
        names = [header[1][begin:end] for begin, end in self._spans]
        super().__init__(source, hints, names, header[0], has_points=True)
        # Any row's list of resources may be cut, and then its allocation stands in.
        self.guessed |= {"cpus", "nodes"} - {name[3:] for name in self.columns.position}

    def _records(self) -> Iterator[Record]:
        for number, line in self._lines:
            if line.startswith("sacct: "):
                self.left_out["messages from sacct"] += 1
            elif line.strip() and line.rstrip() not in self._headings:
                yield number, self._split(line)

    def _split(self, line: str) -> list[str]:
        """sacct counts widths in bytes; an editor may have lined the columns up by characters."""
        if len(values := line.split("\t")) == len(self._spans):
            return values
        if not line.isascii() or "\\x" in line:
            data = _ESCAPED_BYTE.sub(lambda byte: bytes([int(byte[1], 16)]), line.encode())
            if not any(data[end : end + 1].strip() for _, end in self._spans):
                cut = (data[begin:end] for begin, end in self._spans)
                return [value.decode(errors="backslashreplace") for value in cut]
        if any(line[end : end + 1].strip() for _, end in self._spans):
            return []
        return [line[begin:end] for begin, end in self._spans]

    def _parse(self, values: Sequence[str]) -> Job | None:
        if not values:
            raise ValueError("a row must line up with the dashes under the header")
        values = list(values)
        for field, at in self.columns.position.items():
            if values[at].endswith("+") and not values[at].startswith(" "):
                values[at] = self._mend(field, values[at])
        return super()._parse(values)

    def _mend(self, field: str, cut: str) -> str:
        if field in _USELESS_IF_CUT or (field == "timelimit" and cut[0].isalpha()):
            return ""
        if field == "timelimit" and cut.count(":") == 2:
            return cut.rpartition(":")[0] + ":00"  # Limits are whole minutes.
        if field == "nodelist" and "None assigned".startswith(cut[:-1]):
            return ""
        if field in ("jobid", "jobidraw"):
            if "." in cut:
                return cut.partition(".")[0] + ".step"
            if field == "jobid" and "[" not in cut and "jobidraw" in self.columns.position:
                return cut.partition("_")[0].partition("+")[0]  # The raw id tells which job it is.
            if "[" not in cut:
                raise ValueError(f"the job id {cut!r} is cut short: give sacct -P, or JobID%30")
        return cut
