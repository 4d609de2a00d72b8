"""An HTML page of tables and charts that needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from swhen.evaluation.backtest.tables import Table

_STYLE = """
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; color: #1c2128; background: white;
       font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h2 { margin: 2rem 0 0; font-size: 1.2rem; }
h2 + p { margin: 0 0 0.5rem; color: #57606a; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0 0.2rem 1.8rem; text-align: right; border-bottom: 1px solid #e6e8eb; }
th { border-color: #1c2128; }
td { white-space: nowrap; }
th:first-child, td:first-child { padding-left: 0; text-align: left; }
img { width: 100%; }
"""


def render(title: str, sentences: Iterable[str], sections: Iterable[str]) -> str:
    """`sections` come from the functions below, and all else is plain text."""
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        _tag("title", title),
        f"<style>{_STYLE}</style>",
        _tag("h1", title),
        *map(paragraph, sentences),
        *sections,
        "</html>\n",
    ]
    return "\n".join(parts)


def paragraph(text: str) -> str:
    return _tag("p", text)


def chart(title: str, caption: str, svg: bytes) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return _section(title, caption, f'<img alt="{escape(title)}" src="{source}">')


def table(plain: Table) -> str:
    rows = [_row("th", plain.columns), *(_row("td", row) for row in plain.rows)]
    return _section(plain.title, plain.caption, "\n".join(["<table>", *rows, "</table>"]))


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(_tag(tag, cell) for cell in cells)}</tr>"


def _section(title: str, caption: str, body: str) -> str:
    return f"<section>\n{_tag('h2', title)}\n{_tag('p', caption)}\n{body}\n</section>"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
