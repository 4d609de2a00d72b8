"""Write the man pages into a folder, from the commands' own help and the sample settings."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from click_man.man import ManPage

from swhen import __version__
from swhen.cli.daemon import command as swhend
from swhen.cli.main import swhen
from swhen.service.config import DEFAULT_PATH, SAMPLE_PATH

_FAMILY = (("swhen", 1), ("swhen.toml", 5), ("swhend", 8))


def pages() -> Iterator[tuple[str, str]]:
    """Each page's file name and text."""
    yield from _command_pages(_context(swhen, "swhen"), 1)
    yield from _command_pages(_context(swhend, "swhend"), 8)
    page = ManPage("swhen.toml")
    page.short_help = "the settings of swhend"
    opening = f"swhend reads {DEFAULT_PATH}, in TOML. These are its settings and defaults."
    page.description = _paragraphs(opening, "\b\n" + SAMPLE_PATH.read_text())
    yield _finish(page, 5)


def _command_pages(context: click.Context, section: int) -> Iterator[tuple[str, str]]:
    """click-man's own walk misses commands that are imported late, and escapes nothing."""
    command, page = context.command, ManPage(context.command_path)
    page.short_help = _summary(command)
    page.synopsis = " ".join(command.collect_usage_pieces(context))
    page.description = _paragraphs(*inspect.cleandoc(command.help or "").split("\n\n"))
    options = (each for each in command.get_params(context) if isinstance(each, click.Option))
    rows = filter(None, (each.get_help_record(context) for each in options))
    page.options = [(flags, _escape(meaning)) for flags, meaning in rows]
    listed = ""
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if (child := command.get_command(context, name)) and not child.hidden:
                title = _escape(f"{context.command_path} {name}({section})".replace(" ", "-"))
                listed += f".TP\n\\fB{title}\\fR\n{_summary(child)}\n"
                yield from _command_pages(_context(child, name, context), section)
    yield _finish(page, section, listed and f".SH COMMANDS\n{listed}")


def _context(command: click.Command, name: str, up: click.Context | None = None) -> click.Context:
    return click.Context(command, up, name, **command.context_settings)


def _summary(command: click.Command) -> str:
    return _escape(command.get_short_help_str(limit=200).removesuffix("."))


def _finish(page: ManPage, section: int, more: str = "") -> tuple[str, str]:
    """click-man knows only section 1, writes a synopsis even if empty, and has no SEE ALSO."""
    name = page.command.replace(" ", "-")
    title = f'.TH {name.upper()} {section} "" "swhen {__version__}"\n.nh\n.ad l'
    body = str(page).partition("\n")[2].replace(f".SH SYNOPSIS\n.B {page.command}\n\n", "")
    others = (f"\\fB{other}\\fR({number})" for other, number in _FAMILY if other != name)
    return f"{name}.{section}", f"{title}\n{body}{more}.SH SEE ALSO\n{', '.join(others)}\n"


def _paragraphs(*texts: str) -> str:
    """One that opens with click's `\\b` keeps its lines."""
    kept = (re.sub(r"(?s)^\x08\n(.*)", r".nf\n\1\n.fi", _escape(text.rstrip())) for text in texts)
    return "\n\n".join(kept)


def _escape(text: str) -> str:
    """Dashes, quotes and tildes stay ASCII, so that what is copied from a page works in a shell."""
    spelt = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    text = "".join(spelt.get(c, c) if c.isascii() else f"\\[u{ord(c):04X}]" for c in text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in pages():
        (folder / file).write_text(text)
