"""`swhen broker`: choose among several sites."""

from collections.abc import Sequence
from pathlib import Path

import click

from swhen.brokering.selection import label
from swhen.cli import display, forecast_options
from swhen.cli.common import FILE, json_option
from swhen.client import Broker, Queue, Tls
from swhen.jobs import wording
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import HOUR


@click.command("broker", context_settings=forecast_options.TAKES_SBATCH_OPTIONS)
@forecast_options.sbatch_argument
@click.option(
    "--site",
    "sites",
    multiple=True,
    required=True,
    metavar="NAME[/PARTITIONS]=ADDRESS",
    help="A daemon to ask, and the partitions to ask it about in place of -p.",
)
@click.option(
    "--within", type=forecast_options.TIME, help="The deadline for the start, written as for -t."
)
@click.option(
    "--certainty", type=forecast_options.ODDS, help="The odds that are needed, such as 90%."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=2,
    show_default=True,
    help="Seconds after which a site is left out.",
)
@click.option(
    "--tls", nargs=3, type=FILE, metavar="CA CERTIFICATE KEY", help="A broker's PEM files."
)
@forecast_options.user_option
@json_option
def command(
    sbatch: tuple[str, ...],
    sites: tuple[str, ...],
    within: int | None,
    certainty: float | None,
    timeout: float,
    tls: tuple[Path, Path, Path] | None,
    user: str,
    as_json: bool,
) -> None:
    """Ask several sites at once where a job would start soonest. Takes what sbatch takes.

    \b
      swhen broker --site east=east.example:7462 --site west/large,gpu=west.example:7462 \\
          --tls ca.pem broker.pem broker.key --within 2:00:00 --certainty 90% job.sh

    With --within and --certainty it picks a queue that meets both, or fails. With --within alone,
    the surest; with --certainty alone, the quickest; with neither it only lists them.
    """
    submission = forecast_options.submission_from(sbatch, user)
    addresses, partitions = _parse_sites(sites)
    submissions = {
        name: submission._replace(partition=each or submission.partition)
        for name, each in partitions.items()
    }
    with Broker(addresses, timeout, Tls(*tls) if tls else None) as broker:
        selection, left_out = broker.select_queue(submissions, within, certainty)
    has_odds = any(queue.forecast.wait for queue in selection.queues)
    has_failed = not selection.chosen and (within or certainty or not has_odds)
    if as_json:
        forecast_options.echo_json(vars(selection) | {"left_out": left_out})
    else:
        display.say([selection.reason] if selection.chosen else [])
        deadline = within or HOUR
        headings = ("QUEUE", "LIKELY WAIT", "90% WITHIN", f"IN {wording.span(deadline)}", "NOTE")
        rows = [_row(queue, deadline) for queue in selection.queues]
        rows += [(site, "-", "-", "-", f"left out: {why}") for site, why in left_out.items()]
        display.table(headings, rows)
    if has_failed:
        raise SwhenError(selection.reason)


def _parse_sites(sites: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    addresses, partitions = {}, {}
    for site in sites:
        place, _, address = site.partition("=")
        name, _, listed = place.partition("/")
        if not name or not address or name in addresses:
            fault = f"each must be NAME=ADDRESS with a name of its own, not {site!r}"
            raise click.BadParameter(fault, param_hint="--site")
        addresses[name], partitions[name] = address, listed
    return addresses, partitions


def _row(queue: Queue, deadline: float) -> tuple[str, ...]:
    forecast, curve = queue.forecast, queue.forecast.wait
    if curve is None:
        return label(queue), "-", "-", "-", forecast.reason
    waits = (wording.span(wait) if (wait := curve.wait_at(odds)) else "-" for odds in (0.5, 0.9))
    odds = wording.percent(curve.probability_within(deadline))
    return label(queue), *waits, odds, "".join(display.dateline(forecast))
