"""Putting answers on a terminal. Whatever came from a job or a daemon is shown as plain text."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

from swhen.jobs import wording
from swhen.jobs.curve import WaitCurve
from swhen.jobs.forecast import Forecast
from swhen.jobs.units import DAY, HOUR, MINUTE

_CURVE_WAITS = [n * MINUTE for n in (1, 10, 30)] + [n * HOUR for n in (1, 3, 6, 12)]
_CURVE_WAITS += [n * DAY for n in (1, 3, 7)]
_BAR_WIDTH = 30


def say(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(wording.printable(line))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="" if _is_plain() else "bold")
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(wording.printable(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 1000, no_color=_is_plain())
    with console.capture() as drawn:
        console.print(grid)
    click.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def draw(curve: WaitCurve) -> None:
    """A bar for the odds of starting within each round time, until they are all but sure."""
    mark = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    for wait in _CURVE_WAITS:
        odds = curve.probability_within(wait)
        bar = mark * round(odds * _BAR_WIDTH)
        bar = bar if _is_plain() else click.style(bar, fg="cyan")
        click.echo(f"{wording.span(wait):>9} {wording.percent(odds):>4} {bar}".rstrip())
        if odds >= 0.98:
            return


def dateline(forecast: Forecast) -> list[str]:
    """A line for an answer that is not about now, as one from a stored history is not."""
    if abs(time.time() - forecast.as_of) < 10 * MINUTE:
        return []
    moment = datetime.fromtimestamp(forecast.as_of)
    return [f"as of {moment:%Y-%m-%d %H:%M}, the history's last submission"]


def _is_plain() -> bool:
    return bool(os.environ.get("NO_COLOR"))
