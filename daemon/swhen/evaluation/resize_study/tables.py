"""A study's findings in words and tables, for the terminal and the report alike."""

from statistics import fmean

from swhen.evaluation.backtest.tables import Table
from swhen.evaluation.resize_study.measures import Mean
from swhen.evaluation.resize_study.results import Series, StudyResults
from swhen.evaluation.simulation.trace import describe_left_out
from swhen.jobs.units import HOUR
from swhen.jobs.wording import printable, span


def sentences(results: StudyResults) -> list[str]:
    study, samples = results.study, results.samples
    first, last = samples[0].seed, samples[-1].seed
    seeds = f"seed {first}" if first == last else f"seeds {first} to {last}"
    jobs, load = fmean(len(s.jobs) for s in samples), fmean(s.load for s in samples)
    users = fmean(len({job.user for job in sample.jobs}) for sample in samples)
    lines = [
        f"{printable(results.log)}, {seeds}: the mean sample has {jobs:,.0f} jobs of "
        f"{users:.0f} users, which load {study.nodes} nodes to {load:.0%}.",
        f"Times are the testbed's, which runs {study.speed_up:g} times as fast as the log. "
        "Rows are simulated unless marked live.",
    ]
    if samples[1:]:
        lines.append("Figures are means over the samples, with 95% intervals in brackets.")
    if results.left_out:
        lines.append(f"Left out of the log: {describe_left_out(results.left_out)}.")
    return lines


def time_unit(results: StudyResults) -> tuple[str, int]:
    study = results.study
    return ("h", HOUR) if study.user.deadline / study.speed_up >= 2 * HOUR else ("s", 1)


def tables(results: StudyResults) -> list[Table]:
    with_user = [each for each in results.series if each.scenario.nodes]
    found = [_user(results, with_user), _others(results), _costs(with_user), _contrasts(results)]
    return [table for table in found if table.rows]


def _user(results: StudyResults, series: list[Series]) -> Table:
    study, (unit, seconds) = results.study, time_unit(results)
    rows = [
        [
            each.label,
            _cell(each.mean("makespan"), ",.2f", seconds),
            f"{sum(bool(m.met_deadline) for m in each.measures)} of {len(each.measures)}",
            str(sum(m.timed_out or 0 for m in each.measures)),
            each.scenario.published.get("makespan", ""),
        ]
        for each in series
    ]
    caption = (
        f"From the first submission until the last of {study.user.jobs} jobs ends. The deadline is "
        f"{study.user.deadline / study.speed_up / seconds:.4g} {unit}, or "
        f"{span(study.user.deadline)} in the log's time."
    )
    columns = ["", f"Makespan, {unit}", "In time", "Time-outs", "Published"]
    return _without_blanks(Table("The generative user", caption, columns, rows))


def _others(results: StudyResults) -> Table:
    rows = [
        [
            each.label,
            _cell(each.mean("allocation_rate"), ".1f", 0.01),
            _cell(each.mean("others_wait"), _wait_format(results)),
            each.scenario.published.get("others_wait", ""),
        ]
        for each in results.series
    ]
    columns = ["", "Nodes in use, %", "Mean wait, s", "Published"]
    return _without_blanks(Table("Everyone else", "After the warm-up.", columns, rows))


def _costs(series: list[Series]) -> Table:
    rows = [
        [
            each.label,
            _cell(each.mean("node_hours"), ".3g"),
            _cell(each.mean("resizes"), ",.0f"),
            _cell(each.mean("resize_seconds"), ",.0f"),
        ]
        for each in series
    ]
    caption = "Node-hours are for one of the user's jobs, and resizes for them all."
    return Table("Costs", caption, ["", "Node-hours", "Resizes", "Resizing, s"], rows)


def _contrasts(results: StudyResults) -> Table:
    unit, seconds = time_unit(results)
    rows = [
        [
            f"{ours.label} - {theirs.label}",
            _cell(ours.minus(theirs, "makespan"), "+,.2f", seconds),
            _cell(ours.minus(theirs, "others_wait"), f"+{_wait_format(results)}"),
        ]
        for ours, theirs in results.contrasts()
    ]
    columns = ["", f"Makespan, {unit}", "Others' mean wait, s"]
    return Table("Differences", "Taken sample by sample.", columns, rows)


def _wait_format(results: StudyResults) -> str:
    return ",.0f" if time_unit(results)[0] == "h" else ",.1f"


def _cell(figure: Mean | None, form: str, unit: float = 1) -> str:
    if figure is None:
        return ""
    mean, low, high = (format(value / unit, form) for value in figure)
    return mean if low == high else f"{mean} ({low} to {high})"


def _without_blanks(table: Table) -> Table:
    """The last column is for published figures, which not every study has."""
    if any(row[-1] for row in table.rows):
        return table
    return table._replace(columns=table.columns[:-1], rows=[row[:-1] for row in table.rows])
