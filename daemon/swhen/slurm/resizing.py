"""What resizing asks of Slurm between polls. Each function raises SlurmError if its call fails."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from swhen.jobs.hosts import expand_hosts
from swhen.jobs.job import Request
from swhen.jobs.resizing import NO_LIMITS
from swhen.jobs.units import parse_count, parse_duration, parse_megabytes, parse_tres
from swhen.slurm import scontrol
from swhen.slurm.command import SlurmError, new_terminator, run, split_table

MERGE_CRASHES = (25, 11)
"""From this release slurmctld dies of merging a job that has no licences: see docs/resizing.md."""
_GRES_COLUMNS = ("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task")
_COLUMNS = (
    *("JobID", "ArrayTaskID", "State", "UserName", "Account", "Partition", "QOS", "Name"),
    *("SubmitTime", "StartTime", "TimeLimit", "NumNodes", "NumCPUs", "Nice", "Reservation"),
    *("OverSubscribe", "MinMemory", "admin_comment", *_GRES_COLUMNS),
    *("NodeList", "BatchHost", "tres-alloc"),
)
_UNSET = ("", "N/A", "(null)")
_IDLE = ("idle", "planned", "idle-")
"""The last two are idle nodes for which backfill has a later job in mind."""


class TaskLayout(NamedTuple):
    """What decides whether a job can grow."""

    has_gres: bool = False
    has_reservation: bool = False
    is_exclusive: bool = False
    has_all_memory: bool = False


class JobAllocation(NamedTuple):
    """A job, and what it holds at this moment."""

    job_id: int
    state: str
    request: Request
    """Its CPUs and nodes are those that it has now."""
    submit: int
    start: int | None
    nice: int
    admin_comment: str
    shape: TaskLayout = TaskLayout()
    is_array: bool = False
    hosts: tuple[str, ...] = ()
    """The batch host comes first, since it cannot be given back."""
    tres: Mapping[str, int] = {}
    """What it counts against limits."""

    @property
    def nodes(self) -> int:
        return self.request.nodes or 0

    @property
    def is_running(self) -> bool:
        return self.state == "RUNNING"

    def limit_left(self, now: float) -> float:
        return max(0, (self.start or now) + (self.request.time_limit or math.inf) - now)


class SlurmResizeConfig(NamedTuple):
    """What slurm.conf allows."""

    permits_expansion: bool
    permits_shrinking: bool
    exclusive_means_gres: bool
    gives_whole_nodes: bool
    counts_memory: bool
    binds_cores: bool
    can_raise: bool
    """Under priority/basic a change of nice overflows a job's priority, and lifts a hold."""
    missing_right: str
    """A sentence if this process may not cancel and raise others' jobs."""
    merge_crashes: bool = False


def read_resize_config(timeout: float) -> SlurmResizeConfig:
    config = scontrol.read_config(timeout)
    parameters = config.get("SchedulerParameters", "").lower()
    selector, tasks = config["SelectType"], config.get("TaskPlugin", "")
    return SlurmResizeConfig(
        permits_expansion="permit_job_expansion" in parameters,
        permits_shrinking="disable_job_shrink" not in parameters,
        exclusive_means_gres=selector == "select/cons_tres"
        and config.get("GresTypes", "") not in _UNSET,
        gives_whole_nodes=selector == "select/linear",
        counts_memory="MEMORY" in config.get("SelectTypeParameters", "").upper(),
        binds_cores="affinity" in tasks or "cgroup" in tasks,
        can_raise=config["PriorityType"] == "priority/multifactor",
        missing_right=scontrol.unless_privileged("Slurm withholds others' jobs", config, timeout),
        merge_crashes=_release(config["SLURM_VERSION"]) >= MERGE_CRASHES,
    )


def read_idle_nodes(timeout: float) -> frozenset[str]:
    """Those on which nothing runs and that are in service."""
    sinfo = ["sinfo", "--all", "--local", "--Node", "--noheader", "--format=%N %T"]
    rows = (line.partition(" ") for line in run(sinfo, timeout).splitlines())
    return frozenset(name for name, _, state in rows if state.strip() in _IDLE)


def find_allocation(job_id: int, timeout: float) -> JobAllocation | None:
    """None unless the job is pending or holds nodes."""
    try:
        found = read_allocations(timeout, f"--jobs={job_id}")
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return None
        raise
    return next((each for each in found if each.job_id == job_id), None)


def read_allocations(timeout: float, *filters: str) -> list[JobAllocation]:
    end = new_terminator()
    columns = (*_COLUMNS, "Exclusive") if _has_exclusive_column(timeout) else _COLUMNS
    fields = ",".join(f"{column}:{end}" for column in columns)
    squeue = ["squeue", "--all", "--local", "--noheader", f"--Format={fields}", *filters]
    try:
        return [_allocation(row) for row in split_table(run(squeue, timeout), end, columns)]
    except ValueError as error:
        raise SlurmError(f"squeue's output is not as expected: {error}") from error


@cache
def _has_exclusive_column(timeout: float) -> bool:
    """squeue has one from 26.05, when OverSubscribe is NO for plain jobs too."""
    return _release(run(["scontrol", "--version"], timeout).split()[-1]) >= (26, 5)


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def set_nice(job_id: int, nice: int, timeout: float) -> None:
    run(["scontrol", "update", f"jobid={job_id}", f"nice={nice}"], timeout)


def cancel(job_id: int, timeout: float) -> None:
    run(["scancel", str(job_id)], timeout)


def _allocation(row: Mapping[str, str]) -> JobAllocation:
    hosts = () if row["nodelist"] in _UNSET else expand_hosts(row["nodelist"])
    return JobAllocation(
        job_id=int(row["jobid"]),
        state=row["state"],
        request=Request(
            user=row["username"],
            partition=row["partition"],
            time_limit=None if row["timelimit"] in NO_LIMITS else parse_duration(row["timelimit"]),
            cpus=parse_count(row["numcpus"]),
            nodes=parse_count(row["numnodes"].partition("-")[0]),
            account="" if row["account"] in _UNSET else row["account"],
            qos="" if row["qos"] in _UNSET else row["qos"],
            name=row["name"],
        ),
        submit=int(row["submittime"]),
        start=int(row["starttime"]) if row["starttime"].isdigit() else None,
        nice=int(row["nice"]),
        admin_comment=row["admin_comment"],
        shape=TaskLayout(
            has_gres=any("gres" in row[name] or "gpu" in row[name] for name in _GRES_COLUMNS),
            has_reservation=row["reservation"] not in _UNSET,
            is_exclusive=row["exclusive"] in ("NODE", "TOPO")
            if "exclusive" in row
            else row["oversubscribe"] == "NO",
            has_all_memory=row["minmemory"] == "0",
        ),
        is_array=row["arraytaskid"] not in _UNSET,
        hosts=tuple(sorted(hosts, key=lambda host: host != row["batchhost"])),
        tres={
            name: parse_megabytes(amount) if name == "mem" else parse_count(amount)
            for name, amount in parse_tres(row["tres-alloc"]).items()
        },
    )
