"""A scorecard in words and tables, for the terminal and the report alike."""

from datetime import UTC, datetime
from typing import NamedTuple

from swhen.evaluation.backtest.scorecard import Scorecard
from swhen.jobs.units import DAY, HOUR, MINUTE, format_duration
from swhen.jobs.wording import printable

_LABELS = {"base_rate": "base rate", "last_two": "last two", "limit": "users' limits"}


class Table(NamedTuple):
    """Plain text, some of it from the log. The first column names the rows."""

    title: str
    caption: str
    columns: list[str]
    rows: list[list[str]]


def label(forecaster: str) -> str:
    return _LABELS.get(forecaster, forecaster)


def horizon_label(seconds: int) -> str:
    if seconds < HOUR:
        return f"{seconds // MINUTE} min"
    return f"{seconds / HOUR:.1f} h" if seconds < 2 * DAY else f"{seconds / DAY:.1f} d"


def headline(card: Scorecard) -> str:
    first, last = (
        datetime.fromtimestamp(time, UTC).date() for time in (card.first_submit, card.last_submit)
    )
    protocol = "shuffled, which flatters" if card.shuffled else "forward in time"
    return (
        f"{printable(card.log)}, {first} to {last}, {protocol}: "
        f"{card.jobs:,} jobs predicted, of which the {card.overall.jobs:,} that started are scored."
    )


def summary_tables(card: Scorecard) -> list[Table]:
    has_suggestions = card.overall.suggested_limit.outrun is not None
    return [
        _starts(card),
        _waits(card),
        _run_times(card),
        *([_limits(card)] if has_suggestions else []),
    ]


def detail_tables(card: Scorecard) -> list[Table]:
    if len(card.partitions) < 2:
        return [_by_horizon(card)]
    return [_by_horizon(card), _waits_by_partition(card), _run_times_by_partition(card)]


def _starts(card: Scorecard) -> Table:
    overall = card.overall
    rows = [
        [
            label(name),
            *(_minutes(scores.mean_error), _minutes(scores.median_error)),
            _share(scores.within_factor_of_two),
            _share(overall.start_if_waited[name].within_factor_of_two),
        ]
        for name, scores in overall.start.items()
    ]
    return Table(
        "Likely starts",
        "Errors in minutes; then the waits that were right to within a factor of two, of all jobs"
        f" and of the {overall.waited:,} that waited a minute or more.",
        ["Forecaster", "Mean error", "Median error", "Right, of all", "Of those that waited"],
        rows,
    )


def _waits(card: Scorecard) -> Table:
    rows = [
        [
            label(name),
            _score(scores.brier),
            _share(scores.error_rate),
            _score(scores.calibration_error),
            _share(card.overall.p90_coverage[name]),
        ]
        for name, scores in card.overall.wait.items()
    ]
    return Table(
        "Waits",
        "The odds of a start within each of 15 times, from a minute to 11 days. The Brier score is"
        " their mean squared error: 0 is perfect, and 0.25 is saying 50% each time. Lower is"
        " better, but the last column should be near 90%.",
        ["Forecaster", "Brier score", "Errors", "Calibration error", "Within 90% bound"],
        rows,
    )


def _run_times(card: Scorecard) -> Table:
    rows = [[label(name), _time(error)] for name, error in card.overall.run_time_mae.items()]
    return Table("Run times", "Lower is better.", ["Forecaster", "Mean absolute error"], rows)


def _limits(card: Scorecard) -> Table:
    scores = card.overall.suggested_limit
    rows = [
        ["Jobs that would have outrun it", _share(scores.outrun)],
        ["Jobs for which it is below their own limit", _share(scores.shortened)],
        ["Of those, jobs that would have outrun it", _share(scores.outrun_when_shortened)],
        ["Its mean share of a job's own limit", _share(scores.share_of_limit)],
    ]
    return Table("Suggested limit", "At most 5% of jobs should outrun it.", ["", "Share"], rows)


def _by_horizon(card: Scorecard) -> Table:
    rows = [
        [
            horizon_label(horizon.seconds),
            _share(horizon.started_within),
            *(_score(scores.brier) for scores in horizon.wait.values()),
            _share(horizon.wait[card.model].error_rate),
            _score(horizon.wait[card.model].calibration_error),
        ]
        for horizon in card.horizons
    ]
    return Table(
        "Waits by horizon",
        f"Brier scores; then the errors and calibration error of {card.model}.",
        ["Within", "Started", *map(label, card.overall.wait), "Errors", "Calibration"],
        rows,
    )


def _waits_by_partition(card: Scorecard) -> Table:
    rows = [
        [
            _partition(name),
            f"{scores.jobs:,}",
            *(_score(each.brier) for each in scores.wait.values()),
            _score(scores.wait[card.model].calibration_error),
            _share(scores.p90_coverage[card.model]),
        ]
        for name, scores in card.partitions.items()
    ]
    return Table(
        "Waits by partition",
        f"Brier scores; then the calibration error and 90% bound of {card.model}.",
        ["Partition", "Jobs", *map(label, card.overall.wait), "Calibration", "In bound"],
        rows,
    )


def _run_times_by_partition(card: Scorecard) -> Table:
    rows = [
        [
            _partition(name),
            *map(_time, scores.run_time_mae.values()),
            _share(scores.suggested_limit.outrun),
        ]
        for name, scores in card.partitions.items()
    ]
    return Table(
        "Run times by partition",
        "Mean absolute errors; then the jobs that outran the suggested limit.",
        ["Partition", *map(label, card.overall.run_time_mae), "Outran"],
        rows,
    )


def _partition(name: str) -> str:
    return printable(name) or "(none)"


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _minutes(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds / MINUTE:,.0f}"


def _time(seconds: float | None) -> str:
    return "-" if seconds is None else format_duration(round(seconds))
