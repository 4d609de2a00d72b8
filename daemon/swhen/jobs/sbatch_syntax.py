"""Which options sbatch has, and how it splits a command line into them.

This is getopt_long's syntax. Python's getopt has no options with an optional value before 3.14.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from swhen.jobs.errors import SwhenError

_TAKE_A_VALUE = """
    account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment
    constraint container container-id core-spec cores-per-socket cpu-freq cpus-per-gpu
    cpus-per-task deadline delay-boot dependency distribution error exclude export export-file
    extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task
    gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type mail-user mcs-label
    mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile nodelist nodes ntasks
    ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition
    power prefer priority profile qos reservation segment signal sockets-per-node switches
    tasks-per-node thread-spec threads-per-core time time-min tmp tres-bind tres-per-task uid
    wait-all-nodes wckey wrap
""".split()  # noqa: SIM905 - a list would take a line for each
_TAKE_NONE = """
    contiguous exclusive get-user-env hold ignore-pbs nice no-kill no-requeue oom-kill-step
    overcommit oversubscribe parsable propagate quiet reboot requeue resv-ports spread-job stepmgr
    test-only use-min-nodes verbose wait
""".split()  # noqa: SIM905
"""Some of these may have a value, but only after `=`."""
_SHORT = dict(
    pair.split(":")
    for pair in """
    a:array A:account b:begin B:extra-node-info c:cpus-per-task C:constraint d:dependency D:chdir
    e:error F:nodefile G:gpus H:hold i:input J:job-name k:no-kill L:licenses m:distribution
    M:clusters n:ntasks N:nodes o:output O:overcommit p:partition q:qos Q:quiet s:oversubscribe
    S:core-spec t:time v:verbose w:nodelist W:wait x:exclude
    """.split()  # noqa: SIM905
)


class SbatchOption(NamedTuple):
    name: str
    """The long name in full, without dashes in front."""
    value: str


def split_options(arguments: Sequence[str]) -> tuple[list[SbatchOption], list[str]]:
    """The options at the front of `arguments`, and whatever follows them."""
    rest, options = deque(arguments), []
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.popleft()
        if word == "--":
            break
        for name, value in [_long(word)] if word.startswith("--") else _short(word):
            if value is None and name in _TAKE_A_VALUE:
                if not rest:
                    raise SwhenError(f"{word} needs a value")
                value = rest.popleft()
            options.append(SbatchOption(name, value or ""))
    return options, list(rest)


def _long(word: str) -> tuple[str, str | None]:
    given, equals, value = word.removeprefix("--").partition("=")
    matches = [name for name in _TAKE_A_VALUE + _TAKE_NONE if name.startswith(given)]
    if not matches:
        raise SwhenError(f"--{given} is not an option of sbatch")
    if given not in matches and len(matches) > 1:
        raise SwhenError(f"--{given} could be any of --{', --'.join(matches)}")
    return given if given in matches else matches[0], value if equals else None


def _short(word: str) -> Iterator[tuple[str, str | None]]:
    for after, letter in enumerate(word[1:], 2):
        if letter not in _SHORT:
            raise SwhenError(f"-{letter} is not an option of sbatch")
        if _SHORT[letter] in _TAKE_A_VALUE:
            yield _SHORT[letter], word[after:] or None
            return
        yield _SHORT[letter], None
