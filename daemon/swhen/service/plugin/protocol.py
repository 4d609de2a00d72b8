"""The packets that pass between the job_submit plugin and the daemon. The C file defines them."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, cast, get_args

from swhen.jobs.arrays import parse_tasks, parse_throttle
from swhen.jobs.submission import Submission
from swhen.jobs.users import user_name
from swhen.service.plugin.job_fields import CallFields, asks_only_for_amounts, submission_in

MAX_REQUEST = 8192
MAX_REPLY = 1024
GRANTED = "granted"
GRANTED_IN_TURN = "granted in turn"
_MAGIC = b"swhen1\0"
_UNPRINTABLE = re.compile("[^ -~]")


Kind = Literal["test", "submit", "companion", "expand", "merge", "resize"]


class PluginRequest(NamedTuple):
    kind: Kind
    sent: float
    submission: Submission
    tasks: int
    """How many jobs it puts in the queue at once: more than one for an array."""
    is_plain: bool
    """Whether it is one job that asks only for amounts, so that dispatch may place it."""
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
    """Of a companion's main job. Or of the job that is edited, unless that is named as part of an
    array or the like."""
    partitions_changed: int = 0
    """When slurmctld last changed any partition; zero if the plugin does not say."""


def decode_request(packet: bytes) -> PluginRequest:
    """Raises ValueError for anything else. Fields that a later plugin may add are ignored."""
    if not packet.startswith(_MAGIC):
        raise ValueError(f"a call must start with {_MAGIC!r}, not {packet[:8]!r}")
    fields = CallFields(packet[len(_MAGIC) :])
    number = fields.number
    uid, sent_ms = number("uid"), number("sent_ms")
    if uid is None or sent_ms is None or fields.get("kind") not in get_args(Kind):
        raise ValueError("a call must have a kind, a uid and the time it was sent")
    submission = submission_in(fields, user_name(uid), sent_ms / 1000)
    is_array = "array" in fields or "array" in fields.cut
    is_plain = asks_only_for_amounts(fields) and not (
        submission.time_min or is_array or submission.unmodelled
    )
    waits_ms, least, most = number("waits_ms"), number("malleable_least"), number("malleable_most")
    return PluginRequest(
        kind=cast(Kind, fields["kind"]),
        sent=sent_ms / 1000,
        submission=submission,
        tasks=_tasks(fields.get("array")),
        is_plain=is_plain,
        deadline=None if waits_ms is None else (sent_ms + waits_ms) / 1000,
        dependency=fields.get("dependency", ""),
        is_one_job=not is_array and "component" not in fields,
        only_asks="only_asks" in fields,
        opts_in="opts_in" in fields,
        node_range=(least, most) if least and most else None,
        job_id=number("job") if re.fullmatch("[0-9]{1,10}", fields.get("job", "")) else None,
        partitions_changed=number("partitions_changed") or 0,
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
