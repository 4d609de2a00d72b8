"""Finding out what kind of log a file is, from its content alone."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC
from itertools import chain, islice
from pathlib import Path

from swhen.history.readers import fixed_width, headers, jobcomp, swf
from swhen.history.readers.delimited import DelimitedLog
from swhen.history.readers.input_file import InputFile, Line
from swhen.history.readers.json_stream import JsonStream
from swhen.history.readers.json_table import JsonTableLog
from swhen.history.readers.log import Hints, Log, LogError
from swhen.history.readers.slurm_json import SlurmJsonLog, describe_errors, is_slurms
from swhen.history.resizes import join_resized
from swhen.history.sacct_fields import SACCT_COMMAND
from swhen.jobs.job import Job, JobKey, Request
from swhen.jobs.site import Site

_MAX_TITLE_LINES = 30
_ROWS_TO_TELL_ORDER_BY = 50
_NO_LOGS = {
    (257, b"ustar"): "this is a tar archive: unpack it, or pipe in `tar -xOf`",
    (0, b"SQLite format 3"): "this is a database: `swhen export --db` makes a log of a store",
    (0, b"\xd0\xcf\x11\xe0"): "this is a spreadsheet: save it as CSV",
}
_JSON = re.compile(r'\s*(?:\[\s*)?(?:\{\s*["}]|\]\s*$)')
_SWF_COMMENT = re.compile(r"\s*;(?:\s|\w+:|$)")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:|\b\d{10}\b")


@contextmanager
def open_log(path: Path, hints: Hints | None = None) -> Iterator[Log]:
    """The reader for a file, or for standard input if the path is `-`."""
    with closing(InputFile(path)) as source:
        yield _choose_reader(source, hints or Hints())


def read_log(path: Path, hints: Hints | None = None) -> tuple[list[Job], Site]:
    """A whole log's jobs, each once, in order of submission and then in the log's own."""
    requests: dict[Request, Request] = {}
    jobs: dict[JobKey, Job] = {}
    with open_log(path, hints) as log:
        for job in log:
            shared = requests.setdefault(job.request, job.request)
            key = job.key
            if key not in jobs or job.state.is_over or not jobs[key].state.is_over:
                jobs[key] = job if shared is job.request else job._replace(request=shared)
    return join_resized(sorted(jobs.values(), key=lambda job: job.submit)), log.site


def _choose_reader(source: InputFile, hints: Hints) -> Log:
    if source.start.startswith(b"PAR1"):
        from swhen.history.readers.parquet import ParquetLog

        return ParquetLog(source, hints)
    for (offset, magic), cause in _NO_LOGS.items():
        if source.start.startswith(magic, offset):
            raise LogError(source.name, None, cause)

    head = source.head.split("\n")
    titles: list[Line] = []
    first_comment, offset = 0, 0
    for number, line in enumerate(head, 1):
        following = head[number : number + _ROWS_TO_TELL_ORDER_BY]
        if not line.strip():
            pass
        elif _JSON.match(source.head, offset):
            return _under(titles, _json_reader(source, hints, number, offset))
        elif _SWF_COMMENT.match(line):
            first_comment = first_comment or number
        elif swf.count_numbers(line) == 18 and not hints.columns:
            return _swf_reader(source, hints, titles, first_comment or number)
        elif jobcomp.START.match(line.lstrip()):
            first = _first_row(titles, number, lambda title: title.count("=") > 3)
            return _under(titles, jobcomp.JobcompLog(source.name, hints, _from(source, first)))
        elif (header := headers.find(line, hints.columns, following)) and header.is_enough:
            if header.names and not hints.columns:
                number = _first_row(titles, number, lambda title: title.count("|") > 3)
                if "jobidraw" in header.names:  # Those releases of XDMoD ask for TZ=UTC.
                    hints = hints._replace(zone=hints.zone or UTC)
            return _under(titles, _table_reader(source, hints, head, number, header))
        else:
            titles.append((number, line))
            if len(titles) > _MAX_TITLE_LINES:
                break
        offset += len(line) + 1
    return _reader_that_says_why_not(source, hints, head, titles, first_comment)


def _first_row(titles: list[Line], number: int, is_row: Callable[[str], bool]) -> int:
    """Where there is no header, bad rows must not pass for titles: this takes them off the list."""
    first = min([number, *(number for number, line in titles if is_row(line))])
    titles[:] = [title for title in titles if title[0] < first]
    return first


def _under(titles: list[Line], log: Log) -> Log:
    if titles:
        log.left_out["lines above the log"] = len(titles)
    return log


def _swf_reader(source: InputFile, hints: Hints, titles: list[Line], first: int) -> Log:
    first = _first_row(titles, first, lambda title: swf.count_numbers(title) > 3)
    return _under(titles, swf.SwfLog(source.name, hints, _from(source, first)))


def _from(source: InputFile, number: int) -> Iterator[Line]:
    return islice(source.lines(), number - 1, None)


def _table_reader(
    source: InputFile, hints: Hints, head: list[str], number: int, header: headers.Header
) -> Log:
    if header.names is not None:
        lines = _from(source, number)
        return DelimitedLog(source.name, hints, lines, header.delimiter, header.names)
    line, lines = (number, head[number - 1]), _from(source, number + 1)
    if number < len(head) and fixed_width.RULE.fullmatch(head[number]):
        return fixed_width.FixedWidthLog(source.name, hints, lines, line)
    return DelimitedLog(source.name, hints, lines, header.delimiter, line)


def _json_reader(source: InputFile, hints: Hints, number: int, offset: int) -> Log:
    chunks = source.chunks()
    stream = JsonStream(source.name, chain([next(chunks)[offset:]], chunks), number)
    records = iter(stream)
    head = list(islice(records, 1))
    if not head:
        raise LogError(
            source.name, None, "; ".join(["the JSON has no jobs", *describe_errors(stream)])
        )
    if is_slurms(head[0][1]):
        return SlurmJsonLog(source.name, hints, stream, chain(head, records))
    return JsonTableLog(source.name, hints, [*head, *islice(records, 100)], records)


def _reader_that_says_why_not(
    source: InputFile, hints: Hints, head: list[str], titles: list[Line], first_comment: int
) -> Log:
    """Nothing could be read, but a file that comes close is best refused by its own reader."""
    found = [(number, headers.find(line, hints.columns)) for number, line in titles]
    if near := [(header.known, -number, header) for number, header in found if header]:
        _, number, header = max(near)
        return _table_reader(source, hints, head, -number, header)
    records = (number for number, line in titles if swf.count_numbers(line) > 3)
    if not hints.columns and (first := first_comment or next(records, 0)):
        return _swf_reader(source, hints, titles, first)

    # Reading on meets the limits on lines and on expansion, which would be the true cause.
    first_line = next((number for number, line in source.lines() if line.strip()), None)
    if first_line is None:
        raise LogError(source.name, None, "the file is empty")
    row = next((number for number, line in titles if _TIMESTAMP.search(line)), None)
    if hints.columns:
        cause = f"no row has the {len(hints.columns)} fields that --columns names"
    elif row:
        cause = "there is no header that swhen knows: name the fields in order, as in"
        cause += " `--columns JobID,User,Submit,Start,End,State`"
    else:
        cause = "a log must be sacct's text or JSON, jobcomp's text, CSV, Parquet or SWF"
        cause += f", as from: {SACCT_COMMAND}"
    raise LogError(source.name, row or first_line, cause)
