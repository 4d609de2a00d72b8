"""A backtest as one HTML page that needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from swhen.replay import charts
from swhen.replay.judged import Judged
from swhen.replay.scorecard import Scorecard
from swhen.replay.tables import Table, detail_tables, headline, summary_tables

_STYLE = """
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; color: #1c2128; background: white;
       font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h2 { margin: 2rem 0 0; font-size: 1.2rem; }
h2 + p { margin: 0 0 0.5rem; color: #57606a; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0 0.2rem 1.8rem; text-align: right; border-bottom: 1px solid #e6e8eb; }
th { border-color: #1c2128; }
th:first-child, td:first-child { padding-left: 0; text-align: left; }
img { width: 100%; }
"""


def render(card: Scorecard, judged: Judged) -> str:
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        _tag("title", f"swhen backtest of {card.model}"),
        f"<style>{_STYLE}</style>",
        _tag("h1", f"swhen backtest of {card.model}"),
        *(_tag("p", sentence) for sentence in (headline(card), *card.notes)),
        *map(_table, summary_tables(card)),
        *_charts(judged),
        *map(_table, detail_tables(card)),
        "</html>\n",
    ]
    return "\n".join(parts)


def _charts(judged: Judged) -> list[str]:
    if len(judged) < charts.FEWEST_JOBS:
        return [_tag("p", "Too few jobs started to draw charts.")]
    return [
        _chart(
            "Reliability",
            "Honest odds lie on the diagonal. Points below it promised starts that did not come.",
            charts.reliability_diagrams(judged),
        ),
        _chart(
            "Error over time",
            "By the time of submission, in UTC. Run-time errors are on a logarithmic scale.",
            charts.error_over_time(judged),
        ),
    ]


def _chart(title: str, caption: str, svg: bytes) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return _section(title, caption, f'<img alt="{escape(title)}" src="{source}">')


def _table(table: Table) -> str:
    rows = [_row("th", table.columns), *(_row("td", row) for row in table.rows)]
    return _section(table.title, table.caption, "\n".join(["<table>", *rows, "</table>"]))


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(_tag(tag, cell) for cell in cells)}</tr>"


def _section(title: str, caption: str, body: str) -> str:
    return f"<section>\n{_tag('h2', title)}\n{_tag('p', caption)}\n{body}\n</section>"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
