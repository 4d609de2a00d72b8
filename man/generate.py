"""Write the man pages into a folder, from the commands' own help and the sample settings."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from swhen import __version__
from swhen.cli.daemon import command as swhend
from swhen.cli.main import swhen
from swhen.service.config import DEFAULT_PATH, SAMPLE_PATH

_FAMILY = ("swhen.1", "swhen.toml.5", "swhend.8")


def pages() -> Iterator[tuple[str, list[str]]]:
    """Each page's file name and lines."""
    yield from _command_pages(click.Context(swhen, info_name="swhen", **swhen.context_settings), 1)
    yield from _command_pages(
        click.Context(swhend, info_name="swhend", **swhend.context_settings), 8
    )
    body = [
        ".SH DESCRIPTION",
        _escape(f"swhend reads {DEFAULT_PATH}, in TOML. These are its settings and defaults."),
        *_verbatim(SAMPLE_PATH.read_text()),
    ]
    yield _page("swhen.toml.5", "the settings of swhend", body)


def _command_pages(context: click.Context, section: int) -> Iterator[tuple[str, list[str]]]:
    command, children = context.command, list(_subcommands(context))
    body = [".SH SYNOPSIS", f".B {_escape(context.command_path)}"]
    body += [_escape(" ".join(command.collect_usage_pieces(context))), ".SH DESCRIPTION"]
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_example = paragraph.startswith("\b\n")
        body += _verbatim(paragraph[2:]) if is_example else [".PP", _escape(paragraph)]
    options = (each for each in command.get_params(context) if isinstance(each, click.Option))
    body += _list("OPTIONS", [row for each in options if (row := each.get_help_record(context))])
    body += _list("COMMANDS", [(f"{_name(each)}({section})", _summary(each)) for each in children])
    yield _page(f"{_name(context)}.{section}", _summary(context), body)
    for child in children:
        yield from _command_pages(child, section)


def _subcommands(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    if isinstance(group, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield click.Context(command, context, name, **command.context_settings)


def _name(context: click.Context) -> str:
    return context.command_path.replace(" ", "-")


def _summary(context: click.Context) -> str:
    return context.command.get_short_help_str(limit=200).removesuffix(".")


def _page(file: str, summary: str, body: list[str]) -> tuple[str, list[str]]:
    name, _, section = file.rpartition(".")
    others = (other.rpartition(".") for other in _FAMILY if other != file)
    return file, [
        f'.TH {name.upper()} {section} "" "swhen {__version__}"',
        *(".nh", ".ad l", ".SH NAME", f"{name} \\- {_escape(summary)}"),
        *body,
        ".SH SEE ALSO",
        ", ".join(f"\\fB{other}\\fR({number})" for other, _, number in others),
    ]


def _list(heading: str, items: list[tuple[str, str]]) -> list[str]:
    lines = [f".TP\n\\fB{_escape(term)}\\fR\n{_escape(meaning)}" for term, meaning in items]
    return [f".SH {heading}", *lines] if lines else []


def _verbatim(text: str) -> list[str]:
    return [".PP", ".nf", _escape(text.rstrip()), ".fi"]


def _escape(text: str) -> str:
    """Dashes, quotes and tildes stay ASCII, so that what is copied from a page works in a shell."""
    spelt = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    text = "".join(spelt.get(c, c) if c.isascii() else f"\\[u{ord(c):04X}]" for c in text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for file, lines in pages():
        (folder / file).write_text("\n".join(lines) + "\n")
