"""`swhen job`: one job's odds, why it waits, and what would help."""

import re
from collections.abc import Iterator

import click

from swhen.cli import asking, display
from swhen.cli.common import json_option
from swhen.client import Client, Outlook, Status
from swhen.jobs import wording


@click.command("job")
@click.argument("job_id")
@asking.address_option
@json_option
def command(job_id: str, address: str | None, as_json: bool) -> None:
    """Say when a submitted job will start, given the time that it has waited, and why it waits.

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
        outlook = client.job(int(base) + int(component or 0), int(task) if task else None)
    if as_json:
        asking.echo_json(outlook)
        return
    display.say(_sentences(outlook, job_id))
    if outlook.forecast.wait:
        display.draw(outlook.forecast.wait)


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
        waited = (
            f"; it has waited {wording.span(outlook.waited)}"
            if outlook.waited and is_waiting
            else ""
        )
        yield f"{forecast.request.name}: {display.describe(forecast.request)}{waited}"
