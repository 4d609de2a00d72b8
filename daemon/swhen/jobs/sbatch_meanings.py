"""What each of sbatch's options says about a submission."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from swhen.jobs.arrays import checked_tasks
from swhen.jobs.hosts import fold_hosts
from swhen.jobs.sbatch_gres import parse_gres
from swhen.jobs.submission import NO_LIMIT
from swhen.jobs.submission_bounds import MAX_AMOUNT, MAX_HOSTS, MAX_TEXT, count_hosts
from swhen.jobs.units import MINUTE, parse_duration

Fields = dict[str, Any]
"""A submission's, but `unmodelled` is one option, and `tres` is a list for `gres_fields`."""

IGNORED = """
    acctg-freq autocomplete comment container container-id container-type context cpu-freq error
    export export-file get-user-env gpu-bind gpu-freq help ignore-pbs input kill-on-invalid-dep
    mail-type mail-user mem-bind mem-update no-kill no-requeue oom-kill-step open-mode output
    parsable power profile propagate quiet requeue signal stepmgr test-only tres-bind usage verbose
    version wait wait-all-nodes wckey wrap
""".split()  # noqa: SIM905 - a list would take a line for each
"""These cannot delay a job."""
UNMODELLED = """
    batch bb bbf cluster-constraint consolidate-segments core-spec delay-boot external extra gid
    mcs-label network priority reboot resv-ports segment spread-job spread-segments switches
    thread-spec uid
""".split()  # noqa: SIM905
"""These can, and no field holds them."""
MOMENTS = ("begin", "deadline")

_SIZE = re.compile(r"\+?(\d{1,30})(?:([KMGT])B?)?", re.ASCII | re.IGNORECASE)
_NODE_COUNTS = re.compile(r"(\d{1,5})(?:-(\d{1,5})(?::(0*[1-9]\d{0,4}))?)?", re.ASCII)
_MAX_HOST_FILE = 2**22


def _amount(number: int, least: int = 1) -> int:
    if not least <= number < MAX_AMOUNT:
        raise ValueError(f"it must be from {least:,} to {MAX_AMOUNT - 1:,}, not {number:,}")
    return number


def _number(text: str, least: int = 1) -> int:
    if not re.fullmatch(r"\s*[+-]?\d{1,30}", text, re.ASCII):
        raise ValueError(f"a count must be a number, not {text!r}")
    return _amount(int(text), least)


def _scaled(text: str) -> int:
    factor = {"k": 2**10, "m": 2**20}.get(text[-1:].lower(), 1)
    return (
        _amount(_number(text[:-1]) * factor)
        if factor > 1 and text[:-1].isdigit()
        else _number(text)
    )


