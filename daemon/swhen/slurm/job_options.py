"""From slurmctld's record of a job back to the options that it was submitted with."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from swhen.jobs.site import Partition
from swhen.jobs.submission import Submission
from swhen.jobs.units import parse_count, parse_megabytes, parse_tres
from swhen.slurm.gres import parse_gres

_GPU_FIELDS = {
    "TresPerJob": "gpus",
    "TresPerNode": "gpus_per_node",
    "TresPerTask": "gpus_per_task",
    "TresPerSocket": "gpus_per_socket",
}
_GRES_FIELDS = {"TresPerNode": "gres", "TresPerTask": "gres_per_task"}
_UNSET = ("", "(null)", "N/A", "*")
_PER_CPU = 2**63


@lru_cache(4096)
def parse_options(options: str, is_pending: bool, is_most_guessed: bool = False) -> Submission:
    """From `JobDetails.options`, defaults and all. Raises ValueError or KeyError.

    `is_most_guessed` says that Slurm may show its estimate of the nodes as the most, too.
    """
    words = options.replace("NtasksPerTRES:", "NtasksPerTRES=").split()
    pairs = (word.partition("=")[::2] for word in reversed(words))
    fields = {name: value for name, value in pairs if value not in _UNSET}
    *_, cores, threads = fields["ReqB:S:C:T"].split(":")
    # Before 26.05, OverSubscribe tells both.
    sharing = fields.get("Exclusive") or fields["OverSubscribe"].replace("NO", "NODE")
    gres, is_all_held = _gres(fields)
    unmodelled = {
        f"--exclusive={sharing.lower()}": sharing in ("USER", "MCS", "TOPO"),
        "--oversubscribe": fields["OverSubscribe"] == "YES",
        "--core-spec": "CoreSpec" in fields,
        "--thread-spec": "ThreadSpec" in fields,
        "--switches": "Switches" in fields,
        "--segment": "SegmentSize" in fields,
        "--nodes": bool({",", ":"} & set(fields["NumNodes"])),
        "--gpus": not is_all_held,
    }
    submission = Submission(
        is_exclusive=sharing in ("NODE", "TOPO"),
        constraint=fields.get("Features", ""),
        prefer=fields.get("Prefer", ""),
        nodelist=fields.get("ReqNodeList", ""),
        exclude=fields.get("ExcNodeList", ""),
        licenses=fields.get("Licenses", ""),
        sockets_per_node=_number(fields.get("Socks/Node", "")),
        cores_per_socket=_number(cores),
        threads_per_core=_number(threads),
        tmp_mb=parse_megabytes(fields["MinTmpDiskNode"]) or None,
        is_contiguous=fields["Contiguous"] in ("1", "YES"),
        unmodelled=tuple(name for name, is_given in unmodelled.items() if is_given),
    )
    submission = submission._replace(**_tasks(fields, is_pending, is_most_guessed), **gres)
    return submission._replace(**_memory(fields, submission))


def without_defaults(asked: Submission, partitions: list[Partition]) -> Submission:
    """slurmctld writes in the defaults of the partition that it tried last. Take them out."""
    for rules in partitions:
        if rules.is_exclusive and asked.is_exclusive:
            asked = asked._replace(is_exclusive=False)
        if rules.cpus_per_gpu and asked.cpus_per_gpu == rules.cpus_per_gpu:
            asked = asked._replace(cpus_per_gpu=None)
            if asked.cpus_per_task == rules.cpus_per_gpu * (asked.gpus_per_task or 0):
                asked = asked._replace(cpus_per_task=None)
        memory = asked.memory_per_cpu_mb, asked.memory_per_node_mb or None
        if asked.memory_per_gpu_mb:
            if asked.memory_per_gpu_mb == rules.memory_per_gpu_mb:
                asked = asked._replace(memory_per_gpu_mb=None)
        elif memory == (rules.memory_per_cpu_mb, rules.memory_per_node_mb):
            asked = asked._replace(memory_per_cpu_mb=None, memory_per_node_mb=None)
    return asked


def count_gpus_asked(asked: Submission, nodes: int) -> int:
    tasks = asked.tasks or nodes * (asked.tasks_per_node or 1)
    of_several_types = sum(item.amount for item in parse_gres(asked.gres) if item.name == "gpu")
    return (
        asked.gpus
        or (asked.gpus_per_node or of_several_types) * nodes
        or (asked.gpus_per_task or 0) * tasks
        or (asked.gpus_per_socket or 0) * (asked.sockets_per_node or 1) * nodes
        or (-(-tasks // asked.tasks_per_gpu) if asked.tasks_per_gpu else 0)
    )


def _tasks(fields: Mapping[str, str], is_pending: bool, is_most_guessed: bool) -> dict[str, Any]:
    """A pending job's NumNodes starts with an estimate, so the least comes from its TRES."""
    sizes = re.split("[-,]", fields["NumNodes"].partition(":")[0])
    shown, most = sizes[0], sizes[-1] if len(sizes) > 1 else ""
    least = parse_count(shown)
    if is_pending:
        least = parse_count(parse_tres(fields.get("ReqTRES") or fields["TRES"]).get("node", "1"))
    max_nodes = max(least, parse_count(most)) if most else None if is_pending else least
    if is_most_guessed and most == shown and (least == 1 or parse_count(shown) > least):
        max_nodes = None
    per_node, _, per_socket, per_core = map(_number, fields["NtasksPerN:B:S:C"].split(":"))
    per_gpu = _number(fields.get("NtasksPerTRES", ""))
    cpus_per_task = _number(fields.get("CPUs/Task", "")) or 1
    per_task = {item.name for item in parse_gres(fields.get("TresPerTask", ""))}
    tasks = _number(fields.get("NumTasks", ""))
    if tasks == least * (per_node or 1) and not (per_gpu or per_task - {"cpu"}):
        tasks = None  # It is what Slurm shows for a job that names none.
    tasks = tasks and max(tasks, least)
    cpus, min_cpus = parse_count(fields["NumCPUs"].partition("-")[0]), int(fields["MinCPUsNode"])
    return {
        "nodes": least if max_nodes or least > 1 else None,
        "max_nodes": max_nodes,
        "tasks": tasks,
        "tasks_per_node": per_node,
        "tasks_per_socket": per_socket,
        "tasks_per_core": per_core,
        "tasks_per_gpu": per_gpu,
        "cpus_per_task": cpus_per_task if cpus_per_task > 1 or "cpu" in per_task else None,
        "cpus_per_gpu": _per_gpu(fields, "CpusPerTres"),
        "min_cpus_per_node": min_cpus if min_cpus > cpus_per_task * (per_node or 1) else None,
        "overcommits": cpus < (tasks or (per_node or 0) * least),
    }


