"""A backtest as one HTML page."""

from swhen.replay import charts, page
from swhen.replay.judged import Judged
from swhen.replay.scorecard import Scorecard
from swhen.replay.tables import detail_tables, headline, summary_tables


def render(card: Scorecard, judged: Judged) -> str:
    sections = [
        *map(page.table, summary_tables(card)),
        *_charts(judged),
        *map(page.table, detail_tables(card)),
    ]
    return page.render(f"swhen backtest of {card.model}", [headline(card), *card.notes], sections)


def _charts(judged: Judged) -> list[str]:
    if len(judged) < charts.FEWEST_JOBS:
        return [page.paragraph("Too few jobs started to draw charts.")]
    return [
        page.chart(
            "Reliability",
            "Honest odds lie on the diagonal. Points below it promised starts that did not come.",
            charts.reliability_diagrams(judged),
        ),
        page.chart(
            "Error over time",
            "By the time of submission, in UTC. Run-time errors are on a logarithmic scale.",
            charts.error_over_time(judged),
        ),
    ]
