"""`swhen job`: one job's odds, why it waits, and what would help."""

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from swhen.backend import open_cluster
from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.client import Outlook, RefusedError, Status
from swhen.jobs import wording
from swhen.jobs.errors import SwhenError
from swhen.jobs.job_ids import job_and_task
from swhen.jobs.outlook_wording import last_finish, sentences, together
from swhen.jobs.resizing import Size, node_seconds
from swhen.jobs.to_json import to_json
from swhen.jobs.units import HOUR

if TYPE_CHECKING:
    from swhen.backend import Cluster


@click.command("job")
@click.argument("job_id", nargs=-1, required=True)
@forecast_options.address_option
@json_option
def command(job_id: tuple[str, ...], address: str | None, as_json: bool) -> None:
    """Say when a submitted job will start and finish, and why it waits.

    Of several jobs, such as a pipeline, also say when the last will finish. Of a job that has been
    resized, show its sizes over time and its node-hours, with those of its companions.

    \b
      swhen job 4711
      swhen job 4711_3            one task of an array
      swhen job 4711 4712 4713
    """
    names = [name for word in job_id for name in re.split(r",(?![^[]*])", word)]
    wanted = {name: _parse(name) for name in names}
    with open_cluster(address) as client:
        answers = {name: _ask(client, *job) for name, job in wanted.items()}
    outlooks = [outlook for outlook, _ in answers.values() if outlook]
    if as_json:
        jobs = [
            (to_json(outlook) or {}) | {"sizes": sizes, "node_seconds": node_seconds(sizes) or None}
            for outlook, sizes in answers.values()
        ]
        forecast_options.echo_json(
            jobs[0] if len(names) == 1 else {"jobs": jobs} | last_finish(outlooks)
        )
        return
    for name, (outlook, sizes) in answers.items():
        display.say(sentences(outlook, name) if outlook else [f"job {name}: it is over"])
        if outlook and outlook.forecast.wait and len(answers) == 1:
            display.draw(outlook.forecast.wait)
        if sizes:
            _show_sizes(sizes)
        display.say([""] * (len(answers) > 1))
    if len(answers) > 1 and outlooks:
        display.say([together(outlooks)])


def _parse(name: str) -> tuple[int, int | None]:
    try:
        return job_and_task(name)
    except SwhenError as error:
        raise click.UsageError(str(error)) from None


def _ask(client: "Cluster", job_id: int, task: int | None) -> tuple[Outlook | None, list[Size]]:
    """A job's sizes are kept for longer than Slurm keeps the job."""
    try:
        outlook = client.job(job_id, task)
    except RefusedError as error:
        if error.code == "NOT_FOUND" and task is None and (sizes := _sizes(client, job_id)):
            return None, sizes
        raise
    has_run = outlook.forecast.status is Status.NOT_WAITING and task is None
    return outlook, _sizes(client, job_id) if has_run else []


def _sizes(client: "Cluster", job_id: int) -> list[Size]:
    try:
        return client.sizes(job_id)
    except RefusedError as error:
        if error.code == "UNIMPLEMENTED":  # The daemon has no cluster behind it.
            return []
        raise


def _show_sizes(sizes: Sequence[Size]) -> None:
    rows = (
        (
            wording.at(size.since, time.time()),
            wording.span(size.since - sizes[0].since),
            size.nodes,
            "" if size.efficiency is None else f"{size.efficiency:.0%}",
            "" if size.seconds is None else f"{size.seconds:.1f} s",
            size.reason or ("no reason was recorded" if position else "it started"),
        )
        for position, size in enumerate(sizes)
    )
    display.table(("since", "after", "nodes", "efficiency", "cost", "why"), rows)
    hours = f"{node_seconds(sizes) / HOUR:,.2f} node-hours"
    display.say([f"{hours} in all" if sizes[-1].until else f"{hours} before its last size"])