def _memory(fields: Mapping[str, str], asked: Submission) -> dict[str, Any]:
    per_cpu = parse_megabytes(fields.get("MinMemoryCPU", "0"))
    per_node = parse_megabytes(fields.get("MinMemoryNode", "0"))
    # From 24.11 it has this name beside any MemPerTres, and then keeps its mark of being for a CPU.
    if (either := parse_megabytes(fields.get("MinMemoryTRES", "0"))) >= _PER_CPU:
        tres = parse_tres(fields["ReqTRES"])
        per_cpu = parse_megabytes(tres["mem"]) // parse_count(tres["cpu"])
    elif either and either == _per_gpu(fields, "MemPerTres"):
        # A partition's default is shown here too, so only the total tells if the job has its own.
        tres = parse_tres(fields["ReqTRES"])
        total, nodes = parse_megabytes(tres["mem"]), parse_count(tres["node"])
        per_node = 0 if total == either * count_gpus_asked(asked, nodes) else total // nodes
    elif either:
        per_node = either
    # A partition's default for GPUs lacks this prefix. Beside the job's own, others are defaults.
    if fields.get("MemPerTres", "").startswith("gres"):
        per_cpu = per_node = 0
    if per_cpu:
        return {"memory_per_cpu_mb": per_cpu}
    if not per_node and (per_gpu := _per_gpu(fields, "MemPerTres")):
        return {"memory_per_gpu_mb": per_gpu}
    return {"memory_per_node_mb": per_node}


def _gres(fields: Mapping[str, str]) -> tuple[dict[str, Any], bool]:
    """The fields for GPUs and other GRES, and whether they hold all that was asked for."""
    found: dict[str, Any] = {}
    is_all_held = True
    for column, field in _GPU_FIELDS.items():
        items = [i for i in parse_gres(fields.get(column, "")) if i.amount and i.name != "cpu"]
        gpus = [item for item in items if item.name == "gpu"]
        if len(gpus) == 1:
            found |= {field: gpus[0].amount, "gpu_type": gpus[0].type or found.get("gpu_type", "")}
            items.remove(gpus[0])
        if column in _GRES_FIELDS:
            found[_GRES_FIELDS[column]] = ",".join(f"{i.label}:{i.amount}" for i in items)
        elif items:
            found.setdefault(field, sum(item.amount for item in gpus) or None)
            is_all_held = False
    return found, is_all_held


def _per_gpu(fields: Mapping[str, str], name: str) -> int | None:
    return next((i.amount for i in parse_gres(fields.get(name, "")) if i.name == "gpu"), None)


def _number(text: str) -> int | None:
    return (int(text) or None) if text.isdigit() else None
