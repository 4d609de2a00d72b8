"""`swhen import`: add job logs to the store."""

from datetime import tzinfo
from pathlib import Path

import click

from swhen.cli.common import FILE, db_option, echo_sentences, json_option, timezone_option


def _parse_columns(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(",")) if text else ()
    if len({"=" in name for name in names}) > 1:
        raise click.BadParameter("it must name every column, or hold only THEIRS=OURS pairs")
    return names


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@db_option
@timezone_option
@click.option(
    "--columns",
    metavar="NAMES",
    callback=_parse_columns,
    help="Each column's name in order, as in sacct's --format; or THEIRS=OURS pairs, to rename"
    " columns of the header.",
)
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first"]),
    help="How to read 01/02/2025, if no date in the log shows it.",
)
@click.option("--skip-bad-rows", is_flag=True, help="Count and leave out rows that make no sense.")
@json_option
def command(
    files: tuple[Path, ...],
    db: Path,
    zone: tzinfo | None,
    columns: tuple[str, ...],
    dates: str | None,
    skip_bad_rows: bool,
    as_json: bool,
) -> None:
    """Add job logs to the history.

    \b
      swhen import jobs.txt KTH-SP2-1996-2.1-cln.swf.gz
      sacct -aXD -S now-4weeks --json | swhen import -

    A log is sacct's text or JSON, a reply from slurmrestd, jobcomp's text, CSV, Parquet or SWF, and
    may be compressed. Jobs that are already there are brought up to date, not added again. If any
    file is bad, nothing is imported.
    """
    from swhen.history.importing import import_logs
    from swhen.history.readers.log import Hints

    day_first = None if dates is None else dates == "day-first"
    echo_sentences(import_logs(db, files, Hints(zone, columns, day_first, skip_bad_rows)), as_json)
