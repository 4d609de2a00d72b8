"""`swhen status`: how the daemon is doing."""

import sys
import time
from collections.abc import Iterator

import click

from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.client import Client, DaemonStatus
from swhen.jobs.wording import span

_SOURCES = {"commands": "Slurm's commands", "pyslurm": "pyslurm"}


@click.command("status")
@forecast_options.address_option
@json_option
def command(address: str | None, as_json: bool) -> None:
    """Show how the daemon is doing. The exit status is 1 if it has a problem.

    \b
      swhen status
    """
    with Client(address) as client:
        status = client.status()
    if as_json:
        forecast_options.echo_json(status)
    else:
        now = time.time()
        cluster = f" for {status.cluster}" if status.cluster else ""
        odds = "gives odds" if status.gives_odds else "gives no odds"
        display.say([f"swhend {status.version}{cluster} {odds}; up {span(now - status.started)}"])
        display.say(f"{name:9} {text}" for name, text in _lines(status, now))
        display.say(f"PROBLEM   {part}: {reason}" for part, reason in status.problems)
    sys.exit(bool(status.problems))


def _lines(status: DaemonStatus, now: float) -> Iterator[tuple[str, str]]:
    def ago(moment: float) -> str:
        return f"{span(max(0, now - moment))} ago"

    if status.source == "none":
        yield "queue", "no cluster is read: answers are as of the history's last submission"
    elif status.snapshot_age is None:
        yield "queue", "not read yet"
    else:
        jobs = f"{status.pending_jobs:,} pending and {status.running_jobs:,} running"
        how = _SOURCES.get(status.source, status.source)
        if status.fallback_polls:
            how += f"; squeue stood in for {status.fallback_polls:,} of its polls"
        yield "queue", f"{jobs}, read {ago(now - status.snapshot_age)} through {how}"

    history = f"{status.history_bytes / 1e6:,.1f} MB"
    if status.history_jobs is not None:
        history = f"{status.history_jobs:,} jobs in {history}"
    if status.accounted_until:
        history += f"; accounting fetched up to {ago(status.accounted_until)}"
    yield "history", history

    trained = f"trained {ago(status.trained)}" if status.trained else "not trained yet"
    yield "model", f"{status.model}, {trained}{'; training now' * status.is_training}"
    if status.within_bound is not None:
        yield "accuracy", f"{status.within_bound:.0%} of recent jobs started within their 90% bound"
    yield "plugin", f"{status.plugin_calls:,} calls, {status.plugin_timeouts:,} answered too late"
    yield "slurm", f"{status.slurm_calls:,} calls made to it"
    yield "dispatch", status.dispatch + (f", engine {status.engine}" if status.engine else "")
    yield "resizing", status.resizing
    yield from (("left out", str(each)) for each in status.left_out)
