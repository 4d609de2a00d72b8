"""From the fields of the plugin's call to a submission."""

import re
from typing import Any

from swhen.jobs.arrays import checked_tasks
from swhen.jobs.sbatch_gres import gres_fields, parse_gres
from swhen.jobs.submission import UNTOLD_CONSTRAINTS, Submission, with_flags
from swhen.jobs.submission_bounds import MAX_HOSTS, MAX_MOMENT, count_hosts
from swhen.jobs.units import MINUTE

_ONLY_ONE_KIND_OF_GPU = re.compile(r"(,|cpu[:=]\d+)*((gres[:/])?gpu([:=][^,]*)?)?(,|cpu[:=]\d+)*")
_NAMES = ("partition", "account", "qos", "name", "work_dir", "reservation", "clusters")
_LISTS = ("constraint", "prefer", "licenses", "dependency", "array", "nodelist", "exclude")
_COUNTS = ("nodes", "max_nodes", "tasks", "cpus_per_task")
_SHAPES = (
    *("tasks_per_node", "tasks_per_gpu", "tasks_per_core", "tasks_per_socket"),
    *("sockets_per_node", "cores_per_socket", "threads_per_core"),
)
_NO_SHAPE = (0, 0xFFFF)
_FLAGS = ("overcommits", "oversubscribes", "is_contiguous", "uses_min_nodes")
_TRES = ("tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task")
_PER_GPU = {"cpus_per_tres": "cpus_per_gpu", "mem_per_tres": "memory_per_gpu_mb"}
_OPTIONS = {
    "tres_per_job": "gpus",
    "tres_per_node": "gres",
    "tres_per_socket": "gpus-per-socket",
    "tres_per_task": "tres-per-task",
    "cpus_per_tres": "cpus-per-gpu",
    "mem_per_tres": "mem-per-gpu",
}
"""Of the fields that are not named as their options are."""
_OLDER_PLUGIN_S_CUT = 512


class CallFields(dict[str, str]):
    """A call's values by name."""

    def __init__(self, items: bytes) -> None:
        pairs = [
            item.partition("=")[::2] for item in items.decode(errors="backslashreplace").split("\0")
        ]
        super().__init__(pairs)
        self.unmodelled = [value for name, value in pairs if name == "unmodelled"]
        self.cut = {value for name, value in pairs if name == "cut"}
        if "is_whole" not in self:
            may_be_long = ("dependency", "array")
            self.cut |= {n for n in may_be_long if len(self.get(n, "")) >= _OLDER_PLUGIN_S_CUT}

    def number(self, name: str) -> int | None:
        if name not in self:
            return None
        if not 0 <= (number := int(self[name])) < 2**63:
            raise ValueError(f"{name} must fit in 63 bits, not be {self[name]}")
        return number


def submission_in(call: CallFields, user: str, now: float) -> Submission:
    """slurmctld has checked nothing yet, so what cannot be read is named in `unmodelled`."""
    unread = set(call.cut)
    fields: dict[str, Any] = {name: call[name] for name in _NAMES if name in call}
    fields |= {name: True for name in _FLAGS if name in call}
    fields |= _numbers(call, now, unread) | _lists(call, unread)
    gres, unmodelled = _resources(call, unread)
    unmodelled += [*call.unmodelled, *(f"--{_OPTIONS.get(name, name)}" for name in unread)]
    if "special" in call and "is_whole" not in call:
        unmodelled.append(UNTOLD_CONSTRAINTS)
    submission = Submission(
        **(gres | fields),
        user=user,
        is_exclusive="exclusive" in call,
        has_constraints=UNTOLD_CONSTRAINTS in unmodelled,
        is_heterogeneous="component" in call,
        is_held=call.number("priority") == 0,
        has_dependency="dependency" in call or "dependency" in call.cut,
        begins_later=(call.number("begin") or 0) > now,
        unmodelled=tuple(sorted(set(unmodelled))),
    )
    return with_flags(submission, now)


def asks_only_for_amounts(call: CallFields) -> bool:
    all_gres = ",".join(call.get(name, "") for name in _TRES)
    return "special" not in call and bool(_ONLY_ONE_KIND_OF_GPU.fullmatch(all_gres))


def _numbers(call: CallFields, now: float, unread: set[str]) -> dict[str, Any]:
    number = call.number
    fields = {name: number(name) for name in _COUNTS if name in call}
    fields |= {n: number(n) for n in _SHAPES if n in call and number(n) not in _NO_SHAPE}
    minutes, least_minutes = number("minutes"), number("least_minutes") or 0
    fields["time_limit"] = None if minutes is None else minutes * MINUTE
    fields["time_min"] = least_minutes * MINUTE if 0 < least_minutes < 0xFFFFFFFF else None
    fields["memory_per_node_mb"] = number("memory_per_node")
    fields["memory_per_cpu_mb"] = number("memory_per_cpu")
    fields["tmp_mb"] = number("tmp_mb") or None
    fields["nice"] = int(call.get("nice", 0)) or None
    # sbatch itself raises this to the CPUs of one task.
    if (number("min_cpus_per_node") or 0) > (number("cpus_per_task") or 1):
        fields["min_cpus_per_node"] = number("min_cpus_per_node")
    for name, after in (("begin", now), ("deadline", 0)):
        if (moment := number(name) or 0) >= MAX_MOMENT:
            unread.add(name)
        elif moment > after:
            fields[name] = moment
    return fields


def _lists(call: CallFields, unread: set[str]) -> dict[str, Any]:
    fields = {}
    for name in _LISTS:
        if name not in call or name in unread:
            continue
        text = call[name]
        try:
            if name in ("nodelist", "exclude") and ("{" in text or count_hosts(text) > MAX_HOSTS):
                unread.add(name)
            else:
                fields[name] = checked_tasks(text) if name == "array" else text
        except ValueError:
            unread.add(name)
    return fields


def _resources(call: CallFields, unread: set[str]) -> tuple[dict[str, Any], list[str]]:
    counts = {}
    for name in (*_TRES, *_PER_GPU):
        if name in call and name not in unread:
            try:
                counts[name] = parse_gres(call[name])
            except ValueError:
                unread.add(name)
    fields, unmodelled = gres_fields(*(call[name] if name in counts else "" for name in _TRES))
    for name, field in _PER_GPU.items():
        if list(counts.get(name, ())) == ["gpu"]:
            fields[field] = counts[name]["gpu"]
        elif counts.get(name):
            unread.add(name)
    return fields, unmodelled
