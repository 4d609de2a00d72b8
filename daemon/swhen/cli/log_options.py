"""The options of every command that reads a log."""

from collections.abc import Callable
from datetime import tzinfo
from functools import wraps
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from swhen.history.readers.log import Hints

NAMES = frozenset({"zone", "columns", "dates", "skip_bad_rows"})


def _parse_zone(ctx: click.Context, param: click.Parameter, name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"it must be a name like Europe/Paris, not {name!r}") from None


def _parse_columns(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(",")) if text else ()
    if len({"=" in name for name in names}) > 1:
        raise click.BadParameter("it must name every column, or hold only THEIRS=OURS pairs")
    return names


def as_hints(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, which the command gets as one argument, `hints`."""

    @click.option(
        "--timezone",
        "zone",
        metavar="ZONE",
        callback=_parse_zone,
        help="Where sacct's local times were written.  [default: this machine's zone]",
    )
    @click.option(
        "--columns",
        metavar="NAMES",
        callback=_parse_columns,
        help="Each column's name in order, as in sacct's --format; or THEIRS=OURS pairs, to rename"
        " columns of the header.",
    )
    @click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first"]),
        help="How to read 01/02/2025, if no date in the log shows it.",
    )
    @click.option("--skip-bad-rows", is_flag=True, help="Leave out rows that make no sense.")
    @wraps(command)
    def with_hints(
        zone: tzinfo | None,
        columns: tuple[str, ...],
        dates: str | None,
        skip_bad_rows: bool,
        **others: Any,
    ) -> None:
        day_first = None if dates is None else dates == "day-first"
        command(hints=Hints(zone, columns, day_first, skip_bad_rows), **others)

    return with_hints
