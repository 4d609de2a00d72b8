"""The packets that pass between the job_submit plugin and the daemon. The C file defines them."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, cast, get_args

from swhen.jobs.arrays import parse_tasks, parse_throttle
from swhen.jobs.submission import Submission
from swhen.jobs.units import MINUTE, count_gpus
from swhen.jobs.users import user_name

MAX_REQUEST = 8192
MAX_REPLY = 1024
GRANTED = "granted"
_MAGIC = b"swhen1\0"
_UNPRINTABLE = re.compile("[^ -~]")
_ONLY_ONE_KIND_OF_GPU = re.compile(r"(,|cpu[:=]\d+)*((gres[:/])?gpu([:=][^,]*)?)?(,|cpu[:=]\d+)*")


Kind = Literal["test", "submit", "expand", "merge", "resize"]


class PluginRequest(NamedTuple):
    kind: Kind
    sent: float
    submission: Submission
    tasks: int
    """How many jobs it puts in the queue at once: more than one for an array."""
    is_plain: bool
    """Whether `submission` holds all that decides where the job can run."""
    deadline: float | None = None
    """When the plugin stops waiting for the reply; None if it wants none."""
    dependency: str = ""
    is_one_job: bool = True
    only_asks: bool = False
    """Whether an expander comes from `--test-only`."""
    opts_in: bool = False
    """Whether the job asks to be malleable. It is so only if it has a `node_range`."""
    node_range: tuple[int, int] | None = None
    job_id: int | None = None
    """Of the job that is edited, unless that is named as part of an array or the like."""


def decode_request(packet: bytes) -> PluginRequest:
    """Raises ValueError for anything else. Fields that a later plugin may add are ignored."""
    if not packet.startswith(_MAGIC):
        raise ValueError(f"a call must start with {_MAGIC!r}, not {packet[:8]!r}")
    items = packet[len(_MAGIC) :].decode(errors="backslashreplace").split("\0")
    fields = dict(item.partition("=")[::2] for item in items)

    def number(name: str) -> int | None:
        if name in fields and not 0 <= int(fields[name]) < 2**63:
            raise ValueError(f"{name} must fit in 63 bits, not be {fields[name]}")
        return int(fields[name]) if name in fields else None

    uid, sent_ms, minutes = number("uid"), number("sent_ms"), number("minutes")
    if uid is None or sent_ms is None or fields.get("kind") not in get_args(Kind):
        raise ValueError("a call must have a kind, a uid and the time it was sent")
    gres = [fields.get(f"tres_per_{unit}", "") for unit in ("job", "node", "task")]
    gpus = [count_gpus(text) for text in gres]
    per_job, per_node, per_task = (count or None for count, _ in gpus)
    submission = Submission(
        user=user_name(uid),
        time_limit=None if minutes is None else minutes * MINUTE,
        nodes=number("nodes"),
        max_nodes=number("max_nodes"),
        tasks=number("tasks"),
        tasks_per_node=number("tasks_per_node") or None,
        cpus_per_task=number("cpus_per_task"),
        gpus=per_job,
        gpus_per_node=per_node,
        gpus_per_task=per_task,
        gpu_type=next((kind for _, kind in gpus if kind), ""),
        memory_per_node_mb=number("memory_per_node"),
        memory_per_cpu_mb=number("memory_per_cpu"),
        partition=fields.get("partition", ""),
        account=fields.get("account", ""),
        qos=fields.get("qos", ""),
        name=fields.get("name", ""),
        work_dir=fields.get("work_dir", ""),
        reservation=fields.get("reservation", ""),
        is_exclusive="exclusive" in fields,
        has_constraints="special" in fields or not _ONLY_ONE_KIND_OF_GPU.fullmatch(",".join(gres)),
        is_heterogeneous="component" in fields,
        time_min=(number("least_minutes") or 0) * MINUTE or None,
        is_held=number("priority") == 0,
        has_dependency="dependency" in fields,
        begins_later=(number("begin") or 0) * 1000 > sent_ms,
    )
    is_plain = not (submission.has_constraints or submission.time_min or "array" in fields)
    waits_ms, least, most = number("waits_ms"), number("malleable_least"), number("malleable_most")
    return PluginRequest(
        kind=cast(Kind, fields["kind"]),
        sent=sent_ms / 1000,
        submission=submission,
        tasks=_tasks(fields.get("array")),
        is_plain=is_plain,
        deadline=None if waits_ms is None else (sent_ms + waits_ms) / 1000,
        dependency=fields.get("dependency", ""),
        is_one_job="array" not in fields and "component" not in fields,
        only_asks="only_asks" in fields,
        opts_in="opts_in" in fields,
        node_range=(least, most) if least and most else None,
        job_id=number("job") if re.fullmatch("[0-9]{1,10}", fields.get("job", "")) else None,
    )


def encode_reply(lines: Iterable[str]) -> bytes:
    """The plugin takes only printable ASCII, and only so much: a line too long is cut."""
    note = ""
    for line in lines:
        room = MAX_REPLY - len(_MAGIC) - len(note) - 2
        text = _UNPRINTABLE.sub("?", f"swhen: {line}"[:room])
        if len(text) > len("swhen: "):
            note += f"\n{text}" if note else text
    return _MAGIC + note.encode() + b"\0"


def _tasks(array: str | None) -> int:
    if not array:
        return 1
    count = len(parse_tasks(array))
    return min(count, parse_throttle(array) or count)
