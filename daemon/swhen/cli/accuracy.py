"""`swhen accuracy`: how this site's forecasts have turned out."""

from datetime import datetime

import click

from swhen.backend import open_cluster
from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.client import Accuracy
from swhen.jobs.advice import HorizonScore
from swhen.jobs.wording import span


@click.command("accuracy")
@click.option(
    "--days", type=click.FloatRange(0, 10_000, min_open=True), default=30, show_default=True
)
@forecast_options.address_option
@json_option
def command(days: float, address: str | None, as_json: bool) -> None:
    """Show how the daemon's forecasts turned out, beside Slurm's own start estimates.

    \b
      swhen accuracy --days 7
    """
    with open_cluster(address) as client:
        accuracy = client.accuracy(days)
    if as_json:
        forecast_options.echo_json(accuracy)
    elif accuracy.jobs:
        _show(accuracy)
    else:
        display.say([f"no job has been given a forecast in the last {days:g} days"])


def _show(accuracy: Accuracy) -> None:
    since = datetime.fromtimestamp(accuracy.since)
    display.say([f"{accuracy.jobs:,} jobs have been given a forecast since {since:%Y-%m-%d %H:%M}"])
    if accuracy.within_bound is not None:
        share, jobs = accuracy.within_bound, accuracy.bound_jobs
        display.say(
            [f"{share:.0%} started within their 90% bound, of {jobs:,} whose bound has passed"]
        )
    if accuracy.horizons:
        click.echo()
        rows = [(span(h.seconds), f"{h.jobs:,}", *_scores(h)) for h in accuracy.horizons]
        display.table(("START WITHIN", "JOBS", "FORECAST", "HAPPENED", "BRIER SCORE"), rows)
    click.echo()
    if not (accuracy.swhen and accuracy.slurm):
        display.say(["no job that Slurm gave a start estimate has started yet"])
        return
    display.say([f"start times of the {accuracy.compared_jobs:,} jobs that Slurm estimated too:"])
    scores = {"swhen's likely start": accuracy.swhen, "Slurm's first estimate": accuracy.slurm}
    display.table(
        ("", "MEDIAN ERROR", "MEAN ERROR", "STARTED BY THEN"),
        (
            (name, span(each.median_error), span(each.mean_error), f"{each.started_by_then:.0%}")
            for name, each in scores.items()
        ),
    )


def _scores(horizon: HorizonScore) -> tuple[str, ...]:
    return f"{horizon.forecast:.0%}", f"{horizon.observed:.0%}", f"{horizon.brier:.3f}"
