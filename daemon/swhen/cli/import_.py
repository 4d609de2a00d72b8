"""`swhen import`: add job logs to the store."""

from datetime import tzinfo
from pathlib import Path

import click

from swhen.cli.common import FILE, db_option, echo_sentences, json_option, timezone_option


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@db_option
@timezone_option
@json_option
def command(files: tuple[Path, ...], db: Path, zone: tzinfo | None, as_json: bool) -> None:
    """Add job logs to the history.

    \b
      swhen import jobs.txt KTH-SP2-1996-2.1-cln.swf.gz

    A log is SWF or the output of `sacct -P`, plain or gzipped. Jobs that are already there are
    brought up to date, not added again. If any file is bad, nothing is imported.
    """
    from swhen.history.importing import import_logs

    echo_sentences(import_logs(db, files, zone), as_json)
