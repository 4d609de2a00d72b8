"""`swhen forecast`: the odds for a job that has not been submitted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.jobs import wording
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import format_duration


@click.command("forecast", context_settings=forecast_options.TAKES_SBATCH_OPTIONS)
@forecast_options.backend_options
@click.option(
    "--within",
    multiple=True,
    type=forecast_options.TIME,
    help="Also give the odds of starting within this time, written as for -t.",
)
@click.option(
    "--certainty",
    multiple=True,
    type=forecast_options.ODDS,
    help="Also give the wait that has these odds, such as 95%.",
)
@json_option
def command(
    sbatch: tuple[str, ...],
    user: str,
    address: str | None,
    db: Path | None,
    model: str | None,
    within: tuple[int, ...],
    certainty: tuple[float, ...],
    as_json: bool,
) -> None:
    """Say when a job would start and finish, were it submitted now. Takes what sbatch takes.

    \b
      swhen forecast -p large -N 4 -t 2:00:00
      swhen forecast --within 8:00:00 --certainty 95% job.sh

    Where no daemon is installed, it answers from the store that `swhen import` fills.
    """
    submission = forecast_options.submission_from(sbatch, user)
    with forecast_options.open_backend(address, db, model) as backend:
        forecast = backend.forecast(submission)
    curve = forecast.wait
    if as_json:
        forecast_options.echo_json(
            vars(forecast) | (curve.points(within, certainty or (0.5, 0.9)) if curve else {})
        )
    if curve is None or forecast.request is None:
        raise SwhenError(wording.sentences(forecast)[0])
    if not as_json:
        display.say([*wording.sentences(forecast), *wording.ranges(forecast)])
        display.say(_sentences(curve, within, certainty))
        display.say([f"for {wording.describe(forecast.request)}", *display.dateline(forecast)])
        display.draw(curve)


def _sentences(curve: WaitCurve, within: Sequence[int], odds: Sequence[float]) -> Iterator[str]:
    for seconds in within:
        chance = wording.percent(curve.probability_within(seconds))
        at_least = "at least " if seconds > HORIZONS[-1] else ""
        yield f"odds of starting within {format_duration(seconds)}: {at_least}{chance}"
    for certainty in odds:
        wait = curve.wait_at(certainty)
        bound = wording.span(wait) if wait else f"more than {wording.span(HORIZONS[-1])}"
        yield f"wait at {certainty * 100:g}% certainty: {bound}"
