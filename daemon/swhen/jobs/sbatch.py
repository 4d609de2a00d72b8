"""sbatch's options, from a script's #SBATCH lines, the environment and the command line.

Later ones win, in that order. Options that do not bear on the wait are accepted and ignored.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch_syntax import SbatchOption, split_options
from swhen.jobs.submission import NO_LIMIT, Submission
from swhen.jobs.units import count_gpus, parse_count, parse_duration, parse_megabytes

_Fields = dict[str, Any]
_MAX_AMOUNT = 2**31
_VARIABLES = {
    "SBATCH_PARTITION": "partition",
    "SBATCH_TIMELIMIT": "time",
    "SBATCH_ACCOUNT": "account",
    "SBATCH_QOS": "qos",
    "SBATCH_JOB_NAME": "job-name",
    "SBATCH_GRES": "gres",
    "SBATCH_GPUS": "gpus",
    "SBATCH_GPUS_PER_NODE": "gpus-per-node",
    "SBATCH_GPUS_PER_TASK": "gpus-per-task",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_MEM_PER_CPU": "mem-per-cpu",
    "SBATCH_RESERVATION": "reservation",
    "SBATCH_CONSTRAINT": "constraint",
    "SBATCH_EXCLUSIVE": "exclusive",
}


def parse_submission(arguments: Sequence[str], environment: Mapping[str, str]) -> Submission:
    """`arguments` are as for sbatch: options, and then perhaps a script and its own arguments."""
    options, rest = split_options(arguments)
    if ":" in rest:
        return Submission(is_heterogeneous=True)
    if {"mem", "mem-per-cpu"} <= {option.name for option in options}:
        raise SwhenError("--mem and --mem-per-cpu exclude each other")
    fields: _Fields = {"work_dir": str(Path.cwd())}
    if rest:
        fields["name"] = Path(rest[0]).name
        for place, option in _script_options(Path(rest[0])):
            fields |= _interpret(option, place)
    for variable, name in _VARIABLES.items():
        if environment.get(variable):
            fields |= _interpret(SbatchOption(name, environment[variable]), f"{variable}: ")
    return _with_options(fields, options)


def submission_of(options: Sequence[SbatchOption]) -> Submission:
    """From all of a job's options, wherever they were given."""
    return _with_options({"work_dir": str(Path.cwd())}, options)


def _with_options(fields: _Fields, options: Sequence[SbatchOption]) -> Submission:
    for option in options:
        fields |= _interpret(option, "")
    if "name" not in fields and any(option.name == "wrap" for option in options):
        fields["name"] = "wrap"
    return Submission(**fields)


def _script_options(script: Path) -> Iterator[tuple[str, SbatchOption]]:
    """Directives count up to the first command."""
    try:
        with script.open(encoding="utf-8-sig", errors="backslashreplace") as lines:
            for number, line in enumerate(lines, 1):
                if number == 1 and not line.startswith("#!"):
                    raise SwhenError(f"{script} is not a batch script: it must start with #!")
                if line.strip() and not line.lstrip().startswith("#"):
                    return
                if line.startswith("#SBATCH"):
                    place = f"{script}, line {number}: "
                    yield from ((place, option) for option in _directive(line, place))
    except OSError as error:
        raise SwhenError(f"cannot read the script {script}: {error.strerror}") from error


def _directive(line: str, place: str) -> list[SbatchOption]:
    try:
        options, rest = split_options(shlex.split(line.removeprefix("#SBATCH"), comments=True))
    except (ValueError, SwhenError) as error:
        raise SwhenError(f"{place}{error}") from error
    if rest in (["hetjob"], ["packjob"]):
        return [SbatchOption("hetjob", "")]
    if rest:
        raise SwhenError(f"{place}a directive must be an option, not {rest[0]!r}")
    return options


