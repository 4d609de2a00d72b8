"""`swhen backup`: copy the store while the daemon runs."""

from pathlib import Path

import click

from swhen.cli.common import FILE, db_option, echo_sentences, json_option


@click.command("backup")
@click.argument("target", type=FILE, metavar="COPY")
@db_option
@json_option
def command(target: Path, db: Path, as_json: bool) -> None:
    """Copy the history to a new file, safely even while the daemon writes to it.

    \b
      swhen backup --db /var/lib/swhen/history.db history-copy.db
    """
    from swhen.history.backup import back_up

    echo_sentences([back_up(db, target)], as_json)
