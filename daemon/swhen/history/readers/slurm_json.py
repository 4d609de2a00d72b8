"""Slurm's JSON: accounting's (`sacct --json`, slurmrestd's `/slurmdb`) and the controller's
(`squeue --json`, slurmrestd's `/slurm`).

Up to 22.05 numbers and states are plain. Later a number is `{set, infinite, number}`, and a state
is a list of the base state and its flags.
"""

from collections.abc import Iterator
from typing import Any

from swhen.history.readers.json_stream import JsonStream
from swhen.history.readers.log import NO_VALUE, Hints, Log
from swhen.history.sacct_fields import parse_job
from swhen.jobs.job import Job, State

_ACCOUNTING = {
    "jobid": "job_id",
    "arrayid": "array.job_id",
    "arraytask": "array.task_id",
    "account": "account",
    "partition": "partition",
    "qos": "qos",
    "jobname": "name",
    "workdir": "working_directory",
    "submit": "time.submission",
    "eligible": "time.eligible",
    "start": "time.start",
    "end": "time.end",
    "timelimitraw": "time.limit",
    "reqcpus": "required.CPUs",
    "nnodes": "allocation_nodes",
    "nodelist": "nodes",
    "priority": "priority",
    "constraints": "constraints",
    "submitline": "submit_line",
    "admincomment": "comment.administrator",
}
_CONTROLLER = {
    "jobid": "job_id",
    "arrayid": "array_job_id",
    "arraytask": "array_task_id",
    "user": "user_name",
    "uid": "user_id",
    "account": "account",
    "partition": "partition",
    "qos": "qos",
    "jobname": "name",
    "workdir": "current_working_directory",
    "submit": "submit_time",
    "eligible": "eligible_time",
    "start": "start_time",
    "end": "end_time",
    "timelimitraw": "time_limit",
    "reqtres": "tres_req_str",
    "alloctres": "tres_alloc_str",
    "admincomment": "admin_comment",
    "priority": "priority",
    "nodelist": "nodes",
}


def is_slurms(record: Any) -> bool:
    return isinstance(record, dict) and (
        isinstance(record.get("time"), dict) or "tres_req_str" in record
    )


def as_text(value: Any) -> str:
    """JSON can spell half of a surrogate pair, which cannot be stored."""
    text = "" if value is None else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def describe_errors(stream: JsonStream) -> list[str]:
    said = (
        _text(error, "description") or _text(error, "error") or error for error in stream.errors
    )
    return [f"Slurm's reply has an error: {as_text(text)[:200]}" for text in said]


class SlurmJsonLog(Log):
    format = "Slurm JSON"

    def __init__(
        self, source: str, hints: Hints, stream: JsonStream, records: Iterator[tuple[int, Any]]
    ) -> None:
        super().__init__(source, hints)
        self._stream = stream
        self._records = records

    def __iter__(self) -> Iterator[Job]:
        for number, record in self._records:
            try:
                if not is_slurms(record):
                    raise ValueError("a job must have `time`, as in `sacct --json`")
                row = _controller_row(record) if "time" not in record else _accounting_row(record)
                job = parse_job(row, self.hints.zone, self.hints.day_first)
            except ValueError as error:
                self._reject(number, error)
                continue
            if isinstance(steps := record.get("steps"), list) and steps:
                self.left_out["job steps"] += len(steps)
            self.resizes += job.state is State.RESIZING
            yield job
        self.notes += describe_errors(self._stream)


def _accounting_row(record: dict[str, Any]) -> dict[str, str]:
    row = {field: _text(record, path) for field, path in _ACCOUNTING.items()}
    states = _states(_find(record, "state.current"))
    is_component = _text(record, "het.job_id") not in ("", "0")
    return row | {
        "user": _text(record, "user") or _text(record, "association.user"),
        "state": next((flag for flag in ("RESIZING", "REQUEUED") if flag in states), states[0]),
        "hetjoboffset": _text(record, "het.job_offset") if is_component else "",
        "suspended": f"0:0:{_text(record, 'time.suspended') or 0}",
        "reqtres": _tres(_find(record, "tres.requested")),
        "alloctres": _tres(_find(record, "tres.allocated")),
    }


def _controller_row(record: dict[str, Any]) -> dict[str, str]:
    row = {field: _text(record, path) for field, path in _CONTROLLER.items()}
    row["state"] = _states(record.get("job_state"))[0]
    if row["nodelist"]:
        row["partition"] = row["partition"].partition(",")[0]
    elif _text(record, "resize_time") not in ("", "0"):
        row |= {"state": "RESIZING", "end": row["start"]}  # An expander, as accounting shows it.
    return row


def _find(record: Any, path: str) -> Any:
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _text(record: Any, path: str) -> str:
    value = _find(record, path)
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_unset = isinstance(value, int) and (value < 0 or value in NO_VALUE)
    return "" if is_unset else as_text(value).strip()


def _states(value: Any) -> list[str]:
    return [as_text(each) for each in value] if isinstance(value, list) and value else [str(value)]


def _tres(items: Any) -> str:
    return ",".join(
        f"{'/'.join(filter(None, (_text(item, 'type'), _text(item, 'name'))))}={count}"
        for item in (items if isinstance(items, list) else [])
        if (count := _text(item, "count"))
    )
