"""What accounting's SubmitLine and Constraints tell of a job's options.

SubmitLine lacks the script's directives and the environment, and its quotation marks are lost. So
it may tell only a part, or not parse at all. No file that it names is opened.
"""

import re
from functools import lru_cache
from itertools import takewhile

from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Request
from swhen.jobs.sbatch import is_named_as_a_script, split_components
from swhen.jobs.sbatch_fields import read_options
from swhen.jobs.sbatch_meanings import MOMENTS
from swhen.jobs.sbatch_syntax import SbatchOption
from swhen.jobs.submission import Submission, with_flags
from swhen.jobs.submission_bounds import MAX_LIST, MAX_TEXT, check_bounds
from swhen.jobs.units import count_gpus

_COMMANDS = ("sbatch", "salloc", "srun")
_OF_OTHER_COMMANDS = re.compile(
    r"-[lu]|-[IK]\d*|--(pty|label|unbuffered|no-shell|mpi=.*|cpu.bind=.*)"
)


def accounted_submission(
    line: str, constraint: str, request: Request, component: int | None
) -> Submission | None:
    """None if they tell nothing. `component` is the job's place in a heterogeneous one."""
    words = _option_words(line)
    asked = None if words is None else _read(words, component)
    if constraint and len(constraint) <= MAX_TEXT and not constraint.endswith("+"):
        asked = with_flags((asked or Submission())._replace(constraint=constraint), 0)
    return asked and _named(asked, request.user, request.name, request.work_dir)


def with_gpus(request: Request, asked: Submission) -> Request:
    """Accounting counts GPUs only if AccountingStorageTRES lists them."""
    nodes = request.nodes or asked.nodes or 1
    tasks = asked.tasks or nodes * (asked.tasks_per_node or 1)
    per_socket = (asked.gpus_per_socket or 0) * (asked.sockets_per_node or 1)
    gpus = (
        asked.gpus
        or nodes * (asked.gpus_per_node or per_socket or count_gpus(asked.gres)[0])
        or tasks * (asked.gpus_per_task or count_gpus(asked.gres_per_task)[0])
        or (asked.tasks_per_gpu and -(-tasks // asked.tasks_per_gpu))
    )
    if request.gpus or not gpus or gpus >= 2**31:
        return request
    return request._replace(gpus=gpus, gpu_type=asked.gpu_type)


@lru_cache(maxsize=512)
def _named(asked: Submission, user: str, name: str, work_dir: str) -> Submission:
    return asked._replace(user=user, name=name, work_dir=work_dir)


def _option_words(line: str) -> tuple[str, ...] | None:
    """Nothing shows where the command after --wrap ends, so only `--gres=` is believed there."""
    command, *words = line[:MAX_LIST].split() or [""]
    if command.rpartition("/")[2] not in _COMMANDS or line.endswith("+"):
        return None
    before = list(takewhile(lambda word: not word.startswith("--wrap"), words))
    after = [word for word in words[len(before) :] if word.startswith("--gres=")]
    return tuple(word for word in (*after, *before) if not _OF_OTHER_COMMANDS.fullmatch(word))


@lru_cache(maxsize=512)
def _read(words: tuple[str, ...], component: int | None) -> Submission | None:
    try:
        components, _ = split_components(words, is_named_as_a_script)
        if len(components) > 1 and (component is None or component >= len(components)):
            return None
        options = components[min(component or 0, len(components) - 1)]
        unread = {f"--{option.name}" for option in options if _needs_its_setting(option)}
        kept = [each for each in options if f"--{each.name}" not in unread and each.name != "chdir"]
        asked = read_options(kept, {"is_heterogeneous": component is not None}, now=0)
        asked = asked._replace(unmodelled=tuple(sorted({*asked.unmodelled, *unread})))
        check_bounds(asked)
    except SwhenError:
        return None
    return asked


def _needs_its_setting(option: SbatchOption) -> bool:
    """Whether its meaning hangs on a file, or on the user's clock."""
    names_file = option.name in ("nodelist", "exclude") and "/" in option.value
    return names_file or option.name in (*MOMENTS, "nodefile")
