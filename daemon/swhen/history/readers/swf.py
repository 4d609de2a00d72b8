"""The Standard Workload Format of the Parallel Workloads Archive.

A record is 18 numbers, with -1 for unknown. Comments start with `;`, and some of them are header
fields that give the log's origin in time and the names of its partitions.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from swhen.history.readers.input_file import Line
from swhen.history.readers.log import MAX_NUMBER, Hints, Log
from swhen.history.readers.times import MAX_TIME
from swhen.jobs.job import Allocation, Job, Request, State
from swhen.jobs.site import Site

_HEADER_FIELD = re.compile(r";\s*(\w+):\s*(.*)")
_NUMBERED_NAME = re.compile(r"(\d+)\s+([A-Za-z][\w.@-]*)(?:\s.*)?", re.ASCII)
_NUMBER = re.compile(r"-?\d+(?:\.\d*)?", re.ASCII)
_STATES = {0: State.FAILED, 1: State.COMPLETED, 5: State.CANCELLED}


class _SwfRow(NamedTuple):
    job_number: int
    submit_time: int
    wait_time: int
    run_time: int
    allocated_processors: int
    cpu_time_used: int
    memory_used: int
    requested_processors: int
    requested_time: int
    requested_memory: int
    """Kilobytes for each processor."""
    status: int
    user: int
    group: int
    executable: int
    queue: int
    partition: int
    preceding_job: int
    think_time: int


_ASKED = attrgetter(
    *("user", "group", "executable", "queue", "partition", "allocated_processors"),
    *("requested_processors", "requested_time", "requested_memory"),
)
"""All that a request is made from. Users repeat themselves, so each is made only once."""
_MAX_REQUESTS_KEPT = 100_000


def count_numbers(line: str) -> int:
    """How many numbers a line begins with, up to a record's 18."""
    words = line.split(maxsplit=len(_SwfRow._fields))[: len(_SwfRow._fields)]
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, words))


class SwfLog(Log):
    format = "SWF"

    def __init__(self, source: str, hints: Hints, lines: Iterable[Line]) -> None:
        super().__init__(source, hints)
        self._lines = lines
        self._origin = 0
        self._header: dict[str, str] = {}
        self._names: dict[str, dict[int, str]] = {"Partition": {}, "Queue": {}}
        self._requests: dict[tuple[int, ...], Request] = {}
        self._labels: dict[tuple[int, int], str] = {}

    def __iter__(self) -> Iterator[Job]:
        for number, line in self._lines:
            text = line.strip()
            try:
                if text.startswith(";"):
                    self._read_comment(text)
                elif text:
                    yield self._job(_parse_record(text))
            except ValueError as error:
                self._reject(number, error)
        if not self._origin:
            self.notes.append("the log has no UnixStartTime, so its times count from 1970")
        self.site = self._site()

    def _read_comment(self, text: str) -> None:
        if not (field := _HEADER_FIELD.fullmatch(text)):
            return
        key, value = field.groups()
        if key == "UnixStartTime":
            self._origin = max(0, _parse_number(key, value))
        elif key not in self._names:
            self._header.setdefault(key, value)
        elif named := _NUMBERED_NAME.fullmatch(value):
            self._names[key][int(named[1])] = named[2]

    def _site(self) -> Site:
        cpus, nodes = (
            int(count[0]) if (count := re.match(r"\d{1,9}", self._header.get(key, ""))) else 0
            for key in ("MaxProcs", "MaxNodes")
        )
        return Site(
            name=self._header.get("Installation", ""),
            total_cpus=cpus or None,
            cpus_per_node=max(1, cpus // nodes) if nodes else 1,
        )

    def _partition(self, record: _SwfRow) -> str:
        """The partition, or the queue where a log has only those; by name if it has its own."""
        numbers = record.partition, record.queue
        if numbers not in self._labels:
            kind = "Partition" if record.partition >= 0 else "Queue"
            number = record.partition if record.partition >= 0 else record.queue
            name = self._names[kind].get(number)
            is_unique = name and Counter(self._names[kind].values())[name] == 1
            self._labels[numbers] = name if name and is_unique else _label(number)
        return self._labels[numbers]

    def _request(self, record: _SwfRow) -> Request:
        cpus = _positive(record.requested_processors) or _positive(record.allocated_processors)
        kilobytes = _positive(record.requested_memory)
        return Request(
            user=_label(record.user),
            partition=self._partition(record),
            time_limit=_positive(record.requested_time),
            cpus=cpus,
            memory_mb=-(-kilobytes * cpus // 1024) if kilobytes and cpus else None,
            account=_label(record.group),
            name=_label(record.executable),
        )

    def _job(self, record: _SwfRow) -> Job:
        if record.job_number < 0 or record.submit_time < 0:
            raise ValueError("a record must have a job number and a submit time, not -1")
        request = self._requests.get(asked := _ASKED(record))
        if request is None:
            if len(self._requests) >= _MAX_REQUESTS_KEPT:
                self._requests.clear()
            request = self._requests[asked] = self._request(record)
        submit = self._origin + record.submit_time
        if submit >= MAX_TIME or record.wait_time + record.run_time >= MAX_TIME:
            raise ValueError("a record's times must be in seconds, and these reach past 2242")
        job_id, state = record.job_number, _STATES.get(record.status, State.UNKNOWN)
        if record.wait_time < 0:
            return Job(job_id, submit, request, state)
        left_queue = submit + record.wait_time
        if state is State.CANCELLED and record.run_time <= 0:
            return Job(job_id, submit, request, state, eligible=submit, end=left_queue)
        if record.run_time < 0:
            state = State.UNKNOWN
        end = left_queue + record.run_time if record.run_time >= 0 else None
        return Job(
            job_id,
            submit,
            request,
            state,
            submit,
            left_queue,
            end,
            _allocation(record.allocated_processors),
        )


def _parse_record(text: str) -> _SwfRow:
    words = text.split()[: len(_SwfRow._fields)]
    if len(words) < len(_SwfRow._fields):
        raise ValueError(f"a record must have {len(_SwfRow._fields)} fields, not {len(words)}")
    try:
        record = _SwfRow._make(map(round, map(float, words)) if "." in text else map(int, words))
        if max(record) < MAX_NUMBER:
            return record
    except (ValueError, OverflowError):
        pass  # The slower way below names the field at fault.
    return _SwfRow._make(map(_parse_number, _SwfRow._fields, words))


def _parse_number(field: str, text: str) -> int:
    try:
        number = round(float(text))
    except (ValueError, OverflowError):
        raise ValueError(f"{field.replace('_', ' ')} must be a number, not {text!r}") from None
    if abs(number) >= MAX_NUMBER:
        raise ValueError(f"{field.replace('_', ' ')} must be below {MAX_NUMBER:,}, not {text}")
    return number


@lru_cache(maxsize=4096)
def _allocation(processors: int) -> Allocation:
    return Allocation(_positive(processors))


def _positive(number: int) -> int | None:
    return number if number > 0 else None


def _label(number: int) -> str:
    return str(number) if number >= 0 else ""
