"""A submission from a script's directives, the environment and sbatch's command line.

Later ones win, in that order. Whatever every release of sbatch refuses is an error here too.
"""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch_fields import read_options
from swhen.jobs.sbatch_script import (
    checked_script,
    foreign_directives,
    read_script,
    sbatch_directives,
)
from swhen.jobs.sbatch_syntax import SbatchOption, split_options
from swhen.jobs.sbatch_variables import options_in
from swhen.jobs.submission import Submission
from swhen.jobs.submission_bounds import MAX_COMPONENTS, check_bounds

INHERITED = """
    account array batch bbf begin chdir cluster-constraint clusters deadline delay-boot dependency
    exclude extra gid hold job-name mcs-label mem nice prefer priority qos reboot reservation time
    time-min uid
""".split()  # noqa: SIM905 - a list would take a line for each
"""Of the options that matter, those that a component passes on to the next."""


def parse_submission(
    arguments: Sequence[str],
    environment: Mapping[str, str],
    standard_input: Callable[[], bytes | None] = lambda: None,
) -> Submission:
    """`arguments` are as for sbatch: options, and then perhaps a script and its own arguments.

    With neither a script nor --wrap among them, `standard_input` is asked for a script.
    """
    typed, rest = split_components(arguments, _is_script)
    variables = options_in(environment)
    names = {option.name for options in (variables, *typed) for option in options}
    script, name = None, "wrap" if "wrap" in names else ""
    if rest and name:
        raise SwhenError(f"--wrap goes with no script, and {rest[0]!r} would be one")
    if rest:
        script, name = read_script(_found(rest[0], environment)), Path(rest[0]).name
    elif not name and (content := standard_input()):
        script, name = checked_script("standard input", content), "sbatch"
    directives = sbatch_directives(script) if script else [[]]
    names |= {option.name for option in directives[0]}
    foreign = foreign_directives(script) if script and "ignore-pbs" not in names else []
    if max(len(typed), len(directives)) > MAX_COMPONENTS:
        raise SwhenError(f"a job may have at most {MAX_COMPONENTS} components")

    parts: list[Submission] = []
    options: list[SbatchOption] = []
    for index in range(max(len(typed), len(directives))):
        options = [
            *{option.name: option for option in options if option.name in INHERITED}.values(),
            *(directives[index] if index < len(directives) else ()),
            *foreign,
            *variables,
            *typed[min(index, len(typed) - 1)],
        ]
        parts.append(submission_of([*_host_file(options, environment), *options], name))
    if len(parts) > 1:
        parts = [part._replace(is_heterogeneous=True) for part in parts]
    submission = parts[0]._replace(components=tuple(parts[1:]))
    check_bounds(submission)
    return submission


def submission_of(options: Sequence[SbatchOption], name: str = "") -> Submission:
    """From all of one component's options, wherever they were given. `name` is its script's."""
    return read_options(options, {"work_dir": str(Path.cwd()), "name": name}, int(time.time()))


def split_components(
    arguments: Sequence[str], is_script: Callable[[str], bool]
) -> tuple[list[list[SbatchOption]], list[str]]:
    """The options between the colons of a command line, and what follows the last of them."""
    options, rest = split_options(arguments, is_script)
    components = [options]
    while rest[:1] == [":"]:
        options, rest = split_options(rest[1:], is_script)
        components.append(options)
    return components, rest


def is_named_as_a_script(word: str) -> bool:
    return word.endswith((".sh", ".bash", ".sbatch", ".slurm", ".job", ".pbs"))


def _is_script(word: str) -> bool:
    with suppress(OSError, ValueError):
        if Path(word).is_file():
            with Path(word).open("rb") as file:
                return file.read(2) == b"#!" or is_named_as_a_script(word)
    return is_named_as_a_script(word)


def _found(script: str, environment: Mapping[str, str]) -> Path:
    if os.path.lexists(script):
        return Path(script)
    return Path(shutil.which(script, os.R_OK, environment.get("PATH", "")) or script)


def _host_file(options: list[SbatchOption], environment: Mapping[str, str]) -> list[SbatchOption]:
    path = environment.get("SLURM_HOSTFILE")
    if not path or any(option.name in ("nodelist", "nodefile") for option in options):
        return []
    place = "SLURM_HOSTFILE: "
    return [SbatchOption("nodefile", path, place), SbatchOption("distribution", "arbitrary", place)]