def _interpret(option: SbatchOption, place: str) -> _Fields:
    try:
        return _MEANINGS[option.name](option.value) if option.name in _MEANINGS else {}
    except ValueError as error:
        raise SwhenError(f"{place}--{option.name}: {error}") from error


def _amount(number: int, least: int = 1) -> int:
    if not least <= number < _MAX_AMOUNT:
        raise ValueError(f"it must be from {least} to {_MAX_AMOUNT - 1:,}, not {number:,}")
    return number


def _count(field: str) -> Callable[[str], _Fields]:
    return lambda text: {field: _amount(parse_count(text))}


def _nodes(text: str) -> _Fields:
    least, *most = (_amount(parse_count(part)) for part in text.split("-", 1))
    if most and most[0] < least:
        raise ValueError(f"a range must rise, not run {text}")
    return {"nodes": least, "max_nodes": most[0] if most else least}


def _time(text: str) -> _Fields:
    if text.lower() not in ("unlimited", "infinite", "-1") and parse_duration(text) is None:
        raise ValueError(f"it must be a time, not {text!r}")
    return {"time_limit": _amount(parse_duration(text) or NO_LIMIT, least=0)}


def _memory(field: str) -> Callable[[str], _Fields]:
    neither = {"memory_per_node_mb": None, "memory_per_cpu_mb": None}
    return lambda text: neither | {field: _amount(parse_megabytes(text), least=0)}


def _gpus(field: str) -> Callable[[str], _Fields]:
    def meaning(text: str) -> _Fields:
        if not re.fullmatch(r"([^:,]+:)?\d+(,([^:,]+:)?\d+)*", text, re.ASCII):
            raise ValueError(f"it must be COUNT or TYPE:COUNT, not {text!r}")
        return _gres(",".join(f"gpu:{item}" for item in text.split(",")), field)

    return meaning


def _gres(text: str, field: str = "gpus_per_node") -> _Fields:
    count, kind = count_gpus(text)
    others = ",".join(item for item in text.split(",") if not item.startswith(("gpu", "none")))
    return {field: _amount(count, least=0) or None, "gpu_type": kind} | _constraint(others)


def _constraint(text: str) -> _Fields:
    return {"has_constraints": True} if text else {}


def _other_cluster(text: str) -> _Fields:
    raise ValueError("a daemon answers for one cluster; name another's with --address")


_MEANINGS: dict[str, Callable[[str], _Fields]] = {
    "partition": lambda text: {"partition": text},
    "account": lambda text: {"account": text},
    "qos": lambda text: {"qos": text},
    "job-name": lambda text: {"name": text},
    "chdir": lambda text: {"work_dir": str(Path(text).absolute())},
    "time": _time,
    "nodes": _nodes,
    "ntasks": _count("tasks"),
    "ntasks-per-node": _count("tasks_per_node"),
    "tasks-per-node": _count("tasks_per_node"),
    "cpus-per-task": _count("cpus_per_task"),
    "mem": _memory("memory_per_node_mb"),
    "mem-per-cpu": _memory("memory_per_cpu_mb"),
    "gres": _gres,
    "gpus": _gpus("gpus"),
    "gpus-per-node": _gpus("gpus_per_node"),
    "gpus-per-task": _gpus("gpus_per_task"),
    "reservation": lambda text: {"reservation": text},
    "exclusive": lambda text: {"is_exclusive": text in ("", "exclusive")},
    "constraint": _constraint,
    "nodelist": _constraint,
    "nodefile": _constraint,
    "cpus-per-gpu": _constraint,
    "mem-per-gpu": _constraint,
    "licenses": _constraint,
    "clusters": _other_cluster,
    "time-min": lambda text: {"time_min": _time(text)["time_limit"]},
    "hetjob": lambda _: {"is_heterogeneous": True},
    "hold": lambda _: {"is_held": True},
    "dependency": lambda text: {"has_dependency": bool(text)},
    "begin": lambda text: {"begins_later": text.lower() != "now"},
}
