"""From one component's options to its submission, or to the reason why sbatch refuses them."""

import math
import os
from collections.abc import Iterable
from itertools import combinations
from typing import Any

from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch_gres import gres_fields
from swhen.jobs.sbatch_meanings import IGNORED, MEANINGS, MOMENTS, Fields
from swhen.jobs.sbatch_moments import parse_moment
from swhen.jobs.sbatch_syntax import SbatchOption
from swhen.jobs.submission import Submission, with_flags

_RIVALS = (
    *combinations(("mem", "mem-per-cpu", "mem-per-gpu"), 2),
    ("cpus-per-task", "cpus-per-gpu"),
    ("core-spec", "thread-spec"),
)
"""A variable yields to an option, but two variables or two options are refused."""
_NEVER_TOGETHER = (
    *(("ntasks-per-gpu", name) for name in ("gpus-per-task", "gpus-per-socket", "ntasks-per-node")),
    ("bb", "bbf"),
    ("quiet", "verbose"),
)
_SHAPES = ("sockets-per-node", "cores-per-socket", "threads-per-core", "extra-node-info")
_GRES_LISTS = (
    ("gpus",),
    ("gpus-per-node", "gres"),
    ("gpus-per-socket",),
    ("tres-per-task", "gpus-per-task"),
)


def read_options(options: Iterable[SbatchOption], defaults: Fields, now: int) -> Submission:
    """Of two options of one name the later wins."""
    given: dict[str, SbatchOption] = {}
    for option in options:
        given.pop(option.name, None)
        given[option.name] = option
    _settle_conflicts(given)
    fields, unmodelled, tres = dict(defaults), [], {}
    for name, option in given.items():
        fields |= _meaning(option, now)
        unmodelled.append(fields.pop("unmodelled", ""))
        tres[name] = fields.pop("tres", "")
    gres, left_out = gres_fields(
        *(",".join(tres[name] for name in names if tres.get(name)) for names in _GRES_LISTS)
    )
    licenses = fields.pop("licenses", ""), fields.pop("resources", "")
    fields = gres | fields | {"licenses": ",".join(filter(None, licenses))}
    asked = Submission(
        **{name: _as_slurm_is_read(value) for name, value in fields.items()},
        unmodelled=tuple(sorted({*unmodelled, *left_out} - {""})),
    )
    if asked.begin and asked.deadline and asked.deadline < asked.begin:
        raise SwhenError("--deadline must not be before --begin")
    if asked.begin and asked.begin <= now:
        asked = asked._replace(begin=None)
    return with_flags(_with_tasks_of_shape(asked) if "extra-node-info" in given else asked, now)


def _as_slurm_is_read(value: Any) -> Any:
    """Bytes that are no UTF-8 are spelt out, as they are in the queue and the history."""
    return os.fsencode(value).decode(errors="backslashreplace") if isinstance(value, str) else value


def _meaning(option: SbatchOption, now: int) -> Fields:
    name = option.name
    try:
        if name in MOMENTS:
            return {name: parse_moment(option.value, now)}
        if name in MEANINGS:
            return MEANINGS[name](option.value)
    except ValueError as error:
        raise SwhenError(f"{option.place}--{name}: {error}") from error
    return {} if name in IGNORED else {"unmodelled": f"--{name}"}


def _settle_conflicts(given: dict[str, SbatchOption]) -> None:
    for pair in (*_RIVALS, *_NEVER_TOGETHER):
        if pair[0] in given and pair[1] in given:
            weaker = [name for name in pair if given[name].is_from_environment]
            if len(weaker) != 1 or pair in _NEVER_TOGETHER:
                place = given[pair[1]].place or given[pair[0]].place
                raise SwhenError(f"{place}--{pair[0]} and --{pair[1]} exclude each other")
            del given[weaker[0]]
    if hint := given.pop("hint", None):
        shapes = [given[name] for name in (*_SHAPES, "ntasks-per-core") if name in given]
        if not hint.is_from_environment and all(each.is_from_environment for each in shapes):
            for each in shapes:
                del given[each.name]
            shapes = []
        if not shapes:
            given["hint"] = hint


def _with_tasks_of_shape(asked: Submission) -> Submission:
    """Even without -N, -B asks for a task on each thread that it describes. No field would tell
    that from --sockets-per-node and its kin, which then ask for none."""
    if asked.tasks or asked.tasks_per_node or asked.nodes or asked.nodelist:
        return asked
    shape = asked.sockets_per_node, asked.cores_per_socket, asked.threads_per_core
    return asked._replace(tasks=math.prod(filter(None, shape))) if any(shape) else asked
