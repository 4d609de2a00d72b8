"""A comparison of sites in words and tables, for the terminal and the report alike."""

from collections.abc import Callable, Iterator
from itertools import islice

from swhen.evaluation.backtest.tables import Table
from swhen.evaluation.simulation import tables
from swhen.evaluation.simulation.tables import format_wait
from swhen.evaluation.simulation.trace import describe_left_out
from swhen.evaluation.what_if.comparison import NO_GPU, SiteComparison, SiteFigures, Size
from swhen.evaluation.what_if.match import MOST_LOST, Match, Pair, WaitSummary
from swhen.jobs.wording import printable

_REASONS_SHOWN, _PARTITIONS_SHOWN = 3, 12


def sentences(comparison: SiteComparison) -> list[str]:
    """The first says whether to trust the rest."""
    today = next(iter(comparison.sites))
    lines = [verdict(comparison.match, today), *_notes(comparison)]
    return list(map(printable, lines))


def verdict(match: Match, today: str) -> str:
    means = _means(match)
    if match.is_good:
        return f"The replay of {today} matches the log: the mean wait is {means}."
    faults = [f"the mean wait is {means}"] * match.is_off
    for name in match.partitions_off if len(match.by_partition) > 1 else ():
        faults.append(f"the mean wait in {name} is {_means(match.by_partition[name])}")
    if match.lost_cpu_time > MOST_LOST:
        faults.append(f"jobs with {match.lost_cpu_time:.0%} of the log's CPU time did not run")
    return (
        f"Warning: the replay of {today} does not match the log: {'; '.join(faults)}. The site file"
        " may lack nodes, limits or priorities, so do not rely on the figures below."
    )


def match_table(comparison: SiteComparison) -> Table:
    match = comparison.match

    def row(name: str, cell: Callable[[WaitSummary], str], pair: Pair = match) -> list[str]:
        return [name, cell(pair.log), cell(pair.replay)]

    def mean(waits: WaitSummary) -> str:
        return format_wait(waits.mean_wait)

    rows = [
        row("Mean wait", mean),
        row("Median wait", lambda waits: format_wait(waits.median_wait)),
        row("95% start within", lambda waits: format_wait(waits.p95_wait)),
        row("Wait a minute or more", lambda waits: f"{waits.waited:.1%}"),
    ]
    busiest = sorted(match.by_partition.items(), key=lambda item: -item[1].log.jobs)
    for name, pair in busiest[:_PARTITIONS_SHOWN] if len(busiest) > 1 else ():
        rows.append(row(f"Mean wait in {printable(name) or '(none)'}", mean, pair))
    caption = f"Of the {match.log.jobs:,} jobs that ran in both."
    return Table("The log and its replay", caption, ["", "Log", comparison.labels[0]], rows)


def summary(comparison: SiteComparison) -> Table:
    use = [["Use of CPUs", *(f"{each.utilisation:.1%}" for each in comparison.figures)]]
    if any(of_gpus := [each.gpu_utilisation for each in comparison.figures]):
        use.append(["Use of GPUs", *("-" if x is None else f"{x:.1%}" for x in of_gpus)])
    return tables.summary(comparison, use)._replace(title="Sites")


def details(comparison: SiteComparison) -> list[Table]:
    figures, found = comparison.figures, []
    if len(figures[0].by_partition) > 1:
        groups = [each.by_partition for each in figures]
        caption = "Mean waits, by the partition that a job has in the log."
        found.append(tables.by_group(comparison, "partition", "Partition", caption, groups))
    if figures[0].by_gpu_type.keys() != {NO_GPU}:
        groups, caption = [f.by_gpu_type for f in figures], "Mean waits, by the type asked for."
        found.append(tables.by_group(comparison, "GPU type", "GPUs", caption, groups))
    found += tables.details(comparison)
    if len(figures[0].by_user) > 1:
        found.append(tables.by_owner(comparison, "user", [each.by_user for each in figures]))
    return found


def _notes(comparison: SiteComparison) -> Iterator[str]:
    sizes = (f"{name} ({_size(Size.of(each))})" for name, each in comparison.sites.items())
    jobs = len(comparison.trace.arrivals)
    yield f"{comparison.log}: {jobs:,} jobs simulated on {' and '.join(sizes)}."
    if left_out := comparison.trace.left_out:
        yield f"Left out: {describe_left_out(left_out)}."
    if count := comparison.without_options:
        today = next(iter(comparison.sites))
        yield f"{_jobs(count)} lost options that name what {today} lacks, such as a feature."
    for name, count in comparison.elsewhere.items():
        if count:
            yield f"{name} lacks the partition of {_jobs(count)}, which may use any of its own."
    for label, figures in zip(comparison.labels, comparison.figures, strict=True):
        yield from _notes_on_a_run(label, figures)
    told: set[str] = set()
    for name, each in comparison.sites.items():
        if new := [item for item in each.unmodelled if item not in told]:
            yield f"Of {name}, the replay does not follow: {'; '.join(new)}."
            told.update(new)


def _notes_on_a_run(label: str, figures: SiteFigures) -> Iterator[str]:
    if reasons := figures.cannot_run:
        commonest = (f"{why} ({n:,})" for why, n in islice(reasons.items(), _REASONS_SHOWN))
        others = "; and others" * (len(reasons) > _REASONS_SHOWN)
        yield (
            f"Warning: {_jobs(sum(reasons.values()))} did not run on {label}, which leaves more"
            f" room there, and no column counts them: {'; '.join(commonest)}{others}."
        )
    if figures.preempted:
        yield f"On {label}, preemption ended {_jobs(figures.preempted)}, and none was run again."


def _means(pair: Pair) -> str:
    real, replayed = pair.log.mean_wait, pair.replay.mean_wait
    change = f" ({replayed / real - 1:+.0%})" if real else ""
    return f"{format_wait(replayed)} against the log's {format_wait(real)}{change}"


def _size(size: Size) -> str:
    counts = {"node": size.nodes, "CPU": size.cpus, "GPU": size.gpus}
    return ", ".join(f"{n:,} {unit}{'s' * (n != 1)}" for unit, n in counts.items() if n)


def _jobs(count: int) -> str:
    return f"{count:,} job{'s' * (count != 1)}"
