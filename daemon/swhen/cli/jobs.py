"""`swhen jobs`, and `swhen` on its own: my pending jobs."""

import math

import click

from swhen.backend import open_cluster
from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.client import Outlook
from swhen.jobs import wording

_HEADINGS = ("JOB", "NAME", "PARTITION", "LIKELY START", "90% BY", "LIKELY FINISH", "WHY")
_NAME_WIDTH = 24


@click.command("jobs")
@click.option("--user", default="", help="Whose jobs.  [default: yours]")
@forecast_options.address_option
@json_option
def command(user: str, address: str | None, as_json: bool) -> None:
    """List your pending jobs, with their likely start and finish. `swhen` alone does the same.

    \b
      swhen
      swhen jobs --json
    """
    with open_cluster(address) as client:
        outlooks = client.jobs(user, with_running=False)
    if as_json:
        forecast_options.echo_json(outlooks)
        return
    if outlooks.jobs:
        display.table(_HEADINGS, map(_row, outlooks.jobs))
    elif not outlooks.note.startswith("jobs submitted"):
        display.say([f"{user} has no pending jobs" if user else "you have no pending jobs"])
    notes = [outlooks.note, outlooks.omitted and f"and {outlooks.omitted:,} later ones"]
    display.say(note for note in notes if note)


def _row(outlook: Outlook) -> tuple[str, ...]:
    request, now = outlook.forecast.request, outlook.forecast.as_of
    name, partition = (request.name, request.partition) if request else ("", "")
    tasks = f" ({outlook.tasks_pending} of {outlook.tasks} tasks)" if outlook.tasks else ""
    starts = [outlook.start, outlook.start_bound]
    if outlook.tasks > outlook.tasks_pending:  # Its first task has started, so show its next.
        curve = outlook.forecast.wait
        waits = (curve.wait_at(odds) if curve else None for odds in (0.5, 0.9))
        starts = [None if wait is None else now + math.ceil(wait) for wait in waits]
    times = (wording.at(each, now) for each in (*starts, outlook.finish))
    return f"{outlook.job_id}{tasks}", name[:_NAME_WIDTH], partition, *times, outlook.why