def _megabytes(text: str) -> int:
    if not (match := _SIZE.fullmatch(text)):
        whole = ", in whole units" if "." in text else ""
        raise ValueError(f"memory must be a size such as 500M or 4G{whole}, not {text!r}")
    kilobytes = int(match[1]) << 10 * "KMGT".index((match[2] or "M").upper())
    return _amount(-(-kilobytes // 1024), least=0)


def _time(text: str) -> int:
    """Slurm rounds a limit up to whole minutes."""
    if text.lower() not in ("unlimited", "infinite", "-1") and parse_duration(text) is None:
        raise ValueError(f"it must be a time, not {text!r}")
    return _amount(-(-(parse_duration(text) or NO_LIMIT) // MINUTE) * MINUTE, least=0)


def _nodes(text: str) -> Fields:
    if "," not in text and ":" not in text:
        least, *most = map(_scaled, text.split("-", 1))
        if most and most[0] < least:
            raise ValueError(f"a range must rise, not run {text}")
        return {"nodes": least, "max_nodes": most[0] if most else least}
    counts: set[int] = set()
    for part in text.split(","):
        if not (match := _NODE_COUNTS.fullmatch(part)):
            raise ValueError(f"a list must be like 1,2,8 or 2-8:2, not {text!r}")
        if int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"a range must rise, not run {part}")
        counts.update(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    gaps = {"unmodelled": "--nodes"} if len(counts) <= max(counts) - min(counts) else {}
    return {"nodes": _amount(min(counts)), "max_nodes": max(counts), **gaps}


def _gpus(text: str) -> Fields:
    if not re.fullmatch(r"([^:,]+:)?\d+(,([^:,]+:)?\d+)*", text, re.ASCII):
        raise ValueError(f"it must be COUNT or TYPE:COUNT, not {text!r}")
    return _gres(",".join(f"gpu:{item}" for item in text.split(",")))


def _gres(text: str) -> Fields:
    for name, count in parse_gres(text).items():
        if name.partition(":")[0] in ("gpu", "cpu"):
            _amount(count)
    return {"tres": text}


def _tres_per_task(text: str) -> Fields:
    for item in text.split(","):
        if not re.match("cpu[:=]|gres[:/]|license[:/]", item):
            raise ValueError(f"it must list cpu, gres/NAME or license/NAME, not {item!r}")
    return _gres(text)


def _sharing(text: str) -> Fields:
    kind = text.lower()
    if kind in ("user", "mcs", "topo"):
        return {"unmodelled": f"--exclusive={kind}"}
    if kind not in ("", "exclusive", "allocation", "oversubscribe"):
        raise ValueError(f"it must be user, mcs, topo or nothing, not {text!r}")
    return {"is_exclusive": kind != "oversubscribe", "oversubscribes": kind == "oversubscribe"}


def _hint(text: str) -> Fields:
    hints: dict[str, Fields] = {
        "compute_bound": {
            "sockets_per_node": None,
            "cores_per_socket": None,
            "threads_per_core": 1,
        },
        "memory_bound": {"cores_per_socket": 1, "threads_per_core": 1},
        "multithread": {"threads_per_core": None},
        "nomultithread": {"threads_per_core": 1},
    }
    fields: Fields = {}
    for hint in text.lower().split(","):
        if hint not in hints:
            raise ValueError(f"it must be one of {', '.join(hints)}, not {hint!r}")
        fields |= hints[hint]
    return fields


def _node_shape(text: str) -> Fields:
    names = ("sockets_per_node", "cores_per_socket", "threads_per_core")
    parts = [*text.split(":"), "", ""]
    return {
        name: None if part in ("", "*") else _scaled(part.partition("-")[0])
        for name, part in zip(names, parts, strict=False)
    }


def _hosts(field: str, text: str) -> Fields:
    """A list with a slash in it is the name of a file."""
    if "/" in text:
        return _host_file(field, text)
    if "{" in text:  # It names nodes by their feature or their place in the network.
        return {"unmodelled": f"--{field}"}
    hosts = ",".join(text.split())
    if count_hosts(hosts) > MAX_HOSTS:
        raise ValueError(f"it may name at most {MAX_HOSTS:,} nodes")
    return {field: hosts}


def _host_file(field: str, path: str) -> Fields:
    try:
        with Path(path).open(errors="backslashreplace") as file:
            text = file.read(_MAX_HOST_FILE)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    names = list(dict.fromkeys(re.sub(r"#.*|\*\d+", "", text).split()))
    hosts = ",".join(names)
    if not 0 < count_hosts(hosts) <= MAX_HOSTS:
        raise ValueError(f"{path} must name from 1 to {MAX_HOSTS:,} nodes")
    return {field: hosts if len(hosts) <= MAX_TEXT else fold_hosts(names)}


def _field(name: str, parse: Callable[[str], Any] = str) -> Callable[[str], Fields]:
    return lambda text: {name: parse(text)}


def _flag(name: str) -> Callable[[str], Fields]:
    return lambda _: {name: True}


def _unmodelled_with(option: str, *words: str) -> Callable[[str], Fields]:
    return lambda text: {"unmodelled": option} if any(w in text.lower() for w in words) else {}


MEANINGS: dict[str, Callable[[str], Fields]] = {
    "partition": _field("partition"),
    "account": _field("account"),
    "qos": _field("qos"),
    "job-name": _field("name"),
    "chdir": _field("work_dir", lambda text: str(Path(text).absolute())),
    "reservation": _field("reservation"),
    "clusters": _field("clusters"),
    "time": _field("time_limit", _time),
    "time-min": _field("time_min", lambda text: _time(text) or None),
    "nodes": _nodes,
    "use-min-nodes": _flag("uses_min_nodes"),
    "contiguous": _flag("is_contiguous"),
    "ntasks": _field("tasks", _number),
    "ntasks-per-node": _field("tasks_per_node", _number),
    "ntasks-per-socket": _field("tasks_per_socket", _number),
    "ntasks-per-core": _field("tasks_per_core", _number),
    "ntasks-per-gpu": _field("tasks_per_gpu", _number),
    "cpus-per-task": _field("cpus_per_task", _number),
    "cpus-per-gpu": _field("cpus_per_gpu", _number),
    "mincpus": _field("min_cpus_per_node", _number),
    "sockets-per-node": _field("sockets_per_node", _number),
    "cores-per-socket": _field("cores_per_socket", _number),
    "threads-per-core": _field("threads_per_core", _number),
    "extra-node-info": _node_shape,
    "hint": _hint,
    "overcommit": _flag("overcommits"),
    "exclusive": _sharing,
    "oversubscribe": lambda _: _sharing("oversubscribe"),
    "mem": _field("memory_per_node_mb", _megabytes),
    "mem-per-cpu": _field("memory_per_cpu_mb", _megabytes),
    "mem-per-gpu": _field("memory_per_gpu_mb", _megabytes),
    "tmp": _field("tmp_mb", lambda text: _megabytes(text) or None),
    "gres": _gres,
    "gpus": _gpus,
    "gpus-per-node": _gpus,
    "gpus-per-socket": _gpus,
    "gpus-per-task": _gpus,
    "tres-per-task": _tres_per_task,
    "gres-flags": _unmodelled_with("--gres-flags", "enforce-binding", "one-task-per-sharing"),
    "distribution": _unmodelled_with("--distribution", "arbitrary"),
    "constraint": _field("constraint"),
    "prefer": _field("prefer"),
    "nodelist": lambda text: _hosts("nodelist", text),
    "nodefile": lambda text: _host_file("nodelist", text),
    "exclude": lambda text: _hosts("exclude", text),
    "licenses": _field("licenses"),
    "resources": _field("resources"),
    "hold": _flag("is_held"),
    "dependency": _field("dependency"),
    "array": _field("array", checked_tasks),
    "nice": _field("nice", lambda text: _number(text or "100", 3 - MAX_AMOUNT) or None),
}
