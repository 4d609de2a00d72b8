"""`swhen import`: add job logs to the store."""

from pathlib import Path

import click

from swhen.cli import log_options
from swhen.cli.common import FILE, db_option, echo_sentences, json_option
from swhen.history.readers.log import Hints


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@db_option
@log_options.as_hints
@json_option
def command(files: tuple[Path, ...], db: Path, hints: Hints, as_json: bool) -> None:
    """Add job logs to the history.

    \b
      swhen import jobs.txt KTH-SP2-1996-2.1-cln.swf.gz
      sacct -aXD -S now-4weeks --json | swhen import -

    A log is sacct's text or JSON, a reply from slurmrestd, jobcomp's text, CSV, Parquet or SWF, and
    may be compressed. Jobs that are already there are brought up to date, not added again. If any
    file is bad, nothing is imported.
    """
    from swhen.history.importing import import_logs

    echo_sentences(import_logs(db, files, hints), as_json)
