"""`swhen note`: the lines that cli_filter.lua puts on `sbatch --test-only`."""

import json
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import click

from swhen.cli import display, forecast_options
from swhen.client import Client, Submission
from swhen.jobs import wording
from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch import submission_of
from swhen.jobs.sbatch_syntax import SbatchOption


@click.command("note", hidden=True)
@click.argument("options")
@forecast_options.address_option
def command(options: str, address: str | None) -> None:
    """Print the note for a job whose OPTIONS are in JSON, as Slurm gives them to a cli_filter."""
    submission = submission_in(options)
    with Client(address) as daemon:
        forecast = daemon.forecast(submission)
        display.say(f"swhen: {line}" for line in wording.sentences(forecast))
        if forecast.wait and (tip := daemon.advise(submission).tip):
            display.say([f"swhen: {tip}"])


def submission_in(text: str) -> Submission:
    """Slurm has merged the script's directives, the environment and the command line already."""
    try:
        given = json.loads(text)
    except ValueError as error:
        raise SwhenError(f"the options are not valid JSON: {error}") from error
    if not isinstance(given, dict):
        raise SwhenError(f"the options must be a JSON object, not {text[:40]!r}")
    options = [_as_typed(name, value) for name, value in given.items() if isinstance(value, str)]
    match given.get("argv"):
        case [str(script), *_]:
            options.insert(0, SbatchOption("job-name", Path(script).name))
    return submission_of(options)


def _as_typed(name: str, value: str) -> SbatchOption:
    """Slurm gives a few options back in forms that sbatch does not take."""
    if name == "gres":
        value = re.sub(r"(^|,)gres[:/]", r"\1", value)
    elif name.startswith("mem") and value == "0?":
        value = "0"
    elif name == "begin":
        with suppress(ValueError):  # SLURM_TIME_FORMAT can make anything of it.
            value = value if datetime.fromisoformat(value) > datetime.now() else "now"
    return SbatchOption(name, value)
