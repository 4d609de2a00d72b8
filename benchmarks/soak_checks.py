"""What soak.py holds swhen to. These judge by Slurm's output, with none of swhen's rules."""

import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from swhen.jobs.job import Job

SACCT_FIELDS = "JobIDRaw,JobID,Submit,User,State,End,Start,Partition,NCPUS,NodeList"
_NO_CONTACT = re.compile(
    "Unable to contact slurm controller|Connection re(fused|set)|Socket timed out|Zero Bytes"
    "|Unexpected missing socket|Communication connection failure"
)


class Partition(NamedTuple):
    runs_jobs: bool
    """Whether an ordinary job that is in it can start."""
    takes_jobs: bool


def partitions_in(scontrol: str, drained_nodes: Iterable[str]) -> dict[str, Partition]:
    """From `scontrol -o show partition`, where each has one node."""
    found = {}
    for line in scontrol.splitlines():
        given = dict(word.partition("=")[::2] for word in line.split())
        is_sound = (
            given["MaxTime"] == "UNLIMITED"
            and given["AllowGroups"] == given.get("AllowAccounts") == "ALL"
            and (given.get("AllowQos") == "ALL" or given.get("DenyQos") == "")
            and given["Nodes"] not in ("(null)", *drained_nodes)
        )
        state = given["State"]
        found[given["PartitionName"]] = Partition(
            is_sound and state in ("UP", "DRAIN"), state in ("UP", "DOWN")
        )
    return found


def is_stranded(
    listed: Iterable[str], current: Iterable[str], partitions: Mapping[str, Partition]
) -> bool:
    """It cannot start where it is, and could be put back into one of its own where it can."""
    gone = Partition(False, False)
    return not any(partitions.get(name, gone).runs_jobs for name in current) and any(
        all(partitions.get(name, gone)) for name in listed
    )


def blame(error: str, controller_was_down: bool, error_of_twin: str | None) -> str:
    """Whose fault a failed submission is. Its twin is an array of one, and so is never narrowed."""
    if _NO_CONTACT.search(error):
        return "controller down" if controller_was_down else "swhen"
    return "refused by Slurm" if error == error_of_twin else "swhen"


def differences(sacct: str, stored: Iterable[Job]) -> list[str]:
    """Each job of sacct's must be stored once, and no other, but those that never were eligible.

    sacct has one record for all the tasks of an array that never started; the store has each.
    """

    def row(job: Job) -> tuple[str, ...]:
        head = job.job_id, job.array_task, job.submit, job.request.user, job.state, job.end
        ran = job.start, job.request.partition, job.allocation.cpus, job.allocation.node_list
        return tuple(map(str, head + ran * bool(job.start)))

    theirs = set()
    for line in sacct.splitlines():
        job_id, name, submit, user, state, end, *ran = line.split("|")
        has_run = ran[-1] != "None assigned"
        for task in _tasks_in(name):
            theirs.add((job_id, str(task), submit, user, state.split()[0], end, *ran * has_run))
    ids = {each[0] for each in theirs}
    rows = [row(job) for job in stored if job.queued_at or str(job.job_id) in ids]
    ours = set(rows)
    return [
        *(f"only in sacct: {' '.join(each)}" for each in sorted(theirs - ours)),
        *(f"only in the store: {' '.join(each)}" for each in sorted(ours - theirs)),
        *["the store has a job twice"] * (len(rows) - len(ours)),
    ]


def _tasks_in(name: str) -> Sequence[int | None]:
    """Of a JobID such as 7, 7_2 or 7_[1,3-6%2]."""
    ranges = re.findall(r"[_\[,](\d+)(?:-(\d+))?", name)
    return [n for low, high in ranges for n in range(int(low), int(high or low) + 1)] or [None]


@dataclass
class Usage:
    """Samples of one process, at even steps."""

    megabytes: list[float] = field(default_factory=list)
    files: list[float] = field(default_factory=list)
    threads: list[float] = field(default_factory=list)


def quarters(samples: Sequence[float]) -> list[float]:
    count = len(samples)
    return [statistics.median(samples[n * count // 4 : (n + 1) * count // 4]) for n in range(4)]


def is_flat(samples: Sequence[float], slack: float = 0) -> bool:
    """The first quarter is for caches to fill. The last may be 3% above the second."""
    _, second, _, last = quarters(samples)
    return last <= 1.03 * second + slack
