"""A study's results as an HTML page, with a chart of nodes over time."""

import numpy as np
from matplotlib.figure import Figure

from swhen.evaluation import page
from swhen.evaluation.backtest.charts import svg
from swhen.evaluation.resize_study import tables
from swhen.evaluation.resize_study.measures import nodes_held
from swhen.evaluation.resize_study.results import StudyResults

_POINTS = 1500


def render(results: StudyResults) -> str:
    caption = f"The sample with seed {results.samples[0].seed}."
    picture = page.chart("Nodes over time", caption, svg(nodes_over_time(results)))
    sections = [*map(page.table, tables.tables(results)), picture]
    return page.render("swhen replay: malleable jobs", tables.sentences(results), sections)


def nodes_over_time(results: StudyResults) -> Figure:
    study, series, (unit, seconds) = results.study, results.series, tables.time_unit(results)
    figure = Figure(figsize=(9, 0.9 + 1.4 * len(series)), layout="constrained")
    panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    last = max(each.first.end for each in series)
    times = np.linspace(0, last, _POINTS)
    deadline = (study.warm_up + study.user.deadline) / study.speed_up / seconds
    for axes, each in zip(panels, series, strict=True):
        held = np.array([nodes_held(jobs, times) for jobs in (each.first.user, each.first.others)])
        changes = np.diff(held, prepend=-1).any(axis=0)
        axes.stackplot(
            times[changes] / seconds,
            held[:, changes],
            labels=["The generative user", "Everyone else"],
            colors=["#0072b2", "#c9cdd3"],
            step="post",
        )
        axes.axvline(deadline, color="#d55e00", linewidth=1, linestyle="--", label="Deadline")
        axes.set_title(each.label, fontsize=10, loc="left", parse_math=False)
        axes.set(ylabel="Nodes", ylim=(0, study.nodes), xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel(f"The testbed's time, {unit}")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, frameon=False, ncols=3, loc="outside upper right")
    return figure
