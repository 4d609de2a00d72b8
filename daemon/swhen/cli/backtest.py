"""`swhen backtest`: score a model on a log."""

import json
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

import click

from swhen.cli.common import FILE, json_option, model_option, timezone_option
from swhen.jobs.errors import SwhenError
from swhen.jobs.job import Job
from swhen.jobs.units import DAY, format_duration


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
    "--retrain-days",
    type=click.FloatRange(min=0.01, max=10_000),
    default=7,
    show_default=True,
    help="How often the model is fitted again.",
)
@click.option("--shuffled", is_flag=True, help="Use the paper's 10 random folds, which flatter.")
@click.option("--predictions", type=FILE, help="Write each job's predictions to this CSV file.")
@timezone_option
@json_option
def command(
    log: Path,
    model: str,
    from_job: int | None,
    retrain_days: float,
    shuffled: bool,
    predictions: Path | None,
    zone: tzinfo | None,
    as_json: bool,
) -> None:
    """Replay a log, predict each job from what was known before it, and score the result."""
    from swhen.history.formats import read_log
    from swhen.replay.backtest import Backtest
    from swhen.replay.wait_backtest import predict_forward, predict_shuffled
    from swhen.runtime.last_two import predict_each
    from swhen.wait.catalogue import MODELS

    jobs, site = read_log(log, zone)
    first = _position(log, jobs, from_job, default=0 if shuffled else len(jobs) // 2)
    if shuffled:
        curves = predict_shuffled(MODELS[model], jobs, site, lambda _: None)[first:]
    else:
        every = round(retrain_days * DAY)
        curves = predict_forward(MODELS[model], jobs, site, first, every, lambda _: None)
    backtest = Backtest(jobs[first:], curves, predict_each(jobs)[first:])
    if predictions:
        with predictions.open("w", newline="") as file:
            backtest.write_csv(file)
    scores = backtest.scores()
    if as_json:
        click.echo(json.dumps({"model": model, "jobs": len(curves), "horizons": scores}))
        return
    for row in scores:
        horizon = format_duration(int(row["seconds"]))
        click.echo(f"{horizon:>12}  Brier {row['brier']:.4f}  errors {row['error_rate']:.1%}")


def _position(log: Path, jobs: Sequence[Job], job_id: int | None, default: int) -> int:
    if not jobs:
        raise SwhenError(f"{log} has no jobs")
    if job_id is None:
        return default
    for position, job in enumerate(jobs):
        if job.job_id == job_id:
            return position
    raise SwhenError(f"{log} has no job {job_id}")
