"""`swhen forecast`: the odds for a job that has not been submitted."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from swhen.cli.common import FILE, default_db, json_option
from swhen.jobs import wording
from swhen.jobs.curve import HORIZONS
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.job import Request
from swhen.jobs.sbatch import parse_submission
from swhen.jobs.submission import Submission
from swhen.jobs.units import format_duration, parse_duration
from swhen.slurm.users import user_name


def _parse_waits(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> list[int]:
    try:
        waits = [parse_duration(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if None in waits:
        raise click.BadParameter(f"it must be a time, not {texts[waits.index(None)]!r}")
    return [wait or 0 for wait in waits]


def _parse_odds(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> list[float]:
    certainties = []
    for text in texts:
        try:
            certainties.append(float(text.removesuffix("%")) / (100 if "%" in text else 1))
        except ValueError:
            certainties.append(0)
        if not 0 < certainties[-1] <= 1:
            raise click.BadParameter(f"it must be like 0.95 or 95%, not {text!r}")
    return certainties


@click.command("forecast", context_settings={"ignore_unknown_options": True})
@click.argument("sbatch", nargs=-1, type=click.UNPROCESSED, metavar="[SBATCH OPTIONS] [SCRIPT]")
@click.option("--db", type=FILE, help="Ask no daemon: answer as of this store's last submission.")
@click.option("--address", help="The daemon's.  [default: $SWHEN_ADDRESS, or its usual socket]")
@click.option("--user", help="Whose job it is.  [default: yours]")
@click.option("--model", metavar="NAME", help="With --db: which of its wait models to use.")
@click.option(
    "--within",
    multiple=True,
    metavar="TIME",
    callback=_parse_waits,
    help="Also give the odds of starting within this time, written as for -t.",
)
@click.option(
    "--certainty",
    multiple=True,
    metavar="ODDS",
    callback=_parse_odds,
    help="Also give the wait that has these odds, such as 95%.",
)
@json_option
def command(
    sbatch: tuple[str, ...],
    db: Path | None,
    address: str | None,
    user: str | None,
    model: str | None,
    within: list[int],
    certainty: list[float],
    as_json: bool,
) -> None:
    """Say when a job would start, were it submitted now. Takes what sbatch takes.

    \b
      swhen forecast -p large -N 4 -t 2:00:00
      swhen forecast --within 8:00:00 --certainty 95% job.sh

    Where no daemon is installed, it answers from the store that `swhen import` fills.
    """
    submission = parse_submission(sbatch, os.environ)._replace(user=user or user_name(os.getuid()))
    db = db or _store_in_place_of_daemon(address)
    if model and not db:
        raise SwhenError("--model goes with --db: the daemon serves the one it is configured for")
    forecast = _from_store(db, model, submission) if db else _from_daemon(address, submission)
    if as_json:
        click.echo(json.dumps(_document(forecast, within, certainty)))
    if not forecast.wait:
        raise SwhenError(wording.sentences(forecast)[0])
    if not as_json:
        click.echo("\n".join(_lines(forecast, within, certainty, is_past=bool(db))))


def _store_in_place_of_daemon(address: str | None) -> Path | None:
    from swhen.api.convert import DEFAULT_ADDRESS

    if address or os.environ.get("SWHEN_ADDRESS") or Path(DEFAULT_ADDRESS[len("unix:") :]).exists():
        return None
    return default_db() if default_db().exists() else None


def _from_daemon(address: str | None, submission: Submission) -> Forecast:
    from swhen.client import Client, NoDaemonError

    with Client(address) as client:
        try:
            return client.forecast(submission)
        except NoDaemonError as error:
            raise SwhenError(f"{error}; --db answers from a stored history instead") from error


def _from_store(db: Path, model: str | None, submission: Submission) -> Forecast:
    from swhen.history.store import open_store
    from swhen.wait.catalogue import DEFAULT_MODEL, MODELS
    from swhen.wait.forecaster import Forecaster

    if model and model not in MODELS:
        raise SwhenError(f"--model must be {' or '.join(MODELS)}, not {model!r}")
    with open_store(db) as store:
        trained = (name for name in (DEFAULT_MODEL, *MODELS) if store.models.trained(name))
        model = model or next(trained, DEFAULT_MODEL)
        forecaster, now = Forecaster.at_last_submission(store, model)
    if reason := forecaster.models.why_no_wait_model:
        raise SwhenError(f"{reason}; run: swhen train --db {db} --model {model}")
    return forecaster.forecast(submission, now)


def _lines(forecast: Forecast, within: list[int], odds: list[float], is_past: bool) -> list[str]:
    from datetime import datetime

    assert forecast.request
    assert forecast.wait
    lines = wording.sentences(forecast)
    for seconds in within:
        chance = wording.percent(forecast.wait.probability_within(seconds))
        at_least = "at least " if seconds > HORIZONS[-1] else ""
        lines.append(f"odds of starting within {format_duration(seconds)}: {at_least}{chance}")
    for certainty in odds:
        wait = forecast.wait.wait_at(certainty)
        bound = wording.span(wait) if wait else f"more than {wording.span(HORIZONS[-1])}"
        lines.append(f"wait at {certainty * 100:g}% certainty: {bound}")
    lines.append(f"for {_describe(forecast.request)}")
    if is_past:
        moment = datetime.fromtimestamp(forecast.as_of)
        lines.append(f"as of {moment:%Y-%m-%d %H:%M}, the history's last submission")
    return lines


def _describe(request: Request) -> str:
    amounts = {"node": request.nodes, "CPU": request.cpus, f"{request.gpu_type} GPU": request.gpus}
    parts = [f"{n:,} {what.strip()}{'s' * (n != 1)}" for what, n in amounts.items() if n]
    limit = request.time_limit
    parts.append(f"time limit {format_duration(limit)}" if limit else "no time limit")
    return ", ".join(parts) + (f", in partition {request.partition}" if request.partition else "")


def _document(forecast: Forecast, within: list[int], odds: list[float]) -> dict[str, Any]:
    document: dict[str, Any] = {"status": forecast.status.name.lower(), "as_of": forecast.as_of}
    curve = forecast.wait
    if curve is None or forecast.request is None:
        return document | {"reason": forecast.reason}

    def points(waits: Sequence[int]) -> list[dict[str, float]]:
        return [{"seconds": wait, "probability": curve.probability_within(wait)} for wait in waits]

    return document | {
        "snapshot_age": forecast.snapshot_age,
        "model": forecast.model,
        "request": forecast.request._asdict(),
        "wait": points(HORIZONS),
        "within": points(within),
        "bounds": [{"certainty": c, "seconds": curve.wait_at(c)} for c in odds or (0.5, 0.9)],
        "run_time": forecast.run_time and forecast.run_time._asdict(),
    }
