"""The report's charts, as SVG."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from swhen.evaluation.backtest.results import BacktestResults
from swhen.evaluation.backtest.scores import Scores, reliability
from swhen.evaluation.backtest.tables import horizon_label, label
from swhen.jobs.curve import HORIZONS
from swhen.jobs.units import MINUTE

FEWEST_JOBS = 20
"""A point that rests on fewer is noise, and is not drawn."""

_DRAWN_HORIZONS = (0, 3, 6, 8, 10, 12)
_MOST_PERIODS = 24
_COLOURS = {"bayes": "#e69f00", "last_two": "#e69f00", "base_rate": "#8a8f98", "limit": "#8a8f98"}
_OUR_COLOUR = "#0072b2"


def reliability_diagrams(jobs: BacktestResults) -> bytes:
    figure = Figure(figsize=(9, 6.2), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for axes, column in zip(panels.flat, _DRAWN_HORIZONS, strict=True):
        axes.plot([0, 1], [0, 1], color="black", linewidth=0.6, linestyle="--")
        for name, curves in jobs.curves.items():
            _line(axes, name, *reliability(curves[:, column], jobs.in_time[:, column], FEWEST_JOBS))
        axes.set_title(f"Start within {horizon_label(HORIZONS[column])}", fontsize=10)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("Odds given", fontsize=10)
    figure.supylabel("Share that did", fontsize=10)
    panels.flat[0].legend(frameon=False)
    return svg(figure)


def error_over_time(jobs: BacktestResults) -> bytes:
    periods = _periods(jobs)
    times = [date2num(datetime.fromtimestamp(time, UTC)) for time in periods]  # type: ignore[no-untyped-call]
    scores = list(periods.values())
    figure = Figure(figsize=(9, 7.5), layout="constrained")
    briers, coverage, errors = figure.subplots(3, sharex=True)
    errors.set_yscale("symlog", subs=[2, 5])
    for name in jobs.curves:
        _line(briers, name, times, [each.wait[name].brier for each in scores])
        _line(coverage, name, times, [each.p90_coverage[name] for each in scores])
    for name in jobs.run_times:
        seconds = np.array([each.run_time_mae[name] for each in scores], float)
        _line(errors, name, times, seconds / MINUTE)

    briers.set(ylabel="Brier score of waits", ylim=(0, None))
    coverage.set(ylabel="Started within the 90% bound")
    coverage.axhline(0.9, color="black", linewidth=0.6, linestyle="--")
    coverage.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    errors.set_ylabel("Run-time error, minutes")
    errors.yaxis.set_major_formatter("{x:,.0f}")
    errors.yaxis.set_minor_formatter("{x:,.0f}")
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    errors.xaxis.set_major_locator(locator)
    errors.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    for axes in (briers, errors):
        axes.legend(frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))
    return svg(figure)


def _periods(jobs: BacktestResults) -> dict[float, Scores]:
    """Scores over equal spans of submission time, by the mean time of each span's jobs."""
    count = min(_MOST_PERIODS, max(1, len(jobs) // (5 * FEWEST_JOBS)))
    edges = np.histogram_bin_edges(jobs.submit, count)
    period = edges[1:-1].searchsorted(jobs.submit)
    spans = (jobs[period == number] for number in range(count))
    return {span.submit.mean(): Scores.of(span) for span in spans if len(span) >= FEWEST_JOBS}


def _line(axes: Axes, name: str, x: ArrayLike, y: ArrayLike | Sequence[float | None]) -> None:
    colour = _COLOURS.get(name, _OUR_COLOUR)
    on_top = 3 if colour == _OUR_COLOUR else 2
    axes.plot(
        x, np.array(y, float), "o-", markersize=3, color=colour, label=label(name), zorder=on_top
    )
    axes.grid(color="#e6e8eb", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    # Without a fixed salt and with a date, the same backtest would give a different file each time.
    with mpl.rc_context({"svg.hashsalt": "swhen"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
