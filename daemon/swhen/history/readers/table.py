"""From records under a header to jobs: the part that sacct's text, CSV, Parquet and JSON share."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from swhen.history.readers import times
from swhen.history.readers.cells import MISSING
from swhen.history.readers.columns import TIMES, Columns, renamed
from swhen.history.readers.log import Hints, Log
from swhen.history.readers.shared_ids import number_tasks
from swhen.history.readers.spool import spooled
from swhen.history.sacct_fields import SACCT_COMMAND, guessed_fields, is_step, parse_job
from swhen.jobs.job import Job, State
from swhen.jobs.units import DAY, MINUTE

Record = tuple[int, Sequence[str]]
"""Where a record begins, and its values."""

_WHOLE = re.compile(r"(\d+)[.,]0+", re.ASCII)
_BARE = re.compile(r"[\d., ]+")
_CODE = re.compile(r"-?\d+(?:[.,]0+)?", re.ASCII)
_ROWS_TO_JUDGE_BY = 2000
_TOO_EARLY_FOR_A_DATE = 3650 * DAY
_HELPFUL = {
    "User": {"user", "uid"},
    "Partition": {"partition"},
    "Timelimit": {"timelimit"},
    "ReqCPUS": {"reqcpus", "reqnodes", "reqtres", "ncpus", "nnodes", "alloccpus", "allocnodes"},
    "State": {"state"},
    "Eligible": {"eligible"},
}


class TableLog(Log):
    """The base of the readers whose logs are rows under named columns."""

    def __init__(
        self, source: str, hints: Hints, header: Sequence[str], place: int | None, has_points: bool
    ) -> None:
        """`place` is the header's."""
        super().__init__(source, hints)
        try:
            self.columns = Columns(renamed(header, _renames(hints)), has_points)
        except ValueError as error:
            raise self._error(place, str(error)) from None
        if lacking := self.columns.lacking():
            raise self._error(place, self._what_to_do(lacking))
        self.guessed = guessed_fields(self.columns.position.keys())
        self._place = place
        self._day_first = hints.day_first
        self._has_plain_ids = False
        self._counts_from_zero = False
        self._clusters: set[str] = set()

    @abstractmethod
    def _records(self) -> Iterator[Record]: ...

    def __iter__(self) -> Iterator[Job]:
        records = self._records()
        head = list(islice(records, 10))
        self._settle_ids(head)
        self._settle_states(head)
        jobs = self._jobs(self._settle_limit_unit(self._settle_dates(head, records)))
        names_tasks = self.format == "sacct" or "arrayid" in self.columns.position
        yield from jobs if names_tasks else number_tasks(jobs, self.notes)
        self._note_what_is_amiss()

    def _jobs(self, records: Iterator[Record]) -> Iterator[Job]:
        for place, values in records:
            try:
                job = self._parse(values)
            except times.AmbiguousDateError as error:
                raise self._error(place, self.columns.in_own_words(str(error))) from error
            except ValueError as error:
                self._reject(place, ValueError(self.columns.in_own_words(str(error))))
                continue
            if job is None:
                self.left_out["job steps"] += 1
            else:
                self.resizes += job.state is State.RESIZING
                self._counts_from_zero |= job.submit < _TOO_EARLY_FOR_A_DATE
                yield job

    def _parse(self, values: Sequence[str]) -> Job | None:
        """None for a step."""
        if len(values) != (width := len(self.columns.names)):
            whose = "" if self._place is None else "the header's "
            raise ValueError(f"a row must have {whose}{width} fields, not {len(values)}")
        row = self.columns.row(values)
        if self.format != "sacct" or not self._has_plain_ids:
            self._undo_floats(row)
        if is_step(row):
            return None
        if self.format == "sacct" and "elapsed" in row:
            row["ran"] = row["elapsed"]
        job = parse_job(row, self.hints.zone, self._day_first)
        if len(self._clusters) < 5 and row.get("cluster"):
            self._clusters.add(row["cluster"])
        return job

    def _undo_floats(self, row: dict[str, str]) -> None:
        """`5.0` is a step if other ids are plain, and otherwise job 5 as pandas writes it."""
        first, *raw = (field for field in ("jobid", "jobidraw") if field in row)
        whole = _WHOLE.fullmatch(row[first])
        self._has_plain_ids |= not whole and not is_step(row)
        if whole and not self._has_plain_ids:
            row[first] = whole[1]
        for field in raw:
            if whole := _WHOLE.fullmatch(row[field]):
                row[field] = whole[1]

    def _cells(self, records: list[Record], *fields: str) -> list[str]:
        places = [self.columns.position[each] for each in fields if each in self.columns.position]
        return [values[at].strip() for _, values in records for at in places if at < len(values)]

    def _settle_ids(self, head: list[Record]) -> None:
        """sacct's `5.0` is a step, unless all ids are so and have users, which steps lack."""
        if self.format == "sacct":
            ids, users = self._cells(head, "jobid", "jobidraw"), self._cells(head, "user", "uid")
            self._has_plain_ids = not (all(map(_WHOLE.fullmatch, ids)) and all(users))

    def _settle_states(self, head: list[Record]) -> None:
        """States that are numbers are passed over, since each scheduler has its own."""
        states = [text for text in self._cells(head, "state") if text.lower() not in MISSING]
        if states and all(map(_CODE.fullmatch, states)):
            name = self.columns.header[self.columns.position.pop("state")]
            self.guessed |= {"state"}
            cure = "`--columns NAME=State` names another column"
            self.notes.append(f"{name} holds numbers, not states, and is ignored; {cure}")

    def _settle_dates(self, head: list[Record], records: Iterator[Record]) -> Iterator[Record]:
        """Reads ahead, if need be, to a date that shows whether days or months come first."""
        spelt = self._cells(head, *TIMES)
        if any(map(times.is_local, spelt)):
            self.notes.append(times.describe_zone(self.hints.zone))
        records = chain(head, records)
        if self._day_first is not None or not any(map(times.has_open_order, spelt)):
            return records

        def until_shown() -> Iterator[Record]:
            for record in records:
                yield record
                for text in self._cells([record], *TIMES):
                    if (day_first := times.shows_day_first(text)) is not None:
                        self._day_first = day_first
                        return

        return chain(spooled(until_shown()), records)

    def _settle_limit_unit(self, records: Iterator[Record]) -> Iterator[Record]:
        """A limit with no unit is in seconds, unless the first jobs show that it cannot be."""
        is_own_export = {"time_limit", "memory_mb", "array_task"} <= set(self.columns.header)
        if is_own_export or not self.columns.has_open_limit_unit:
            return records
        verdicts: list[bool] = []

        def judging() -> Iterator[Record]:
            for record in islice(records, _ROWS_TO_JUDGE_BY):
                yield record
                with suppress(ValueError):
                    verdicts.append(self._shows_minutes(record[1]))

        head = spooled(judging())
        if verdicts:
            in_minutes = sum(verdicts) > len(verdicts) / 5
            self.columns.set_limit_unit(MINUTE if in_minutes else 1)
            name = self.columns.header[self.columns.position["timelimit"]]
            unit, other = ("minutes", "seconds") if in_minutes else ("seconds", "minutes")
            cure = f"--columns '{name}=timelimit_{other}'"
            self.notes.append(f"{name} is read as {unit}; if that is wrong, use {cure}")
        return chain(head, records)

    def _shows_minutes(self, values: Sequence[str]) -> bool:
        """Whether a limit is absurd as seconds. Raises ValueError if the row shows nothing."""
        is_whole = len(values) == len(self.columns.names)
        is_bare = is_whole and _BARE.fullmatch(values[self.columns.position["timelimit"]])
        if not (is_bare and (job := self._parse(values)) and (limit := job.request.time_limit)):
            raise ValueError
        is_no_limit_of_slurms = self.format == "sacct" and limit % MINUTE > 0
        return is_no_limit_of_slurms or limit < MINUTE or (job.run_time or 0) > 2 * (limit + MINUTE)

    def _what_to_do(self, lacking: list[str]) -> str:
        is_named = self.hints.columns and not _renames(self.hints)
        cause = f"{'--columns' if is_named else 'the header'} lacks {', '.join(lacking)}; "
        if not is_named and not self.columns.is_sacct:
            cause += f"`--columns NAME={lacking[0]}` renames a column, and "
        return f"{cause}this gives every field swhen uses: {SACCT_COMMAND}"

    def _note_what_is_amiss(self) -> None:
        has = self.columns.position.keys()
        if lacking := [name for name, fields in _HELPFUL.items() if not has & fields]:
            cure = f"; this gives every field: {SACCT_COMMAND}" if self.format == "sacct" else ""
            waits = ", so waits count from submission" if "Eligible" in lacking else ""
            self.notes.append(f"the log lacks {', '.join(lacking)}{waits}{cure}")
        if self._counts_from_zero:
            self.notes.append("times count from 1970, so their hours and weekdays may be wrong")
        if len(self._clusters) > 1:
            names = ", ".join(sorted(self._clusters))
            self.notes.append(f"the log mixes clusters ({names}), which are now taken for one")


def _renames(hints: Hints) -> list[str]:
    return [name for name in hints.columns if "=" in name]
