"""A backtest as one HTML page."""

from swhen.evaluation import page
from swhen.evaluation.backtest import charts
from swhen.evaluation.backtest.results import BacktestResults
from swhen.evaluation.backtest.scorecard import Scorecard
from swhen.evaluation.backtest.tables import detail_tables, headline, summary_tables
from swhen.evaluation.backtest.verdict import verdict


def render(card: Scorecard, results: BacktestResults) -> str:
    sections = [
        *map(page.table, summary_tables(card)),
        *_charts(results),
        *map(page.table, detail_tables(card)),
    ]
    sentences = verdict(card), headline(card), *card.notes
    return page.render(f"swhen backtest of {card.model}", sentences, sections)


def _charts(results: BacktestResults) -> list[str]:
    if len(results) < charts.FEWEST_JOBS:
        return [page.paragraph("Too few jobs started to draw charts.")]
    return [
        page.chart(
            "Reliability",
            "Honest odds lie on the diagonal. Points below it promised starts that did not come.",
            charts.reliability_diagrams(results),
        ),
        page.chart(
            "Error over time",
            "By the time of submission, in UTC. Run-time errors are on a logarithmic scale.",
            charts.error_over_time(results),
        ),
    ]
