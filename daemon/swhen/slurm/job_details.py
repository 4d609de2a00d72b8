"""What `scontrol show job` adds to squeue and pyslurm.

Only it tells `-N1 -n4` from `-n4` and memory for a CPU from memory for a node, and only it keeps
the waiting tasks of an array apart. It escapes nothing, so a record counts only if its time of
submission bears a mark that no job's name or comment can be made to hold.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from swhen.jobs.units import parse_duration
from swhen.slurm.command import new_terminator, run

_HEAD = re.compile(
    r"(\d+)(?: ArrayJobId=(\d+) ArrayTaskId=(\S+)(?: ArrayTaskThrottle=(\d+))?)?", re.ASCII
)
_USER = re.compile(r" UserId=\S*\((\d+)\)", re.ASCII)
_STATUS = re.compile(
    r" (Priority|Nice|Account|QOS|JobState|Reason|Dependency|Reboot|TimeLimit|TimeMin"
    r"|SubmitTime|EligibleTime|StartTime|Deadline)=(\S*)"
)
_OPTIONS_START = re.compile(r" ReqNodeList=")
_LATE_OPTION = re.compile(
    r" ((?:CpusPerTres|MemPerTres|TresPer[A-Z][a-z]+|NtasksPerTRES|Switches|SegmentSize)[=:]\S+)"
)


class JobDetails(NamedTuple):
    job_id: int
    user_id: int
    array_id: int | None
    tasks: str
    """Its index in the array, or a list of those that wait in this record, with the throttle."""
    status: Mapping[str, str]
    """The fields that change as it waits, by scontrol's names."""
    options: str
    """The others, as scontrol prints them. Jobs that ask alike have the same."""
    throttle: str = ""
    """As it follows a list of tasks, such as `%5`."""

    def text(self, name: str) -> str:
        return "" if (text := self.status.get(name, "")) == "(null)" else text

    def option(self, name: str) -> str:
        """Empty if it is not shown."""
        return self.options.partition(f" {name}=")[2].partition(" ")[0]

    def number(self, name: str) -> int | None:
        """None for zero, and for any word."""
        return (int(text) or None) if (text := self.status.get(name, "")).isdigit() else None

    def duration(self, name: str) -> int | None:
        return None if (text := self.text(name)) == "N/A" else parse_duration(text)


def read_job_details(timeout: float) -> list[JobDetails]:
    mark = new_terminator()
    command = ["scontrol", "--all", "--local", "--oneliner", "show", "job"]
    return list(parse_job_details(run(command, timeout, time_format=f"%s{mark}"), mark))


def parse_job_details(output: str, mark: str) -> Iterator[JobDetails]:
    """`mark` follows each time in `output`."""
    for record in f"\n{output}".split("\nJobId=")[1:]:
        marked = record.find(mark)
        user = _USER.match(record, max(0, record.rfind(" UserId=", 0, marked)))
        head, start = _HEAD.match(record), _OPTIONS_START.search(record, marked)
        if marked < 0 or not (head and user and start):
            continue
        status = dict(_STATUS.findall(record[user.end() : start.start()].replace(mark, "")))
        # Users' text lies between the two runs of options.
        end = record.find(" Command=", start.end())
        late = max(record.rfind(" WorkDir="), record.rfind(" StdOut="))
        options = " ".join([record[start.start() : end], *_LATE_OPTION.findall(record, late + 1)])
        array_id = int(head[2]) if head[2] else None
        tasks, throttle = head[3] or "", f"%{head[4]}" if head[4] else ""
        yield JobDetails(int(head[1]), int(user[1]), array_id, tasks, status, options, throttle)
