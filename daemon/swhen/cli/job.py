"""`swhen job`: one job's odds, why it waits, and what would help."""

import re
import time
from collections.abc import Iterator, Sequence

import click

from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.client import Client, Outlook, RefusedError, Status
from swhen.jobs import wording
from swhen.jobs.resizing import Size
from swhen.jobs.to_json import to_json


@click.command("job")
@click.argument("job_id")
@forecast_options.address_option
@json_option
def command(job_id: str, address: str | None, as_json: bool) -> None:
    """Say when a submitted job will start, given the time that it has waited, and why it waits.
    Of a job that has been resized, show its sizes over time.

    \b
      swhen job 4711
      swhen job 4711_3     one task of an array
    """
    if not (
        match := re.fullmatch(r"(\d{1,10})(?:_(\d{1,9})|\+(\d{1,4})|_\[.*)?", job_id, re.ASCII)
    ):
        raise click.BadParameter(
            f"it must be like 4711 or 4711_3, not {job_id!r}", param_hint="JOB_ID"
        )
    base, task, component = match.groups()
    with Client(address) as client:
        outlook, sizes = _ask(client, int(base) + int(component or 0), int(task) if task else None)
    if as_json:
        forecast_options.echo_json((to_json(outlook) or {}) | {"sizes": sizes})
        return
    display.say(_sentences(outlook, job_id) if outlook else [f"job {job_id}: it is over"])
    if outlook and outlook.forecast.wait:
        display.draw(outlook.forecast.wait)
    if sizes:
        _show_sizes(sizes)


def _ask(client: Client, job_id: int, task: int | None) -> tuple[Outlook | None, list[Size]]:
    """A job's sizes are kept for longer than Slurm keeps the job."""
    try:
        outlook = client.job(job_id, task)
    except RefusedError as error:
        if error.code == "NOT_FOUND" and task is None and (sizes := _sizes(client, job_id)):
            return None, sizes
        raise
    has_run = outlook.forecast.status is Status.NOT_WAITING and task is None
    return outlook, _sizes(client, job_id) if has_run else []


def _sizes(client: Client, job_id: int) -> list[Size]:
    try:
        return client.sizes(job_id)
    except RefusedError as error:
        if error.code == "UNIMPLEMENTED":  # The daemon has no cluster behind it.
            return []
        raise


def _show_sizes(sizes: Sequence[Size]) -> None:
    rows = (
        (
            display.at(size.since, time.time()),
            wording.span(size.since - sizes[0].since),
            size.nodes,
            "" if size.efficiency is None else f"{size.efficiency:.0%}",
            "" if size.seconds is None else f"{size.seconds:.1f} s",
            size.reason or ("no reason was recorded" if position else "it started"),
        )
        for position, size in enumerate(sizes)
    )
    display.table(("since", "after", "nodes", "efficiency", "cost", "why"), rows)


def _sentences(outlook: Outlook, name: str) -> Iterator[str]:
    forecast, now = outlook.forecast, outlook.forecast.as_of
    is_waiting, is_array = forecast.status is not Status.NOT_WAITING, outlook.tasks > 1
    if forecast.wait:
        start, odds, *finish = wording.sentences(forecast)
        yield f"job {name}: {'its next task is ' * is_array}{start}"
        yield from [odds] if is_array else [odds, *finish]
        yield f"why it waits: {outlook.why}"
    else:
        yield f"job {name}: {outlook.why if is_waiting else forecast.reason}"
    if outlook.help:
        yield f"what would help: {outlook.help}"
    if is_array and outlook.tasks_pending:
        yield f"{outlook.tasks_pending:,} of its {outlook.tasks:,} tasks are pending"
    if is_array or not forecast.wait:
        first, last = ("first ", "last ") if is_array else ("", "")
        for what, moment in ((f"{first}start", outlook.start), (f"{last}finish", outlook.finish)):
            if moment:
                yield f"{'likely ' * (moment > now)}{what}: {display.at(moment, now)}"
    if forecast.request:
        so_far = outlook.waited if is_waiting else 0
        waited = f"; it has waited {wording.span(so_far)}" if so_far else ""
        yield f"{forecast.request.name}: {display.describe(forecast.request)}{waited}"
