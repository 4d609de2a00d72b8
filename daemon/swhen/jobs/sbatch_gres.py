"""From a job's four lists of generic resources to the fields of a submission."""

import re
from typing import Any

_COUNT = re.compile(r"(\d{1,19})([kmgtp]?)(?:(?<=[kmgtp])i?b)?", re.ASCII | re.IGNORECASE)
_NAME = re.compile(r"[^\s:=]+(:[^\s:=]+)?")
_GPU_FIELDS = ("gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task")


def parse_gres(text: str) -> dict[str, int]:
    """Counts by `name` or `name:type`, in any of Slurm's spellings. The last of a name wins."""
    counts = {}
    for item in filter(None, text.split(",")):
        *words, last = re.split("[:=]", re.sub("^gres[:/]", "", item))
        if words and (count := _COUNT.fullmatch(last)):
            number = int(count[1]) * 1024 ** " kmgtp".index(count[2].lower() or " ")
        else:
            words, number = [*words, last], 1
        if not _NAME.fullmatch(name := ":".join(words)):
            raise ValueError(f"a resource must be NAME[:TYPE][:COUNT], not {item!r}")
        counts[name] = number
    return {name: number for name, number in counts.items() if number and name.lower() != "none"}


def gres_fields(
    per_job: str, per_node: str, per_socket: str, per_task: str
) -> tuple[dict[str, Any], list[str]]:
    """The fields, and the options that they do not hold in full. Raises ValueError.

    GPUs go into their own fields while they are of one type. Several types for each node or task
    stay in `gres` or `gres_per_task`.
    """
    fields: dict[str, Any] = {}
    unmodelled = []
    for field, text in zip(_GPU_FIELDS, (per_job, per_node, per_socket, per_task), strict=True):
        if not text:
            continue
        counts, option = parse_gres(text), f"--{field.replace('_', '-')}"
        rest = {"gpus_per_node": "gres", "gpus_per_task": "gres_per_task"}.get(field)
        gpus = [name for name in counts if name.partition(":")[0] == "gpu"]
        if len(gpus) == 1 or (gpus and not rest):
            fields[field] = sum(counts.pop(name) for name in gpus)
            kind = gpus[0].partition(":")[2]
            if len(gpus) > 1 or (kind and fields.setdefault("gpu_type", kind) != kind):
                unmodelled.append(option)
        if field == "gpus_per_task" and "cpu" in counts:
            fields["cpus_per_task"] = counts.pop("cpu")
        if licenses := [name for name in counts if name.startswith(("license/", "license:"))]:
            counts = {name: count for name, count in counts.items() if name not in licenses}
            unmodelled.append("--tres-per-task")
        if counts and rest:
            fields[rest] = ",".join(f"{name}:{count}" for name, count in counts.items())
        elif counts:
            unmodelled.append(option)
    return fields, unmodelled
