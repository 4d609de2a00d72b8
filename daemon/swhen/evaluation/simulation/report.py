"""A comparison as an HTML page, with its charts."""

from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from swhen.evaluation import page
from swhen.evaluation.backtest.charts import svg
from swhen.evaluation.backtest.tables import Table
from swhen.evaluation.simulation.comparison import Comparison
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.jobs.wording import span

_MARKED_WAITS = (10, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 60 * DAY)
_PALETTE = colormaps["tab10"]


def render(
    comparison: Comparison, sentences: Iterable[str], above: Iterable[Table], below: Iterable[Table]
) -> str:
    sections = [
        *map(page.table, above),
        page.chart(
            "Long waits",
            "The share of jobs that waited longer than each time. Both scales are logarithmic.",
            _long_waits(comparison),
        ),
        page.chart("Waits by job size", "Lower is better.", _by_size(comparison)),
        *map(page.table, below),
    ]
    return page.render("swhen replay", sentences, sections)


def _long_waits(comparison: Comparison) -> bytes:
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    axes = figure.subplots()
    longest = max(HOUR, *(outcome.figures.max_wait for outcome in comparison.outcomes))
    times = np.geomspace(_MARKED_WAITS[0], longest, 300)
    for number, outcome in enumerate(comparison.outcomes):
        longer = 1 - np.sort(outcome.waits).searchsorted(times, "right") / len(outcome.waits)
        axes.plot(times, longer, color=_PALETTE(number % 10), label=comparison.labels[number])
    axes.set_ylim(max(1e-4, 0.5 / len(comparison.trace.arrivals)), 1)
    axes.set(xscale="log", yscale="log", xlim=(times[0], times[-1]))
    marks = [wait for wait in _MARKED_WAITS if wait <= longest]
    axes.set_xticks(marks, map(span, marks))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=2))
    axes.minorticks_off()
    return _finish(figure, axes)


def _by_size(comparison: Comparison) -> bytes:
    figure = Figure(figsize=(9, 4), layout="constrained")
    means, longest = figure.subplots(1, 2)
    sizes = list(comparison.outcomes[0].figures.by_size)
    width = 0.8 / len(comparison.outcomes)
    for number, outcome in enumerate(comparison.outcomes):
        groups = outcome.figures.by_size.values()
        places = np.arange(len(sizes)) - 0.4 + (number + 0.5) * width
        colour, label = _PALETTE(number % 10), comparison.labels[number]
        means.bar(places, [g.mean_wait / HOUR for g in groups], width, color=colour, label=label)
        longest.bar(places, [g.max_wait / HOUR for g in groups], width, color=colour)
    for axes, name in (means, "Mean"), (longest, "Longest"):
        axes.set_xticks(range(len(sizes)), sizes, rotation=30 if len(sizes) > 5 else 0)
        axes.set(xlabel="CPUs", ylabel=f"{name} wait, hours", ylim=(0, None))
    return _finish(figure, means, longest)


def _finish(figure: Figure, *panels: Axes) -> bytes:
    for axes in panels:
        axes.grid(color="#e6e8eb", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, ncols=2, loc="outside upper right")
    return svg(figure)
