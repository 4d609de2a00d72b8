"""Reading the cluster through squeue, sinfo and scontrol, which every site has."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from swhen.jobs.job import Job
from swhen.jobs.site import Site
from swhen.jobs.units import parse_gpus
from swhen.slurm import squeue
from swhen.slurm.command import SlurmError, new_terminator, run, split_table
from swhen.slurm.queue_record import jobs_of
from swhen.slurm.site_description import Node, describe_site

_NODE_COLUMNS = ("NodeList", "PartitionName", "CPUs", "Memory", "Gres", "StateLong")


class CommandReader:
    name = "commands"

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout

    def jobs(self) -> list[Job]:
        end = new_terminator()
        rows = split_table(run(squeue.command(end), self._timeout), end, squeue.COLUMNS)
        try:
            return [job for row in rows for job in jobs_of(squeue.parse_record(row))]
        except ValueError as error:
            raise SlurmError(f"squeue's output is not as expected: {error}") from error

    def site(self) -> Site:
        end = new_terminator()
        fields = ",".join(f"{column}:{end}" for column in _NODE_COLUMNS)
        sinfo = ["sinfo", "--all", "--local", "--Node", "--noheader", f"--Format={fields}"]
        try:
            nodes = _parse_nodes(split_table(run(sinfo, self._timeout), end, _NODE_COLUMNS))
            return describe_site(nodes, self._timeout)
        except (ValueError, KeyError) as error:
            raise SlurmError(f"sinfo's or scontrol's output is not as expected: {error}") from error


def _parse_nodes(rows: Iterable[Mapping[str, str]]) -> list[Node]:
    """sinfo gives a row for each node in each of its partitions."""
    by_name = defaultdict(list)
    for row in rows:
        if row["nodelist"]:
            by_name[row["nodelist"]].append(row)
    return [
        Node(
            partitions=[row["partitionname"] for row in (first, *others)],
            cpus=int(first["cpus"]),
            memory_mb=int(first["memory"]),
            gpus=parse_gpus(first["gres"]),
            state=first["statelong"],
        )
        for first, *others in by_name.values()
    ]
