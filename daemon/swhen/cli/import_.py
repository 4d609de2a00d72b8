"""`swhen import`: add job logs to the store."""

from datetime import tzinfo
from pathlib import Path

import click

from swhen.cli.common import FILE, db_option, timezone_option


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@db_option
@timezone_option
def command(files: tuple[Path, ...], db: Path, zone: tzinfo | None) -> None:
    """Add job logs to the history.

    A log is SWF or the output of `sacct -P`, plain or gzipped. Jobs that are already there are
    brought up to date, not added again. If any file is bad, nothing is imported.
    """
    from swhen.history.importing import import_logs

    for sentence in import_logs(db, files, zone):
        click.echo(sentence)
