"""The file that `JobCompType=jobcomp/filetxt` writes: a line of `Key=value` as each job ends."""

import re
from collections.abc import Iterator

from swhen.history.readers.input_file import MAX_LINE_LENGTH, Line
from swhen.history.readers.log import Hints, Log
from swhen.history.readers.times import describe_zone, is_local
from swhen.history.sacct_fields import SACCT_COMMAND, parse_job
from swhen.jobs.job import Job, JobKey, State

START = re.compile(r"JobId=\d+ +UserId=")

_FIELDS = {
    "JobState": "state",
    "Partition": "partition",
    "TimeLimit": "timelimitraw",
    "SubmitTime": "submit",
    "EligibleTime": "eligible",
    "StartTime": "start",
    "EndTime": "end",
    "NodeList": "nodelist",
    "NodeCnt": "nnodes",
    "ProcCnt": "ncpus",
    "WorkDir": "workdir",
    "Tres": "reqtres",
    "Gres": "reqgres",
    "Account": "account",
    "QOS": "qos",
    "ArrayJobId": "arrayid",
    "ArrayTaskId": "arraytask",
}
_KEY = re.compile(rf" ({'|'.join(_FIELDS)}|ReservationName|WcKey|Cluster|HetJobId|\w*ExitCode)=")


class JobcompLog(Log):
    format = "jobcomp"

    def __init__(self, source: str, hints: Hints, lines: Iterator[Line]) -> None:
        super().__init__(source, hints)
        self._lines = lines
        self._has_local_times = False

    def __iter__(self) -> Iterator[Job]:
        """A resize writes a line and overwrites the start, so a resized job's wait is not known."""
        resized: dict[JobKey, Job] = {}
        for number, record in self._records():
            try:
                job = self._parse(record)
            except ValueError as error:
                self._reject(number, error)
                continue
            if job.state is State.RESIZING:
                self.left_out["notices of resizes"] += 1
                resized.setdefault(job.key, job)
            elif first := resized.pop(job.key, None):
                yield first._replace(state=job.state, eligible=None, end=job.end)
            else:
                yield job
        if self._has_local_times:
            self.notes.append(describe_zone(self.hints.zone))

    def _records(self) -> Iterator[Line]:
        """A name or a folder may hold line breaks."""
        first, size = 0, 0
        parts: list[str] = []
        for number, line in self._lines:
            if parts and line.lstrip("\ufeff \t").startswith("JobId="):
                yield first, "\n".join(parts)
                parts = []
            if not parts:
                first, size = number, 0
            if line.strip():
                parts.append(line)
            if (size := size + len(line)) > MAX_LINE_LENGTH:
                raise self._error(first, f"a row must have at most {MAX_LINE_LENGTH:,} characters")
        if parts:
            yield first, "\n".join(parts)

    def _parse(self, record: str) -> Job:
        who, _, rest = record.partition(" Name=")
        name, found, rest = rest.rpartition(" JobState=")
        keys_and_values = _KEY.split(found + rest)[1:]
        given = dict(zip(keys_and_values[::2], map(str.strip, keys_and_values[1::2]), strict=True))
        for key in ("JobState", "StartTime", "EndTime", "SubmitTime"):
            if key not in given:
                raise ValueError(f"the line lacks {key}; accounting has it: {SACCT_COMMAND}")
        row = {field: given[key] for key, field in _FIELDS.items() if key in given}
        row = {field: "" if text == "(null)" else text for field, text in row.items()}
        job_id, _, user = who.partition("JobId=")[2].partition(" UserId=")
        row |= {"jobid": job_id.strip(), "user": user.partition("(")[0], "jobname": name.strip()}
        if row["state"] == "PENDING":
            row["state"] = "REQUEUED"  # The line is written once the job is back in the queue.
        if row.get("nodelist"):
            row["partition"] = row.get("partition", "").partition(",")[0]
        self._has_local_times = self._has_local_times or is_local(row["submit"])
        return parse_job(row, self.hints.zone, self.hints.day_first)
