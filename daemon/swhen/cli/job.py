"""`swhen job`: one job's odds, why it waits, and what would help."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.client import Client, Outlook, RefusedError, Status
from swhen.jobs import wording
from swhen.jobs.resizing import Size, node_seconds
from swhen.jobs.to_json import to_json
from swhen.jobs.units import HOUR

if TYPE_CHECKING:
    from swhen.service.direct.client import DirectClient

_OPEN = ("PENDING", "RUNNING", "SUSPENDED")
_JOB_ID = re.compile(r"(\d{1,10})(?:_(\d{1,9})|\+(\d{1,4})|_\[.*)?", re.ASCII)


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
    with forecast_options.open_cluster(address) as client:
        answers = {name: _ask(client, *job) for name, job in wanted.items()}
    outlooks = [outlook for outlook, _ in answers.values() if outlook]
    if as_json:
        jobs = [
            (to_json(outlook) or {}) | {"sizes": sizes, "node_seconds": node_seconds(sizes) or None}
            for outlook, sizes in answers.values()
        ]
        forecast_options.echo_json(
            jobs[0] if len(names) == 1 else {"jobs": jobs} | _last_finish(outlooks)
        )
        return
    for name, (outlook, sizes) in answers.items():
        display.say(_sentences(outlook, name) if outlook else [f"job {name}: it is over"])
        if outlook and outlook.forecast.wait and len(answers) == 1:
            display.draw(outlook.forecast.wait)
        if sizes:
            _show_sizes(sizes)
        display.say([""] * (len(answers) > 1))
    if len(answers) > 1 and outlooks:
        display.say([_together(outlooks)])


def _parse(name: str) -> tuple[int, int | None]:
    if not (match := _JOB_ID.fullmatch(name)):
        raise click.BadParameter(
            f"it must be like 4711 or 4711_3, not {name!r}", param_hint="JOB_ID"
        )
    base, task, component = match.groups()
    return int(base) + int(component or 0), int(task) if task else None


def _last_finish(outlooks: Sequence[Outlook]) -> dict[str, int | None]:
    """The latest of their own, which is exact for a chain, and early for jobs side by side."""
    finishes = [each.finish for each in outlooks]
    bounds = [each.finish_bound or (each.state not in _OPEN and each.finish) for each in outlooks]
    return {
        name: max(filter(None, times)) if times and all(times) else None
        for name, times in (("finish", finishes), ("finish_bound", bounds))
    }


def _together(outlooks: Sequence[Outlook]) -> str:
    last, now = _last_finish(outlooks), outlooks[-1].forecast.as_of
    if not last["finish"]:
        unknown = next(each.job_id for each in outlooks if not each.finish)
        return f"all together: no finish is in sight for job {unknown}"
    return f"all together: {_finish('last ', last['finish'], last['finish_bound'], now)}"


def _finish(which: str, likely: int, bound: int | None, now: int, early: int | None = None) -> str:
    said = f"{'likely ' * (likely > now)}{which}finish: {display.at(likely, now)}"
    said += f"; 10% by {display.at(early, now)}" if early and early > now else ""
    return f"{said}; 90% by {display.at(bound, now)}" if bound and bound > now else said


def _ask(
    client: "Client | DirectClient", job_id: int, task: int | None
) -> tuple[Outlook | None, list[Size]]:
    """A job's sizes are kept for longer than Slurm keeps the job."""
    try:
        outlook = client.job(job_id, task)
    except RefusedError as error:
        if error.code == "NOT_FOUND" and task is None and (sizes := _sizes(client, job_id)):
            return None, sizes
        raise
    has_run = outlook.forecast.status is Status.NOT_WAITING and task is None
    return outlook, _sizes(client, job_id) if has_run else []


def _sizes(client: "Client | DirectClient", job_id: int) -> list[Size]:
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
    hours = f"{node_seconds(sizes) / HOUR:,.2f} node-hours"
    display.say([f"{hours} in all" if sizes[-1].until else f"{hours} before its last size"])


def _sentences(outlook: Outlook, name: str) -> Iterator[str]:
    forecast, now = outlook.forecast, outlook.forecast.as_of
    is_waiting, is_array = forecast.status is not Status.NOT_WAITING, outlook.tasks > 1
    if forecast.wait:
        start, odds, *_ = wording.sentences(forecast)
        yield f"job {name}: {'its next task is ' * is_array}{start}"
        yield odds
        yield f"why it waits: {outlook.why}"
    else:
        yield f"job {name}: {outlook.why if is_waiting else forecast.reason}"
    if forecast.status is Status.PARTIAL_VIEW:
        yield forecast.reason
    if outlook.help:
        yield f"what would help: {outlook.help}"
    if forecast.wait and forecast.caveat:
        yield forecast.caveat
    if forecast.wait and outlook.slurm_start:
        yield f"Slurm's own estimate: {display.at(max(now, outlook.slurm_start), now)}"
    if is_array and outlook.tasks_pending:
        yield f"{outlook.tasks_pending:,} of its {outlook.tasks:,} tasks are pending"
    if outlook.start and (is_array or not forecast.wait) and outlook.start != outlook.slurm_start:
        first = "first " * is_array
        yield f"{'likely ' * (outlook.start > now)}{first}start: {display.at(outlook.start, now)}"
    if outlook.finish:
        last = "last " * is_array
        yield _finish(last, outlook.finish, outlook.finish_bound, now, outlook.finish_early)
    if forecast.request:
        so_far = outlook.waited if is_waiting else 0
        waited = f"; it has waited {wording.span(so_far)}" if so_far else ""
        yield f"{forecast.request.name}: {display.describe(forecast.request)}{waited}"
