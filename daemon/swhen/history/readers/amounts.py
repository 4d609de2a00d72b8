"""The time, processors, memory and GPUs in one row of sacct's fields."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from swhen.history.readers.log import MAX_NUMBER
from swhen.jobs.job import Allocation
from swhen.jobs.units import (
    MINUTE,
    count_gpus,
    parse_count,
    parse_duration,
    parse_megabytes,
    parse_tres,
)

Row = Mapping[str, str]
"""A row's values under the lower-case names of their columns."""

_COLUMNS = (
    *("timelimit", "timelimitraw", "reqcpus", "reqnodes", "reqmem", "reqtres", "reqgres", "gpus"),
    *("gputype", "ncpus", "nnodes", "alloccpus", "allocnodes", "alloctres"),
)
_SCOPED_GRES = re.compile(r"PER_(JOB|NODE):(\S*gpu\S*)")


def parse_amounts(row: Row) -> tuple[Mapping[str, Any], Allocation]:
    """What was asked for, as fields of a request, and what was given."""
    return _parse_amounts(tuple(map(row.get, _COLUMNS)))


@lru_cache(maxsize=512)
def _parse_amounts(values: tuple[str | None, ...]) -> tuple[dict[str, Any], Allocation]:
    """Users repeat themselves, so most rows need no parsing."""
    row = {column: text for column, text in zip(_COLUMNS, values, strict=True) if text}
    allocation = _parse_allocation(row)
    return _parse_asked(row, allocation), allocation


def _parse_allocation(row: Row) -> Allocation:
    return Allocation(
        cpus=first_number(row, parse_count, "AllocCPUS", "NCPUS") or _tres(row, "AllocTRES", "cpu"),
        nodes=first_number(row, parse_count, "AllocNodes", "NNodes")
        or _tres(row, "AllocTRES", "node"),
        gpu_type=count_gpus(row.get("alloctres", ""))[1],
    )


def _parse_asked(row: Row, given: Allocation) -> dict[str, Any]:
    cpus = first_number(row, parse_count, "ReqCPUS") or _tres(row, "ReqTRES", "cpu") or given.cpus
    nodes = (
        first_number(row, parse_count, "ReqNodes") or _tres(row, "ReqTRES", "node") or given.nodes
    )
    # An exclusive job is given GPUs that it never asked for, so AllocTRES is the last resort.
    gpu_columns = ("reqtres", "reqgres") if row.get("reqtres") else ("reqgres", "alloctres")
    gpu_lists = [_total_gpus(row, name, nodes or 1) for name in gpu_columns if row.get(name)]
    gpus, gpu_type = next((found for found in gpu_lists if found[0]), (0, ""))
    if row.get("gpus"):
        gpus, gpu_type = first_number(row, parse_count, "GPUs") or 0, row.get("gputype", gpu_type)

    def total_memory(text: str) -> int:
        """Before Slurm 21.08, ReqMem ends in `c` for each CPU or `n` for each node."""
        factor = {"c": cpus, "n": nodes}.get(text[-1])
        return parse_megabytes(text.rstrip("cn?")) * (factor or 1)

    return {
        "time_limit": first_number(row, parse_duration, "Timelimit")
        or first_number(row, _parse_minutes, "TimelimitRaw"),
        "cpus": cpus,
        "nodes": nodes,
        "gpus": _bounded(gpus) if gpu_lists or "gpus" in row else None,
        "gpu_type": gpu_type,
        "memory_mb": _tres(row, "ReqTRES", "mem") or first_number(row, total_memory, "ReqMem"),
    }


def _total_gpus(row: Row, column: str, nodes: int) -> tuple[int, str]:
    """Up to Slurm 17.11, ReqGRES is the job's total and has no type. Later it says what it counts.

    So a type alone marks the text of `--gres`, which is for each node, unless the job got fewer.
    """
    scoped = _SCOPED_GRES.search(text := row[column])
    count, kind = count_gpus(scoped[2] if scoped else text)
    is_per_node = scoped[1] == "NODE" if scoped else kind and "=" not in text
    got_fewer = 0 < count_gpus(row.get("alloctres", ""))[0] < count * nodes
    return count * nodes if is_per_node and not got_fewer else count, kind


def _parse_minutes(text: str) -> int | None:
    return int(text) * MINUTE if text.isdigit() else parse_duration(text)


def _tres(row: Row, column: str, resource: str) -> int | None:
    parse = parse_megabytes if resource == "mem" else parse_count
    return first_number(row, lambda text: parse(parse_tres(text).get(resource, "0")), column)


def first_number(row: Row, parse: Callable[[str], int | None], *columns: str) -> int | None:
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
