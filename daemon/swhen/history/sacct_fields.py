"""From one row of sacct's fields to a job. The readers of other formats make such rows too.

Theirs may have a few fields that sacct lacks: `wait`, `gpus`, `gputype`, `arrayid`, `arraytask`,
`companionof`, and `ran`, an Elapsed that is known to be Slurm's own, which leaves out the time
spent suspended.
"""

import re
import time
from collections.abc import Set
from datetime import tzinfo
from functools import lru_cache

from swhen.history.readers.amounts import Row, first_number, parse_amounts
from swhen.history.readers.submit_line import accounted_submission, with_gpus
from swhen.history.readers.times import MAX_TIME, parse_time
from swhen.jobs.job import Allocation, Job, Request, State
from swhen.jobs.resizing import COMPANION_NAME, main_job
from swhen.jobs.submission_bounds import MAX_HOSTS, count_hosts
from swhen.jobs.units import DAY, parse_count, parse_duration

FIELDS = (
    "JobID,JobIDRaw,User,Account,Partition,QOS,Submit,Eligible,Start,End,Suspended,Timelimit,"
    "ReqCPUS,ReqNodes,NCPUS,NNodes,ReqTRES,AllocTRES,NodeList,Priority,State,WorkDir,JobName"
)
"""The fields that swhen learns from, as sacct's `--format` takes them."""
OPTION_FIELDS = "Constraints,SubmitLine,AdminComment"
"""These tell a job's options, and whether it is a companion. They often hold `|`, so they need
another delimiter."""
SACCT_COMMAND = f"SLURM_TIME_FORMAT=%s sacct -aXDP -S now-52weeks -o {FIELDS}"

_JOB_ID = re.compile(r"(\d{1,12})(?:_(\d{1,12})|_\[.*|\+(\d{1,6}))?", re.ASCII)
_STEP_ID = re.compile(r"\d+(?:[_+]\d+)?\.\w+(?:\+\d+)?", re.ASCII)
_HOST_LIST = re.compile(r"[\w.,\[\]-]+", re.ASCII)
_OTHER_STATE_NAMES = {
    State.PENDING: "PD QUEUED WAITING HELD REQUEUE_HOLD REQUEUE_FED RESV_DEL_HOLD SPECIAL_EXIT",
    State.RUNNING: "R CG CF COMPLETING CONFIGURING SIGNALING STAGE_OUT",
    State.SUSPENDED: "S STOPPED",
    State.COMPLETED: "CD COMPLETE PASS PASSED SUCCESS SUCCEEDED",
    State.CANCELLED: "CA CANCELED KILLED",
    State.FAILED: "F FAIL LAUNCH_FAILED",
    State.TIMEOUT: "TO TIMED_OUT",
    State.NODE_FAIL: "NF",
    State.PREEMPTED: "PR",
    State.OUT_OF_MEMORY: "OOM",
    State.REQUEUED: "RQ",
}
_STATES = {
    name: state for state in State for name in (state, *_OTHER_STATE_NAMES.get(state, "").split())
}
_FAR_AHEAD = 3650 * DAY
"""Training looks back from the last submission, so one mistyped year would hide all other jobs."""
_STATED_BY = {
    "eligible": {"eligible"},
    "state": {"state"},
    "start": {"nodelist", "alloctres"},
    "user": {"user"},
    "cpus": {"reqcpus", "reqtres"},
    "nodes": {"reqnodes", "reqtres"},
    "gpus": {"gpus", "reqgres", "reqtres"},
    "memory_mb": {"reqtres"},
    "companion_of": {"admincomment", "companionof"},
}


def is_step(row: Row) -> bool:
    return bool(_STEP_ID.fullmatch(row.get("jobid") or row.get("jobidraw", "")))


def guessed_fields(columns: Set[str]) -> frozenset[str]:
    """The fields of a job that `parse_job` works out from others, given only these columns."""
    return frozenset(field for field, stating in _STATED_BY.items() if not stating & columns)


def parse_job(row: Row, zone: tzinfo | None, day_first: bool | None = None) -> Job:
    """Raises ValueError, naming the column, for a value that makes no sense."""

    def moment(column: str, not_before: int | None) -> int | None:
        text = row.get(column.lower(), "")
        try:
            seconds = parse_time(text, zone, day_first, not_before)
        except ValueError as error:
            raise type(error)(f"{column} {error}, not {text!r}") from None
        return None if seconds == 0 and not_before else seconds

    job_id, array_id, array_task = _parse_ids(row)
    submit = moment("Submit", None)
    if submit is None:
        raise ValueError(f"Submit must be a time, not {row['submit']!r}")
    if submit > time.time() + _FAR_AHEAD:
        raise ValueError(f"Submit must not be years ahead, as {row['submit']!r} is")
    eligible = moment("Eligible", submit) if "eligible" in row else submit
    start = moment("Start", eligible or submit)
    end = moment("End", start or submit)
    if start is not None and end is not None:
        end -= _time_suspended(row, end - start)
    else:
        start, end = _from_durations(row, submit, eligible, start, end)
    state = _parse_state(row["state"]) if row.get("state") else _infer_state(row, start, end)

    if state is State.PENDING or (start == end and _had_no_nodes(row, state)):
        start = None
    if not state.is_over:
        end = None
    if start is not None and end is not None and end < start:
        spelt = row.get("end", end), row.get("start", start)
        raise ValueError("End ({}) must not be before Start ({})".format(*spelt))
    if start is not None and start < submit:
        eligible = None  # The last piece of a resized job: Submit is the time of the resize.
    elif start is None and end is None and state.is_over:
        eligible = None  # When it left the queue is not known, so it cannot be counted there.
    elif eligible is not None:
        eligible = max(submit, eligible if start is None else min(eligible, start))

    amounts, allocation = parse_amounts(row)
    request = Request(
        user=row.get("user") or row.get("uid", ""),
        partition=row.get("partition", ""),
        account=row.get("account", ""),
        qos=row.get("qos", ""),
        name=row.get("jobname", ""),
        work_dir=row.get("workdir", ""),
        **amounts,
    )
    submission = None
    if row.get("submitline") or row.get("constraints"):
        options = row.get("submitline", ""), row.get("constraints", "")
        if submission := accounted_submission(*options, request, _component(row)):
            request = with_gpus(request, submission)
    return Job(
        job_id=job_id,
        submit=submit,
        request=request,
        state=state,
        eligible=eligible,
        start=start,
        end=end,
        allocation=Allocation() if start is None else _with_nodes(allocation, row),
        priority=first_number(row, parse_count, "Priority"),
        array_id=array_id,
        array_task=array_task,
        submission=submission,
        companion_of=_companion_of(row),
    )


