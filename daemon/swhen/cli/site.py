"""`swhen site`: a cluster as a site file."""

from pathlib import Path

import click

from swhen.cli import log_options
from swhen.cli.common import FILE
from swhen.history.readers.log import Hints
from swhen.jobs.errors import SwhenError


@click.command("site")
@click.argument("log", type=FILE, required=False)
@log_options.as_hints
def command(log: Path | None, hints: Hints) -> None:
    """Print the cluster as a site file, for replay or sandbox.

    \b
      swhen site > today.toml
      swhen site jobs.txt > draft.toml

    It asks Slurm for the nodes, partitions, settings, limits and reservations. With a LOG it asks
    nothing, and drafts the nodes and partitions from where the log's jobs ran.
    """
    from swhen.history.formats import read_log
    from swhen.sites.draft import draft_site
    from swhen.sites.live import read_live_site
    from swhen.sites.writing import as_toml

    if log is None and hints != Hints():
        raise SwhenError("these options tell how to read a log, so they need one")
    file, notes = draft_site(*read_log(log, hints)) if log else read_live_site()
    click.echo(as_toml(file, notes), nl=False)
