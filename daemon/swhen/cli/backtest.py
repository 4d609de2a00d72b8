"""`swhen backtest`: score the models on a log."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import click

from swhen.cli import log_options
from swhen.cli.common import FILE, check_outputs, echo_document, json_option, model_option
from swhen.history.readers.log import Hints
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.units import DAY

_SEEN_BY_THE_PRIOR = (
    "The prior was trained on this log, among others, which flatters the waits. "
    "For a fair score, name in SWHEN_PRIOR one that was not."
)


def _days_to_seconds(ctx: click.Context, param: click.Parameter, days: float | None) -> int | None:
    if days is not None and math.isnan(days):
        raise click.BadParameter("it must be a number of days, not nan")
    return None if days is None else round(days * DAY)


@click.command("backtest")
@click.argument("log", type=FILE)
@model_option
@click.option(
    "--from-job",
    type=int,
    metavar="ID",
    help="The first job to predict.  [default: the middle one]",
)
@click.option(
    "--last",
    type=click.FloatRange(min=0.01, max=100_000),
    metavar="DAYS",
    callback=_days_to_seconds,
    help="Of the log's later half, predict only the last so many days, which is quicker.",
)
@click.option(
    "--retrain-days",
    "retrain_every",
    type=click.FloatRange(min=0.01, max=10_000),
    metavar="DAYS",
    callback=_days_to_seconds,
    help="How often the models are fitted again.  [default: each model's own schedule]",
)
@click.option("--shuffled", is_flag=True, help="Use 10 random folds, which flatter the model.")
@click.option("--predictions", type=FILE, help="Write each job's predictions to this CSV file.")
@click.option("--report", type=FILE, help="Write the scorecard, with charts, to this HTML file.")
@log_options.as_hints
@json_option
def command(
    log: Path,
    model: str,
    from_job: int | None,
    last: int | None,
    retrain_every: int | None,
    shuffled: bool,
    predictions: Path | None,
    report: Path | None,
    hints: Hints,
    as_json: bool,
) -> None:
    """Replay a log, predict each job from what was known before it, and score the result.

    \b
      swhen backtest jobs.txt --last 60 --report scorecard.html

    Waits are scored beside the bayes model and the base rate, and run times beside users' limits
    and the last-two rule.
    """
    check_outputs(log, predictions, report)
    if last is not None and from_job is not None:
        raise click.UsageError("give --last or --from-job, not both")

    from swhen.evaluation import terminal
    from swhen.evaluation.backtest.results import BacktestResults
    from swhen.evaluation.backtest.runner import Backtest
    from swhen.evaluation.backtest.scorecard import Scorecard
    from swhen.history.formats import read_log
    from swhen.wait.boosted.model import BoostedModel
    from swhen.wait.boosted.prior import installed_prior
    from swhen.wait.registry import MODELS

    with terminal.progress_bars() as stage:
        read = stage("reading the log", 1)
        jobs, site = read_log(log, hints)
        read(1)
        first = _position(log, jobs, from_job, default=0 if shuffled else len(jobs) // 2)
        if last is not None:
            first = bisect_left(jobs, jobs[-1].submit - last, first, key=lambda job: job.submit)
        predicted = Backtest(jobs, site, first, MODELS[model], shuffled, retrain_every).run(stage)
    if model == BoostedModel.name and log.name in installed_prior().sources:
        predicted = replace(predicted, notes=(*predicted.notes, _SEEN_BY_THE_PRIOR))
    if predictions:
        with predictions.open("w", newline="") as file:
            predicted.write_csv(file)
    results = BacktestResults.of(predicted)
    card = Scorecard.of(log.name, predicted, results)
    if report:
        from swhen.evaluation.backtest.report import render

        report.write_text(render(card, results), encoding="utf-8")
    if as_json:
        echo_document(asdict(card))
    else:
        terminal.show(card)


def _position(log: Path, jobs: Sequence[Job], job_id: int | None, default: int) -> int:
    if not jobs:
        raise SwhenError(f"{log} has no jobs")
    if job_id is None:
        return default
    for position, job in enumerate(jobs):
        if job.job_id == job_id:
            return position
    raise SwhenError(f"{log} has no job {job_id}")
