"""A comparison in words and tables, for the terminal and the report alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from swhen.evaluation.backtest.tables import Table
from swhen.evaluation.simulation.comparison import Comparison
from swhen.evaluation.simulation.results import Figures, Waits
from swhen.evaluation.simulation.trace import describe_left_out
from swhen.jobs.units import HOUR, MINUTE
from swhen.jobs.wording import printable

_GAP = 2
_OWNERS_SHOWN = 5
"""At each end: those that gain most, and those that lose most."""
_Groups = Sequence[Mapping[str, Waits]]
"""The same groups of jobs in each run."""


def sentences(comparison: Comparison) -> list[str]:
    trace = comparison.trace
    if trace.is_modelled:
        each = (f"{m.name} ({m.cpus:,} CPUs at speed {m.speed:g})" for m in trace.machines)
        cluster = f"modelled partitions: {', '.join(each)}"
    else:
        cluster = f"one pool of {trace.machines[0].cpus:,} CPUs"
    lines = [printable(f"{comparison.log}: {len(trace.arrivals):,} jobs simulated on {cluster}.")]
    if trace.left_out:
        lines.append(f"Left out: {describe_left_out(trace.left_out)}.")
    return lines


def summary(comparison: Comparison, use: Sequence[list[str]] = ()) -> Table:
    """`use` takes the place of the row for utilisation."""
    rows = [
        _row(comparison, "Mean wait", lambda figures: format_wait(figures.mean_wait)),
        _row(comparison, "Median wait", lambda figures: format_wait(figures.median_wait)),
        _row(comparison, "95% start within", lambda figures: format_wait(figures.p95_wait)),
        _row(comparison, "Longest wait", lambda figures: format_wait(figures.max_wait)),
        _row(comparison, "Mean bounded slowdown", lambda f: f"{f.mean_bounded_slowdown:,.1f}"),
        _row(
            comparison,
            "Weighted flow time",
            lambda figures: format_wait(figures.weighted_flow_time),
        ),
        *(use or [_row(comparison, "Utilisation", lambda f: f"{f.utilisation:.1%}")]),
    ]
    caption = "Flow time is wait plus run time."
    if others := [comparison.winners_and_losers(each) for each in comparison.outcomes[1:]]:
        jobs = len(comparison.trace.arrivals)
        rows.append(["Jobs that start sooner", "", *(f"{won / jobs:.1%}" for won, _ in others)])
        rows.append(["Jobs that start later", "", *(f"{lost / jobs:.1%}" for _, lost in others)])
        caption += " Sooner and later are than in the first column, by a minute or more."
    return Table("Policies", caption, ["", *comparison.labels], rows)


def details(comparison: Comparison) -> list[Table]:
    figures = [outcome.figures for outcome in comparison.outcomes]
    tables = [by_group(comparison, "job size", "CPUs", "Mean waits.", [f.by_size for f in figures])]
    if len(figures[0].by_account) > 1:
        tables.append(by_owner(comparison, "account", [each.by_account for each in figures]))
    if len(comparison.trace.machines) > 1:
        tables.append(_by_partition(comparison))
    return tables


def narrowed(table: Table, policies: int, width: int) -> Iterator[Table]:
    """The table in parts that fit a terminal, each with the columns before the policies'."""
    lines = [table.columns, *table.rows]
    widths = [max(map(len, column)) + _GAP for column in zip(*lines, strict=True)]
    start = shared = len(widths) - policies
    while start < len(widths):
        stop = start + 1
        while stop < len(widths) and sum(widths[:shared] + widths[start : stop + 1]) <= width:
            stop += 1
        columns, *rows = (line[:shared] + line[start:stop] for line in lines)
        caption = table.caption if start == shared else "Continued."
        yield Table(table.title, caption, columns, rows)
        start = stop


def by_group(
    comparison: Comparison, what: str, column: str, caption: str, groups: _Groups
) -> Table:
    rows = [
        _mean_waits(printable(name) or "(none)", [each[name] for each in groups])
        for name in groups[0]
    ]
    return Table(
        f"Winners and losers by {what}", caption, [column, "Jobs", *comparison.labels], rows
    )


def by_owner(comparison: Comparison, what: str, groups: _Groups) -> Table:
    """Of accounts or users, which are too many to show all."""
    first, last = groups[0], groups[-1]
    if len(groups) > 1:
        names = sorted(
            first, key=lambda n: first[n].jobs * (last[n].mean_wait - first[n].mean_wait)
        )
        del names[_OWNERS_SHOWN:-_OWNERS_SHOWN]
        which = "whose total wait falls most and rises most, from the first column to the last"
    else:
        names = sorted(first, key=lambda name: -first[name].jobs)[: 2 * _OWNERS_SHOWN]
        which = "with the most jobs"
    shown = [{name: each[name] for name in names} for each in groups]
    return by_group(comparison, what, what.title(), f"Mean waits of the {what}s {which}.", shown)


def _by_partition(comparison: Comparison) -> Table:
    def share(name: str) -> Callable[[Figures], str]:
        return lambda f: (
            f"{f.by_partition[name].jobs / f.jobs:.1%}" if name in f.by_partition else "-"
        )

    rows = [_row(comparison, printable(m.name), share(m.name)) for m in comparison.trace.machines]
    return Table("Where jobs ran", "Shares of all jobs.", ["Partition", *comparison.labels], rows)


def _row(comparison: Comparison, name: str, cell: Callable[[Figures], str]) -> list[str]:
    return [name, *(cell(outcome.figures) for outcome in comparison.outcomes)]


def _mean_waits(name: str, waits: Sequence[Waits]) -> list[str]:
    first, *others = (each.mean_wait for each in waits)
    changed = (
        f"{format_wait(x)} ({x / first - 1:+.0%})" if first else format_wait(x) for x in others
    )
    return [name, f"{waits[0].jobs:,}", format_wait(first), *changed]


def format_wait(seconds: float) -> str:
    if seconds < HOUR:
        return f"{seconds:.0f} s" if seconds < MINUTE else f"{seconds / MINUTE:.1f} min"
    return f"{seconds / HOUR:,.{2 if seconds < 10 * HOUR else 1}f} h"
