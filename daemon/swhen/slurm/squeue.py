"""squeue's command line, and its output as records."""

from collections.abc import Mapping

from swhen.jobs.job import Request
from swhen.jobs.units import count_gpus, parse_count, parse_duration, parse_megabytes, parse_tres
from swhen.slurm.command import new_terminator, run, split_table
from swhen.slurm.queue_record import QueueRecord
from swhen.slurm.tolerance import read_each

COLUMNS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "State", "UserName", "Account", "Partition", "QOS"),
    *("SubmitTime", "EligibleTime", "StartTime", "EndTime", "TimeLimit", "PriorityLong"),
    *("NumTasks", "cpus-per-task", "MinCpus", "MinMemory", "NodeList", "tres-alloc"),
    *("tres-per-job", "tres-per-node", "tres-per-task", "WorkDir", "Name"),
    *("Reason", "Dependency", "Reservation", "admin_comment", "HetJobID", "UserID"),
)


def read_records(timeout: float) -> list[QueueRecord]:
    end = new_terminator()
    rows = split_table(run(command(end), timeout), end, COLUMNS)
    return read_each("job", rows, parse_record, lambda row: row["jobid"])


def command(terminator: str) -> list[str]:
    fields = ",".join(f"{column}:{terminator}" for column in COLUMNS)
    return ["squeue", "--all", "--local", "--noheader", "--states=all", f"--Format={fields}"]


def parse_record(row: Mapping[str, str]) -> QueueRecord:
    has_nodes = bool(row["nodelist"])
    return QueueRecord(
        job_id=int(row["jobid"]),
        array_id=_number(row["arrayjobid"]),
        tasks=_text(row["arraytaskid"]),
        state=row["state"],
        request=Request(
            user=row["username"],
            partition=row["partition"],
            time_limit=parse_duration(row["timelimit"]),
            account=_text(row["account"]),
            qos=_text(row["qos"]),
            name=row["name"],
            work_dir=_text(row["workdir"]),
        ),
        requested=_requested_once_started(row) if has_nodes else row["tres-alloc"],
        allocated=row["tres-alloc"],
        node_list=row["nodelist"],
        submit=int(row["submittime"]),
        eligible=_number(row["eligibletime"]),
        start=_number(row["starttime"]),
        end=_number(row["endtime"]),
        priority=_number(row["prioritylong"]),
        reason=row["reason"],
        dependency=_text(row["dependency"]),
        reservation=_text(row["reservation"]),
        admin_comment=_text(row["admin_comment"]),
        het_job_id=_number(row["hetjobid"]),
        user_id=int(row["userid"]),
    )


def _requested_once_started(row: Mapping[str, str]) -> str:
    """squeue shows a job's request only until it starts, so work it out from its options."""
    given = parse_tres(row["tres-alloc"])
    given_cpus, nodes = parse_count(given.get("cpu", "1")), parse_count(given.get("node", "1"))
    tasks = _number(row["numtasks"]) or nodes
    cpus = max(tasks * (_number(row["cpus-per-task"]) or 1), nodes * (_number(row["mincpus"]) or 1))
    cpus = min(cpus, given_cpus)
    memory, least_memory = parse_megabytes(given.get("mem", "0")), parse_megabytes(row["minmemory"])
    if memory == least_memory * given_cpus:  # It was asked for by the CPU.
        memory = least_memory * cpus
    requested = f"cpu={cpus},node={nodes},mem={memory}M"
    for column, factor in (("tres-per-job", 1), ("tres-per-node", nodes), ("tres-per-task", tasks)):
        gpus, kind = count_gpus(row[column])
        if gpus:
            return f"{requested},gres/gpu{kind and ':' + kind}={gpus * factor}"
    return requested


def _number(text: str) -> int | None:
    return (int(text) or None) if text.isdigit() else None


def _text(text: str) -> str:
    return "" if text in ("N/A", "(null)") else text
