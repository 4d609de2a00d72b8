"""A backtest in the terminal: its progress, and then its scorecard."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from rich import box, progress, table
from rich.console import Console

from swhen.evaluation.backtest.runner import Stage
from swhen.evaluation.backtest.scorecard import Scorecard
from swhen.evaluation.backtest.tables import Table, detail_tables, headline, summary_tables
from swhen.evaluation.backtest.verdict import verdict


@contextmanager
def progress_bars() -> Iterator[Stage]:
    """A bar on stderr for each stage, if that is a terminal."""
    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        disable=not sys.stderr.isatty(),
    ) as bars:
        yield lambda name, jobs: partial(bars.advance, bars.add_task(name, total=jobs))


def show(card: Scorecard) -> None:
    sentences = verdict(card), headline(card), *card.notes
    show_tables(sentences, [*summary_tables(card), *detail_tables(card)])


def show_tables(sentences: Iterable[str], tables: Iterable[Table]) -> None:
    # Names come from the log, so nothing in them may be taken for rich's markup.
    console = Console(markup=False, emoji=False, highlight=False)
    for sentence in sentences:
        console.print(sentence)
    for each in tables:
        console.print(f"\n{each.title}", style="bold")
        console.print(each.caption, style="dim")
        console.print(_grid(each))


def _grid(plain: Table) -> table.Table:
    grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    grid.add_column(plain.columns[0], overflow="fold")
    for column in plain.columns[1:]:
        grid.add_column(column, justify="right", no_wrap=True)
    for row in plain.rows:
        grid.add_row(*row)
    return grid
