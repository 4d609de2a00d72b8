"""`swhen map`: the cluster now."""

import click

from swhen.backend import open_cluster
from swhen.cli import display, forecast_options
from swhen.cli.common import json_option
from swhen.jobs import wording
from swhen.jobs.wait_map import MapRow


@click.command("map")
@forecast_options.user_option
@forecast_options.address_option
@json_option
def command(user: str, address: str | None, as_json: bool) -> None:
    """Show the likely wait by size and time limit, for each partition and type of GPU.

    \b
      swhen map
    """
    with open_cluster(address) as cluster:
        found = cluster.wait_map(user)
    if as_json:
        forecast_options.echo_json(found)
        return
    limits = sorted({cell.time_limit for row in found.rows for cell in row.cells})
    if found.rows:
        headings = "PARTITION", "SIZE", *(f"LIMIT {wording.span(limit)}" for limit in limits)
        display.table(headings, (_row(row, limits) for row in found.rows))
    else:
        display.say(["no job of the usual sizes can run; `swhen forecast` says why"])
    reasons = dict.fromkeys(cell.reason for row in found.rows for cell in row.cells if cell.reason)
    display.say(filter(None, [*(f"-: {reason}" for reason in reasons), found.note]))


def _row(row: MapRow, limits: list[int]) -> tuple[str, ...]:
    waits = {cell.time_limit: str(cell) for cell in row.cells}
    return row.partition, row.size, *(waits.get(limit, "") for limit in limits)
