"""From one row of sacct's fields to a job."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, tzinfo

from swhen.history.log import MAX_NUMBER
from swhen.jobs.job import Allocation, Job, Request, State
from swhen.jobs.units import (
    MINUTE,
    count_gpus,
    parse_count,
    parse_duration,
    parse_megabytes,
    parse_tres,
)

FIELDS = (
    "JobID,JobIDRaw,User,Account,Partition,QOS,Submit,Eligible,Start,End,Timelimit,"
    "ReqCPUS,ReqNodes,NCPUS,NNodes,ReqTRES,AllocTRES,NodeList,Priority,State,WorkDir,JobName"
)
"""Every field that swhen makes use of, as sacct's `--format` takes them."""

_JOB_ID = re.compile(r"(\d{1,12})(?:_(\d{1,12})|_\[.*|\+(\d{1,6}))?", re.ASCII)
_STEP_ID = re.compile(r"\d+(?:[_+]\d+)?\.\w+(?:\+\d+)?", re.ASCII)
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d.*", re.ASCII)
_NO_TIME = {"", "Unknown", "None", "N/A"}

Row = Mapping[str, str]
"""A row's values under the lower-case names of their columns."""


def is_step(row: Row) -> bool:
    return bool(_STEP_ID.fullmatch(row.get("jobid") or row.get("jobidraw", "")))


def parse_job(row: Row, zone: tzinfo | None) -> Job:
    """Raises ValueError, naming the column, for a value that sacct would not print."""
    job_id, array_id, array_task = _parse_ids(row)
    state = _parse_state(row["state"])
    submit = _parse_time(row, "Submit", zone, None)
    if submit is None:
        raise ValueError(f"Submit must be a time, not {row['submit']!r}")
    eligible = _parse_time(row, "Eligible", zone, submit) if "eligible" in row else submit
    start = _parse_time(row, "Start", zone, eligible or submit)
    end = _parse_time(row, "End", zone, start or submit) if state.is_over else None

    if state is State.PENDING or (start == end and _had_no_nodes(row, state)):
        start = None
    if start is not None and end is not None and end < start:
        raise ValueError(f"End ({row['end']}) must not be before Start ({row['start']})")
    if start is not None and start < submit:
        eligible = None  # The last piece of a resized job: Submit is the time of the resize.
    elif eligible is not None:
        eligible = max(submit, eligible if start is None else min(eligible, start))

    allocation = _parse_allocation(row)
    return Job(
        job_id=job_id,
        submit=submit,
        request=_parse_request(row, allocation),
        state=state,
        eligible=eligible,
        start=start,
        end=end,
        allocation=Allocation() if start is None else allocation,
        priority=_number(row, parse_count, "Priority"),
        array_id=array_id,
        array_task=array_task,
    )


def _parse_ids(row: Row) -> tuple[int, int | None, int | None]:
    column = "JobID" if "jobid" in row else "JobIDRaw"
    match = _JOB_ID.fullmatch(row[column.lower()])
    if not match:
        raise ValueError(f"{column} must be a job id, not {row[column.lower()]!r}")
    base, task, component = match.groups()
    job_id = _number(row, parse_count, "JobIDRaw") or int(base) + int(component or 0)
    return (job_id, int(base), int(task)) if task else (job_id, None, None)


def _parse_state(text: str) -> State:
    try:
        return State(text.partition(" ")[0].rstrip("+").upper())
    except ValueError:
        raise ValueError(f"State must be one of Slurm's job states, not {text!r}") from None


def _parse_time(row: Row, column: str, zone: tzinfo | None, not_before: int | None) -> int | None:
    """Of a local time that comes twice as daylight saving ends, the first that keeps the order."""
    text = row[column.lower()]
    if text in _NO_TIME:
        return None
    if text.isascii() and text.isdigit() and int(text) < MAX_NUMBER:
        return int(text) or None
    try:
        if not _DATE_AND_TIME.fullmatch(text):
            raise ValueError
        moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=moment.tzinfo or zone)
        seconds = int(moment.timestamp())
        if not_before is not None and seconds < not_before:
            return max(seconds, int(moment.replace(fold=1).timestamp()))
    except (ValueError, OverflowError):
        raise ValueError(
            f"{column} must be a time like 2025-01-31T08:00:00 or Unix seconds, not {text!r}"
        ) from None
    return seconds


def _had_no_nodes(row: Row, state: State) -> bool:
    """Whether a job whose Start equals its End never ran. Slurm writes some such jobs so."""
    if "nodelist" in row:
        return row["nodelist"] in ("", "None assigned")
    if "alloctres" in row:
        return not row["alloctres"]
    return state in (State.CANCELLED, State.DEADLINE, State.REVOKED)


def _parse_allocation(row: Row) -> Allocation:
    return Allocation(
        cpus=_number(row, parse_count, "AllocCPUS", "NCPUS") or _tres(row, "AllocTRES", "cpu"),
        nodes=_number(row, parse_count, "AllocNodes", "NNodes") or _tres(row, "AllocTRES", "node"),
        gpu_type=count_gpus(row.get("alloctres", ""))[1],
    )


def _parse_request(row: Row, given: Allocation) -> Request:
    cpus = _number(row, parse_count, "ReqCPUS") or _tres(row, "ReqTRES", "cpu") or given.cpus
    nodes = _number(row, parse_count, "ReqNodes") or _tres(row, "ReqTRES", "node") or given.nodes
    # An exclusive job is given GPUs that it never asked for, so AllocTRES is the last resort.
    gpu_columns = ("reqtres", "reqgres") if row.get("reqtres") else ("reqgres", "alloctres")
    gpu_lists = [row[name] for name in gpu_columns if row.get(name)]
    gpus, gpu_type = next((found for text in gpu_lists if (found := count_gpus(text))[0]), (0, ""))

    def total_memory(text: str) -> int:
        """Before Slurm 21.08, ReqMem ends in `c` for each CPU or `n` for each node."""
        factor = {"c": cpus, "n": nodes}.get(text[-1])
        return parse_megabytes(text.rstrip("cn?")) * (factor or 1)

    return Request(
        user=row.get("user") or row.get("uid", ""),
        partition=row.get("partition", ""),
        time_limit=_number(row, parse_duration, "Timelimit")
        or _number(row, _parse_minutes, "TimelimitRaw"),
        cpus=cpus,
        nodes=nodes,
        gpus=_bounded(gpus) if gpu_lists else None,
        gpu_type=gpu_type,
        memory_mb=_tres(row, "ReqTRES", "mem") or _number(row, total_memory, "ReqMem"),
        account=row.get("account", ""),
        qos=row.get("qos", ""),
        name=row.get("jobname", ""),
        work_dir=row.get("workdir", ""),
    )


def _parse_minutes(text: str) -> int | None:
    return int(text) * MINUTE if text.isdigit() else parse_duration(text)


def _tres(row: Row, column: str, resource: str) -> int | None:
    parse = parse_megabytes if resource == "mem" else parse_count
    return _number(row, lambda text: parse(parse_tres(text).get(resource, "0")), column)


def _number(row: Row, parse: Callable[[str], int | None], *columns: str) -> int | None:
    """The first value above zero among `columns`."""
    for column in columns:
        if text := row.get(column.lower()):
            try:
                if number := parse(text):
                    return _bounded(number)
            except (ValueError, OverflowError) as error:
                raise ValueError(f"{column}: {error}") from None
    return None


def _bounded(number: int) -> int:
    if number >= MAX_NUMBER:
        raise ValueError(f"a number must be below {MAX_NUMBER:,}, not {number}")
    return number
