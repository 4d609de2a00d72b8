"""The directives in a batch script, and the scripts that sbatch refuses."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch_foreign import from_bsub, from_pbs
from swhen.jobs.sbatch_syntax import SbatchOption, split_options

MAX_SCRIPT = 2**24
"""Bytes that are read of a script. Slurm's default limit is a quarter of this."""
_FOREIGN_COMMANDS = 100
"""#PBS and #BSUB lines count until so many lines that are no comments have passed."""
_DIRECTIVE = re.compile("#SBATCH|#SLURM")
_SEPARATOR = re.compile(r"\s*(hetjob|packjob)(?!\S)", re.IGNORECASE)
_BURST_BUFFER = re.compile(r"#(BB|BB_LUA|DW)\s")


class Script(NamedTuple):
    label: str
    """What messages call it."""
    lines: list[str]


def read_script(path: Path) -> Script:
    try:
        with path.open("rb") as file:
            return checked_script(str(path), file.read(MAX_SCRIPT))
    except OSError as error:
        raise SwhenError(f"cannot read the script {path}: {error.strerror}") from error


def checked_script(label: str, content: bytes) -> Script:
    if content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        raise SwhenError(
            f"{label} starts with a byte-order mark, which sbatch refuses: save it as plain UTF-8"
        )
    if not content.startswith(b"#!"):
        raise SwhenError(f"{label} is not a batch script: it must start with #!")
    if b"\0" in content:
        raise SwhenError(f"{label} has a NUL character, which sbatch refuses")
    if b"\r\n" in content:
        raise SwhenError(f"{label} has DOS line breaks, which sbatch refuses: dos2unix mends them")
    if re.search(b"\r#(SBATCH|PBS|BSUB)", content):
        raise SwhenError(f"{label} has old Mac line breaks, so sbatch would take it for one line")
    return Script(label, os.fsdecode(content).split("\n"))


def sbatch_directives(script: Script) -> list[list[SbatchOption]]:
    """The options of each component. They count up to the first command."""
    components: list[list[tuple[str, str]]] = [[]]
    buffers = []
    for place, line in _placed(script):
        if start := _DIRECTIVE.match(line):
            if separator := _SEPARATOR.match(line, start.end()):
                components.append([])
            components[-1] += _words(line[(separator or start).end() :], place)
        elif _BURST_BUFFER.match(line):
            buffers = [SbatchOption("bbf", "", place)]
        elif line.strip(" \t\r\f\v")[:1] not in ("", "#"):
            break
    first, *others = map(_options, components)
    return [first + buffers * all(option.name != "bb" for option in first), *others]


def foreign_directives(script: Script) -> list[SbatchOption]:
    """What sbatch makes of #BSUB lines, or else of #PBS lines."""
    for mark, translate in (("#BSUB", from_bsub), ("#PBS", from_pbs)):
        options, commands = [], 0
        for place, line in _placed(script):
            commands += not line.startswith("#")
            if commands > _FOREIGN_COMMANDS:
                break
            if line.startswith(mark):
                words = [word for word, _ in _words(line.removeprefix(mark), place)]
                try:
                    options += [SbatchOption(*pair, place) for pair in translate(words)]
                except ValueError as error:
                    raise SwhenError(f"{place}{mark}: {error}") from error
        if options:
            return options
    return []


def _placed(script: Script) -> Iterator[tuple[str, str]]:
    return ((f"{script.label}, line {n}: ", line) for n, line in enumerate(script.lines, 1))


def _words(text: str, place: str) -> list[tuple[str, str]]:
    try:
        return [(word, place) for word in shlex.split(text, comments=True)]
    except ValueError as error:
        raise SwhenError(f"{place}{error}") from error


def _options(words: list[tuple[str, str]]) -> list[SbatchOption]:
    """sbatch joins the lines, so an option's value may be on the next."""
    options, rest = split_options([word for word, _ in words], places=[place for _, place in words])
    if rest:
        raise SwhenError(f"{words[-len(rest)][1]}a directive must be an option, not {rest[0]!r}")
    return options