def _companion_of(row: Row) -> int | None:
    """Anyone can give a job the name, so it counts only in a log that could not show the mark."""
    if "admincomment" in row:
        return main_job(row["admincomment"])
    if "companionof" in row:
        return first_number(row, parse_count, "CompanionOf")
    return 0 if row.get("jobname") == COMPANION_NAME else None


def _component(row: Row) -> int | None:
    offset = row.get("jobid", "").partition("+")[2] or row.get("hetjoboffset", "")
    return int(offset) if offset.isdecimal() and len(offset) < 7 else None


def _with_nodes(allocation: Allocation, row: Row) -> Allocation:
    """A list that is cut short, or is no list, leaves them unknown."""
    hosts = row.get("nodelist") or row.get("allocatednodelist", "")
    return allocation._replace(node_list=hosts) if _is_host_list(hosts) else allocation


@lru_cache(maxsize=4096)
def _is_host_list(text: str) -> bool:
    try:
        return bool(_HOST_LIST.fullmatch(text)) and count_hosts(text) <= MAX_HOSTS
    except ValueError:
        return False


def _parse_ids(row: Row) -> tuple[int, int | None, int | None]:
    column = "JobID" if "jobid" in row else "JobIDRaw"
    match = _JOB_ID.fullmatch(row[column.lower()])
    if not match:
        raise ValueError(f"{column} must be a job id, not {row[column.lower()]!r}")
    base, task, component = match.groups()
    job_id = first_number(row, parse_count, "JobIDRaw") or int(base) + int(component or 0)
    if task:
        return job_id, int(base), int(task)
    if row.get("arraytask") and row.get("arrayid") != "0":
        array_id = first_number(row, parse_count, "ArrayID") or job_id
        return job_id, array_id, first_number(row, parse_count, "ArrayTask") or 0
    return job_id, None, None


@lru_cache(maxsize=256)
def _parse_state(text: str) -> State:
    name = text.upper().partition(" BY")[0].strip().replace(" ", "_")
    if name.endswith("+"):  # Cut short to fit its column.
        states = {state for state in State if state.startswith(name[:-1].rstrip("_"))}
        name = states.pop() if len(states) == 1 else name
    if name not in _STATES:
        raise ValueError(f"State must be one of Slurm's job states, not {text!r}")
    return _STATES[name]


def _infer_state(row: Row, start: int | None, end: int | None) -> State:
    if end is None and start is None:
        return State.UNKNOWN if _duration(row, "Elapsed") else State.PENDING
    if end is None:
        return State.RUNNING
    if start is None:
        return State.CANCELLED
    if row.get("exitcode", "").strip("0:."):
        return State.FAILED
    if start == end and _had_no_nodes(row, State.CANCELLED):
        return State.CANCELLED
    return State.COMPLETED if row.get("exitcode") else State.UNKNOWN


def _time_suspended(row: Row, span: int) -> int:
    """What to take off the end, so that the job lasts as long as it ran.

    A piece of a resized job keeps its end, by which the next piece is found.
    """
    if row.get("state") == State.RESIZING:
        return 0
    ran = _duration(row, "Ran")
    seconds = span - ran if ran else _duration(row, "Suspended") or 0
    return seconds if 0 < seconds < span else 0


def _from_durations(
    row: Row, submit: int, eligible: int | None, start: int | None, end: int | None
) -> tuple[int | None, int | None]:
    """Fills in a start or an end from the wait and the run time."""
    elapsed = _duration(row, "Elapsed")
    if "start" not in row:
        if (wait := _duration(row, "Wait")) is not None:
            start = submit + wait
        elif end is not None and elapsed is not None:
            start = end - elapsed
        elif (wait := _duration(row, "Planned")) is not None:
            start = (eligible or submit) + wait
    has_ended = "end" not in row or row.get("state")
    if end is None and start is not None and elapsed is not None and has_ended:
        end = start + elapsed
    if not all(0 <= each < MAX_TIME for each in (start or 0, end or 0)):
        raise ValueError("the wait and the run time must be in seconds, and these are too long")
    return start, end


def _duration(row: Row, column: str) -> int | None:
    try:
        return parse_duration(row.get(column.lower(), ""))
    except ValueError as error:
        raise ValueError(f"{column}: {error}") from None


def _had_no_nodes(row: Row, state: State) -> bool:
    """Whether a job whose Start equals its End never ran. Slurm writes some such jobs so."""
    if "nodelist" in row:
        return row["nodelist"] in ("", "None assigned")
    if "alloctres" in row:
        return not row["alloctres"]
    return state in (State.CANCELLED, State.DEADLINE, State.REVOKED)
