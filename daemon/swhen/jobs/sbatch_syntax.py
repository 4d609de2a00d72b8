"""Which options sbatch has, and how it splits a command line into them.

This is getopt_long's syntax. Python's getopt has no options with an optional value before 3.14.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from swhen.jobs.errors import SwhenError

TAKE_A_VALUE = """
    account acctg-freq array autocomplete batch bb bbf begin chdir cluster cluster-constraint
    clusters comment constraint container container-id container-type context core-spec
    cores-per-socket cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution
    error exclude export export-file extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node
    gpus-per-socket gpus-per-task gres gres-flags hint input job-name kill-on-invalid-dep licenses
    mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mem-update mincpus network
    nodefile nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket
    ntasks-per-tres open-mode output partition power prefer priority profile qos reservation
    resources segment signal sockets-per-node switches tasks-per-node thread-spec threads-per-core
    time time-min tmp tres-bind tres-per-task uid wait-all-nodes wckey wrap
""".split()  # noqa: SIM905 - a list would take a line for each
MAY_TAKE_ONE = """
    exclusive get-user-env nice no-kill oom-kill-step propagate requeue resv-ports
""".split()  # noqa: SIM905
"""But only after `=`."""
TAKE_NONE = """
    consolidate-segments contiguous external help hold ignore-pbs no-requeue overcommit
    oversubscribe parsable quiet reboot spread-job spread-segments stepmgr test-only usage
    use-min-nodes verbose version wait
""".split()  # noqa: SIM905
OPTIONS = sorted(TAKE_A_VALUE + MAY_TAKE_ONE + TAKE_NONE)
_SHORT = dict(
    pair.split(":")
    for pair in """
    a:array A:account b:begin B:extra-node-info c:cpus-per-task C:constraint d:dependency D:chdir
    e:error F:nodefile G:gpus h:help H:hold i:input J:job-name k:no-kill L:licenses m:distribution
    M:clusters n:ntasks N:nodes o:output O:overcommit p:partition q:qos Q:quiet s:oversubscribe
    S:core-spec t:time v:verbose V:version w:nodelist W:wait x:exclude
    """.split()  # noqa: SIM905
)
_ALIASES = {
    "cluster": "clusters",
    "tasks-per-node": "ntasks-per-node",
    "ntasks-per-tres": "ntasks-per-gpu",
}
_OFTEN_MEANT = {"memory": "mem", "walltime": "time", "queue": "partition"}
_SPANK_NAME = re.compile(r"[A-Za-z][\w.-]{0,74}", re.ASCII)


class SbatchOption(NamedTuple):
    name: str
    """The long name in full, without dashes in front. One not in OPTIONS is a SPANK plugin's."""
    value: str
    place: str = ""
    """Where it was given, as the start of a message."""
    is_from_environment: bool = False


def usual_name(name: str) -> str:
    return _ALIASES.get(name, name)


def split_options(
    arguments: Sequence[str],
    is_script: Callable[[str], bool] = lambda _: False,
    places: Sequence[str] = (),
) -> tuple[list[SbatchOption], list[str]]:
    """The options at the front of `arguments`, and whatever follows them.

    Only a SPANK plugin knows whether its option takes a value, so the word after one is taken for
    that unless it `is_script`. `places` tells where each argument was given.
    """
    rest, options = deque(arguments), []
    while rest and rest[0].startswith("-") and rest[0] != "-":
        place = places[len(arguments) - len(rest)] if places else ""
        word = rest.popleft()
        if word == "--":
            break
        try:
            named = [_long(word)] if word.startswith("--") else list(_short(word))
        except ValueError as error:
            raise SwhenError(f"{place}{error}") from None
        for name, value in named:
            if value is None and name in TAKE_A_VALUE:
                if not rest:
                    raise SwhenError(f"{place}{word} needs a value")
                value = rest.popleft()
            elif value is None and name not in OPTIONS and rest:
                is_value = not (rest[0].startswith("-") or rest[0] == ":" or is_script(rest[0]))
                value = rest.popleft() if is_value else ""
            options.append(SbatchOption(usual_name(name), value or "", place))
    return options, list(rest)


def _long(word: str) -> tuple[str, str | None]:
    given, equals, value = word.removeprefix("--").partition("=")
    matches = [given] if given in OPTIONS else [name for name in OPTIONS if name.startswith(given)]
    if len(matches) > 1:
        raise ValueError(f"--{given} could be any of --{', --'.join(matches)}")
    if not matches and not _SPANK_NAME.fullmatch(given):
        raise ValueError(f"--{given} is not an option of sbatch")
    if not matches and (meant := _near_miss(given)):
        raise ValueError(f"--{given} is not an option of sbatch; --{meant} is")
    name = matches[0] if matches else given
    if equals and name in TAKE_NONE:
        raise ValueError(f"--{name} takes no value")
    return name, value if equals else None


def _near_miss(given: str) -> str | None:
    """The option that is a slip of one letter away, or of a few in a long name."""
    from difflib import get_close_matches

    def shortened(word: str) -> set[str]:
        return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}

    given = given.lower().replace("_", "-")
    close = get_close_matches(given, OPTIONS, n=1, cutoff=0.85)
    close += [name for name in OPTIONS if shortened(name) & shortened(given)]
    return close[0] if close else _OFTEN_MEANT.get(given)


def _short(word: str) -> Iterator[tuple[str, str | None]]:
    for after, letter in enumerate(word[1:], 2):
        if letter not in _SHORT:
            raise ValueError(f"-{letter} is not an option of sbatch")
        if _SHORT[letter] not in TAKE_NONE:
            yield _SHORT[letter], word[after:] or None
            return
        yield _SHORT[letter], None
