"""What the commands share: options, and the way they fail."""

import io
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

import click

from swhen.backend import data_folder
from swhen.jobs.errors import SwhenError
from swhen.jobs.wording import printable

_HAS_DOCUMENT = "swhen.has_document"


def run(command: click.Command, name: str) -> NoReturn:
    """Run a command so that a mistake ends in one message and a status, never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A job's name may not fit the locale.
    try:
        command(prog_name=name)
    except SwhenError as error:
        print("\n".join(map(printable, f"{name}: {error}".split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        sys.exit(f"{name}: {_message(error)}")
    sys.exit(0)


def echo_document(document: object) -> None:
    """The one JSON document of a command."""
    click.echo(json.dumps(document, allow_nan=False))
    click.get_current_context().meta[_HAS_DOCUMENT] = True


def echo_error_as_json(error: Exception) -> None:
    if not click.get_current_context().meta.get(_HAS_DOCUMENT):
        echo_document({"error": _message(error)})


def _message(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
    return error.format_message() if isinstance(error, click.ClickException) else str(error)


def echo_sentences(sentences: Iterable[str], as_json: bool) -> None:
    """Say what has been done: as it happens, or at the end as JSON."""
    if as_json:
        echo_document({"done": list(sentences)})
        return
    for sentence in sentences:
        click.echo(sentence)


def check_outputs(log: Path, *outputs: Path | None) -> None:
    """Fail now, not after minutes of work, and leave the files as they are until then."""
    taken = {os.path.realpath(log): "the log"}
    for path in filter(None, outputs):
        if other := taken.get(os.path.realpath(path)):
            raise SwhenError(f"cannot write {path}: it is also {other}")
        if not path.parent.is_dir():
            raise SwhenError(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise SwhenError(f"cannot write {path}: permission denied")
        taken[os.path.realpath(path)] = "the other output"


def default_db() -> Path:
    return Path(os.environ.get("SWHEN_DB") or data_folder() / "history.db")


def _check_model(ctx: click.Context, param: click.Parameter, name: str | None) -> str:
    from swhen.wait.registry import DEFAULT_MODEL, MODELS

    if name is not None and name not in MODELS:
        raise click.BadParameter(f"it must be {' or '.join(MODELS)}, not {name!r}")
    return name or DEFAULT_MODEL


FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

config_option = click.option(
    "--config",
    type=FILE,
    envvar="SWHEN_CONFIG",
    help="The daemon's settings.  [default: $SWHEN_CONFIG, or /etc/swhen.toml]",
)
db_option = click.option(
    "--db",
    type=FILE,
    default=default_db,
    help="The history store.  [default: $SWHEN_DB, or ~/.local/share/swhen/history.db]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
model_option = click.option(
    "--model",
    metavar="NAME",
    callback=_check_model,
    help="The wait model: boosted (the default) or bayes.",
)
